"""Users' functions as arguments of a spec."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import Any, Callable

from ... import _native
from ..._base.text import function_name
from .._runtime.context import Context, Row
from .._spec import Deferred

Function = Callable[..., Any]


def as_row(result: Any) -> Row:
    return tuple(result) if isinstance(result, tuple) else (result,)


@dataclasses.dataclass
class InTurn:
    """Gives each function what the one before it has made."""

    functions: Sequence[Function]

    def __call__(self, *values: Any) -> Row:
        for function in self.functions:
            values = as_row(function(*values))
        return values


@dataclasses.dataclass
class Verdict:
    predicate: Function

    def __call__(self, *values: Any) -> Row:
        return (bool(self.predicate(*values)),)


@dataclasses.dataclass
class RowFunction(Deferred):
    """`run` makes one row of another. Messages name the `step`, and the functions that are `shown`."""

    step: str
    shown: Sequence[Function]
    run: Callable[..., Row]
    in_processes: bool = False

    def resolve(self, context: Context, workers: int | None) -> object:
        name = ", ".join(map(function_name, self.shown))
        processes = workers if self.in_processes else None
        return _native.Callback.function(name, context.runner(f"{self.step}({name})", self.run, processes))
