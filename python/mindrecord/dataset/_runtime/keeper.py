"""Lends Python functions to the engine, whose references the garbage collector cannot see."""

from __future__ import annotations

import weakref
from typing import Any, Callable, TypeVar, cast

F = TypeVar("F", bound=Callable[..., Any])


class Keeper:
    """Owns what the engine may call, so that an iterator in a reference cycle can still be collected."""

    def __init__(self) -> None:
        self._kept: dict[object, Callable[..., Any]] = {}

    def lend(self, function: F) -> F:
        """Returns a function that calls this one without keeping it alive."""
        key, keeper = object(), weakref.ref(self)
        self._kept[key] = function

        def call(*arguments: Any) -> Any:
            owner = keeper()
            if owner is None:
                raise RuntimeError("the iterator is gone")
            return owner._kept[key](*arguments)

        return cast(F, call)

    def __reduce__(self) -> tuple[type[Keeper], tuple[()]]:
        return Keeper, ()
