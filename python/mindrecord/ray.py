"""Read and write MindRecord datasets with Ray Data. It needs the package's `ray` extra and Python 3.10 or later."""

from ._integrations.ray.datasets import read_mindrecord, write_mindrecord

__all__ = ["read_mindrecord", "write_mindrecord"]
