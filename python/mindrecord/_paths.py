"""Path arguments, and the opening of datasets."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Union

from . import _native, config
from .common.exceptions import ParamValueError

Path = Union[str, "os.PathLike[str]"]
Paths = Union[Path, Sequence[Path]]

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


def anchored(paths: str | list[str]) -> str | list[str]:
    """The same paths, made independent of the working directory."""

    def anchor(path: str) -> str:
        return path if "://" in path else os.path.join(os.getcwd(), path)

    return anchor(paths) if isinstance(paths, str) else [anchor(path) for path in paths]


def open_reader(
    paths: str | list[str], missing: type[Exception] = RuntimeError, allow_damage: bool = False
) -> _native.Reader:
    """Opens a dataset with the process's key, and raises ``missing`` if it is not there."""
    return _native.Reader(paths, config._encryption(), config._checks_hashes(), allow_damage, missing)
