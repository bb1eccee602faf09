"""Reading and writing with Ray Data. It needs ``pip install mindrecord[ray]``."""

from ._integrations.ray.datasets import read_mindrecord, write_mindrecord

__all__ = ["read_mindrecord", "write_mindrecord"]
