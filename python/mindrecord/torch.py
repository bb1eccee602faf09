"""A pipeline as a PyTorch dataset. Importing this module imports PyTorch."""

from ._integrations.torch.dataset import IterableDataset

__all__ = ["IterableDataset"]
