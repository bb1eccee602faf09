"""Short texts of calls, for the printed form of a pipeline."""

from __future__ import annotations

import enum
import inspect

# A list of paths, weights or indices shows this many.
_SHOWN = 8


def function_name(function: object) -> str:
    """The name of a function, or the class of any other object."""
    return str(getattr(function, "__name__", type(function).__name__))


def _text(value: object) -> str:
    if isinstance(value, list):
        return f"[{', '.join([*map(_text, value[:_SHOWN]), *(['...'] if len(value) > _SHOWN else [])])}]"
    if isinstance(value, enum.Enum):
        return f"{type(value).__name__}.{value.name}"
    is_ours = type(value).__module__.startswith("mindrecord.")
    return function_name(value) if inspect.isroutine(value) or (callable(value) and not is_ours) else repr(value)


def call_text(name: str, /, *arguments: object, **keywords: object) -> str:
    """A call as it would be written, without the keywords that are ``None``."""
    given = [f"{keyword}={_text(value)}" for keyword, value in keywords.items() if value is not None]
    return f"{name}({', '.join([*map(_text, arguments), *given])})"
