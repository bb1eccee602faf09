"""CIFAR-100 to MindRecord."""

from ._common import CifarToMR

__all__ = ["Cifar100ToMR"]


class Cifar100ToMR(CifarToMR):
    """Converts CIFAR-100 to rows of ``id``, ``fine_label``, ``coarse_label`` and ``data``, which is a JPEG file.

    Args:
        source: The folder of the pickled or the binary distribution. A pickle is read as data, and never run.
        destination: The training set. The test set has ``_test`` added.
    """

    _classes = 100
    _parts = ("train", "test")
