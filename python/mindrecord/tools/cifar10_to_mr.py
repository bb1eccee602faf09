"""CIFAR-10 to MindRecord."""

from ._common import CifarToMR

__all__ = ["Cifar10ToMR"]


class Cifar10ToMR(CifarToMR):
    """Converts CIFAR-10 to rows of ``id``, ``label`` and ``data``, which is a JPEG file.

    Args:
        source: The folder of the pickled or the binary distribution. A pickle is read as data, and never run.
        destination: The training set. The test set has ``_test`` added.
    """

    _classes = 10
    _parts = ("data_batch_", "test_batch")
