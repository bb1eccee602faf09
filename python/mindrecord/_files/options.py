"""The options of a conversion as keywords. They are defined in Rust, once for the command and for Python."""

from __future__ import annotations

import inspect
import os
import textwrap
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from .. import _native
from .._base.sizes import byte_size

_OPTIONS = _native.Converter.keywords()


def type_name(kind: Any) -> str:
    """A type as `--type` spells it, from a NumPy or Python type, a name, or an entry of a schema."""
    if isinstance(kind, Mapping):
        return f"{kind['type']}{list(kind['shape']) if 'shape' in kind else ''}"
    return kind if isinstance(kind, str) else {str: "string", bytes: "bytes"}.get(kind) or np.dtype(kind).name


def _plain(value: Any) -> Any:
    """A value in the types that JSON has."""
    if isinstance(value, (str, bytes, os.PathLike)):
        return os.fsdecode(value)
    if isinstance(value, Mapping):
        return {name: _plain(item) for name, item in value.items()}
    if isinstance(value, Iterable):
        return [_plain(item) for item in value]
    return value.item() if isinstance(value, np.generic) else value


def keywords(**options: Any) -> dict[str, Any]:
    """The options that are not None, as the extension takes them."""
    for name in options.keys() - {name for name, _, _ in _OPTIONS}:
        raise TypeError(f"write() got an unexpected keyword argument {name!r}")
    given = {name: value for name, value in options.items() if value is not None}
    given["types"] = {name: type_name(kind) for name, kind in given.get("types", {}).items()}
    if "fill" in given:
        fill = given["fill"]
        given["fill"] = {name: str(value) for name, value in fill.items()} if isinstance(fill, Mapping) else str(fill)
    if "shard_size" in given:
        given["shard_size"] = byte_size(given["shard_size"])
    if isinstance(given.get("null"), str):
        given["null"] = [given["null"]]
    return {name: _plain(value) for name, value in given.items()}


def describe(function: Callable[..., Any]) -> None:
    """Lists the options in the signature and the docstring of a function whose last parameter collects them."""
    signature = inspect.signature(function)
    parameters = list(signature.parameters.values())[:-1]
    lines = [inspect.getdoc(function) or "", "", "Keyword Args:"]
    for name, text, is_switch in _OPTIONS:
        parameters.append(inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=False if is_switch else None))
        lines += textwrap.wrap(f"{name}: {text}.", 120, initial_indent=" " * 4, subsequent_indent=" " * 8)
    function.__dict__["__signature__"] = signature.replace(parameters=parameters)
    function.__doc__ = "\n".join(lines)
