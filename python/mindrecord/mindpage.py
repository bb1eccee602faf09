"""`MindPage`, at the path that it has in MindSpore."""

from ._files.mindpage import MindPage

__all__ = ["MindPage"]
