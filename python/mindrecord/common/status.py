"""The results of MindSpore's older calls."""

from enum import IntEnum


class MSRStatus(IntEnum):
    """Equal to 0 and 1, and both true, as in MindSpore."""

    SUCCESS = 0
    FAILED = 1

    def __bool__(self) -> bool:
        return True


SUCCESS = MSRStatus.SUCCESS
FAILED = MSRStatus.FAILED
