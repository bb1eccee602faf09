"""The node that takes items from several datasets in set proportions."""

from __future__ import annotations

from typing import Union

from ... import _native
from ..._base.text import call_text
from .._runtime.context import Context
from .node import Node

Name = Union[str, int]


class Mix(Node):
    def __init__(
        self, inputs: list[Node], weights: dict[Name, float], size: int | None, source_column: str | None
    ) -> None:
        self.inputs, self._weights, self._size, self._source_column = inputs, weights, size, source_column
        self._mix(Context(processes=False))

    def _mix(self, context: Context) -> tuple[_native.Plan, list[tuple[int, int]]]:
        plans = [node.plan(context.unranked()) for node in self.inputs]
        named = [(f"dataset {name!r}", plan, weight) for (name, weight), plan in zip(self._weights.items(), plans)]
        return _native.Plan.mix(named, self._size, self._source_column)

    def plan(self, context: Context) -> _native.Plan:
        return context.share_of(self._mix(context)[0])

    def shares(self) -> dict[Name, dict[str, float]]:
        quotas = self._mix(Context(processes=False))[1]
        total = sum(items for items, _ in quotas)
        return {
            name: {"share": items / total, "items": items, "size": size, "passes": items / max(size, 1)}
            for name, (items, size) in zip(self._weights, quotas)
        }

    def describe(self) -> str:
        return call_text("mix", weights=self._weights, size=self._size, source_column=self._source_column)
