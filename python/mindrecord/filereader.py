"""`FileReader`, at the path that it has in MindSpore."""

from ._files.filereader import FileReader

__all__ = ["FileReader"]
