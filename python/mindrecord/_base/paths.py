"""Path arguments."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import Optional, Union

from ..common.exceptions import ParamValueError

Path = Union[str, "os.PathLike[str]"]
Paths = Union[Path, Sequence[Path]]
StorageOptions = Optional[Mapping[str, object]]

_FORBIDDEN = frozenset("\\:*?\"<>|`&;'")


def text(path: object) -> str:
    """A path as a string that is not empty."""
    result = os.fspath(path) if isinstance(path, os.PathLike) else path
    if not isinstance(result, str) or not result:
        raise ParamValueError(f"a path must be a string or a PathLike that is not empty, not {path!r}")
    return result


def writable(path: object) -> str:
    """A path whose last part MindSpore accepts."""
    result = text(path)
    name = os.path.basename(result)
    if not name or name != name.strip(" ") or _FORBIDDEN.intersection(name):
        raise ParamValueError(
            f"{result!r} must end in a file name that has no space at either end and none of "
            f"{' '.join(sorted(_FORBIDDEN))}, which MindSpore refuses"
        )
    return result


def texts(paths: object) -> str | list[str]:
    """One path, which stands for its whole shard set, or a list, which stands for just those files."""
    return [text(path) for path in paths] if isinstance(paths, (list, tuple)) else text(paths)


def anchor(path: str) -> str:
    """The same path, made independent of the working directory."""
    return path if "://" in path else os.path.join(os.getcwd(), path)


def anchored(paths: str | list[str]) -> str | list[str]:
    """As `anchor`, for one path or a list."""
    return anchor(paths) if isinstance(paths, str) else [anchor(path) for path in paths]


def storage(options: StorageOptions) -> dict[str, str]:
    """The ``storage_options`` as text. No value may get into a message."""
    if not isinstance(options, (Mapping, type(None))):
        raise TypeError(f"storage_options must be a dict, not a {type(options).__name__}")
    given = {str(name): value for name, value in (options or {}).items() if value is not None}
    for name, value in given.items():
        if not isinstance(value, (str, int, float, os.PathLike)):
            raise TypeError(f"storage_options[{name!r}] must be a text, a number, a truth value or a path")
    return {name: os.fspath(value) if isinstance(value, os.PathLike) else str(value) for name, value in given.items()}


def with_contents(path: str) -> list[str]:
    """A path, and if it is a folder, all that lies directly in it."""
    return [path, *(os.path.join(path, name) for name in (os.listdir(path) if os.path.isdir(path) else []))]


def with_tree(folder: str) -> list[str]:
    """A folder, and all that lies in it at any depth."""
    return [folder, *(os.path.join(at, name) for at, folders, files in os.walk(folder) for name in folders + files)]
