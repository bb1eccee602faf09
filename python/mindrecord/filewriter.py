"""`FileWriter`, at the path that it has in MindSpore."""

from ._files.filewriter import FileWriter

__all__ = ["FileWriter"]
