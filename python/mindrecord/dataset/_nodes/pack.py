"""The node that packs rows of tokens into sequences."""

from __future__ import annotations

import json
import math
import numbers
import sys
import time
from collections.abc import Mapping
from typing import Any

from ... import _native
from ..._base.text import call_text
from ..._base.warnings import warn
from .._runtime.context import Context
from .node import Node

# Seconds between two lines of a scan's progress. A shorter scan prints none.
_PROGRESS_EVERY = 2.0
_FATES = {"drop": "left out", "truncate": "cut short", "split": "split"}


def by_column(name: str, value: object, columns: list[str]) -> dict[str, float]:
    """Checks one number for all columns, or a dict of them."""
    given: Mapping[str, Any]
    given = value if isinstance(value, Mapping) else {} if value is None else dict.fromkeys(columns, value)
    if not all(isinstance(number, numbers.Real) and math.isfinite(number) for number in given.values()):
        raise TypeError(f"{name} must be a finite number, or a dict of one for each column, not {value!r}")
    return {column: float(number) for column, number in given.items()}


class _Progress:
    def __init__(self) -> None:
        self._last = time.monotonic()

    def __call__(self, done: int, total: int) -> None:
        if time.monotonic() - self._last >= _PROGRESS_EVERY:
            print(f"mindrecord: measuring rows, {done:,} of {total:,}", file=sys.stderr, flush=True)
            self._last = time.monotonic()


class Pack(Node):
    """Its plan holds the rows' lengths, so it is made once, and again only after pickling or a change of sampler."""

    _kept: tuple[int, _native.Plan] | None = None

    def __init__(self, rows: Node, settings: dict[str, Any]) -> None:
        self.inputs, self._settings = [rows], settings
        _, self.counts, scanned = self._pack()
        if scanned:
            warn(
                f"{scanned[0]} stores no row lengths, so its rows were read for them; "
                "`mindrecord repair --add-lengths` stores them for good"
            )
        if self.counts["too_long"]:
            warn(
                f"{self.counts['too_long']:,} of {self.counts['rows']:,} rows are longer than a pack and are "
                f"{_FATES[settings['too_long']]}, which loses {self.counts['left_out']:,} tokens"
            )

    def _pack(self) -> tuple[_native.Plan, dict[str, int], list[str]]:
        rows = self.inputs[0].plan(Context(processes=False))
        plan, counts, scanned = rows.pack(json.dumps(self._settings), _Progress())
        self._kept = (Node.generation, plan)
        return plan, json.loads(counts), scanned

    def plan(self, context: Context) -> _native.Plan:
        plan = self._kept[1] if self._kept and self._kept[0] == Node.generation else self._pack()[0]
        return context.share_of(plan)

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "_kept": None}

    def describe(self) -> str:
        settings = self._settings
        given = {name: settings[name] or None for name in ("mode", "overlap", "eos", "pad", "mask_first")}
        return call_text("pack", settings["columns"], settings["length"], **given)
