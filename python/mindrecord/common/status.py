"""The status values that the converters' `run` methods return."""

from enum import IntEnum


class MSRStatus(IntEnum):
    """`SUCCESS` equals 0 and `FAILED` equals 1. Both are truthy, as in MindSpore."""

    SUCCESS = 0
    FAILED = 1

    def __bool__(self) -> bool:
        return True


SUCCESS = MSRStatus.SUCCESS
FAILED = MSRStatus.FAILED
