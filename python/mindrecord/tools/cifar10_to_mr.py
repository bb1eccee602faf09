"""CIFAR-10 to MindRecord."""

from ._common import CifarToMR

__all__ = ["Cifar10ToMR"]


class Cifar10ToMR(CifarToMR):
    """Converts CIFAR-10 to a training and a test dataset, like MindSpore's class of this name.

    Each row has `id`, `label` and `data`, which is the image as a JPEG file of quality 95.
    Call `transform` to convert.

    Unlike MindSpore, it reads the binary distribution as well as the Python one, reads the files in the order of their
    names, and does not check their MD5 sums. Its JPEG encoder is not OpenCV's, so the bytes differ.

    Args:
        source: The folder that the CIFAR archive unpacks to. Pickles are parsed as data, and never executed.
        destination: The path of the training dataset. The test dataset gets this path with `_test` appended.

    Raises:
        PathNotExistsError: The folder lacks the training or the test files.
    """

    _classes = 10
    _parts = ("data_batch_", "test_batch")
