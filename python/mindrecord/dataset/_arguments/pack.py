"""Packing rows of tokens into sequences."""

from __future__ import annotations

import dataclasses
import json
import math
import numbers
import sys
import time
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ... import _native
from ..._base.warnings import warn
from .._runtime.context import Context
from .._spec import Call, Node, Step

# Seconds between two lines of a scan's progress. A shorter scan prints none.
_PROGRESS_EVERY = 2.0
_FATES = {"drop": "left out", "truncate": "cut short", "split": "split"}
_IGNORED = -100


def token_or_by_column(name: str, value: object, default: float | None) -> dict[str, object]:
    """Checks one token, or a dict of a number for each of some columns."""
    by_column: Mapping[str, Any] = value if isinstance(value, Mapping) else {}
    token: Any = default if value is None or isinstance(value, Mapping) else value
    given = [*by_column.values(), *([] if token is None else [token])]
    if not all(isinstance(number, numbers.Real) and math.isfinite(number) for number in given):
        raise TypeError(f"{name} must be a finite number, or a dict of one for each column, not {value!r}")
    numbered = {column: float(number) for column, number in by_column.items()}
    return {name: numbered, f"{name}_token": None if token is None else float(token)}


class _Progress:
    def __init__(self) -> None:
        self._last = time.monotonic()

    def __call__(self, done: int, total: int) -> None:
        if time.monotonic() - self._last >= _PROGRESS_EVERY:
            print(f"mindrecord: measuring rows, {done:,} of {total:,}", file=sys.stderr, flush=True)
            self._last = time.monotonic()


class Pack(Node):
    """A `pack`. Building its plan reads the rows' lengths, so the plan is kept until a sampler changes."""

    _kept: tuple[int, _native.Plan] | None = None

    def __init__(self, rows: Node, packing: dict[str, Any], call: Call) -> None:
        super().__init__([rows], [], call)
        self._packing = packing
        summary = json.loads(self._built().summary())
        self.counts: dict[str, int] = summary["counts"]
        if summary["scanned"]:
            warn(
                f"{summary['scanned'][0]} stores no row lengths, so its rows were read for them; "
                "`mindrecord repair --add-lengths` stores them for good"
            )
        if self.counts["too_long"]:
            warn(
                f"{self.counts['too_long']:,} of {self.counts['rows']:,} rows are longer than a pack and are "
                f"{_FATES[packing['too_long']]}, which loses {self.counts['left_out']:,} tokens"
            )

    def _built(self) -> _native.Plan:
        if self._kept is None or self._kept[0] != Node.generation:
            packs = self.inputs[0].then("pack", packing=self._packing, progress=_Progress())
            self._kept = (Node.generation, packs.inspect())
        return self._kept[1]

    def steps(self, context: Context) -> Sequence[Step]:
        return [Step("prebuilt", {"dataset": self._built()})]

    def spec_inputs(self) -> Sequence[Node]:
        return []

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "_kept": None}


@dataclasses.dataclass
class ForMindFormers:
    """Turns a batch of packs into the inputs of MindFormers' models."""

    micro_batches: int

    TAKEN = ("input_ids", "labels", "position_ids", "actual_seq_len")
    MADE = ("input_ids", "labels", "loss_mask", "position_ids", "actual_seq_len")

    def __call__(self, input_ids: Any, labels: Any, positions: Any, ends: Any) -> tuple[Any, ...]:
        if positions.ndim != 2:
            raise ValueError("for_mindformers takes batches of packs; call batch before it")
        count, length = positions.shape
        if count % self.micro_batches:
            raise ValueError(
                f"a batch of {count} packs cannot be cut into {self.micro_batches} micro-batches; "
                "choose a multiple of that as the batch size, and drop_remainder=True"
            )
        # A piece's first label is ignored, so no token is asked for the start of the next piece.
        following = labels[:, 1 : length + 1]
        targets = np.full((count, length), _IGNORED)
        targets[:, : following.shape[1]] = following
        # Attention sees a micro-batch as one sequence.
        starts = np.arange(count) % (count // self.micro_batches) * length
        made = (input_ids[:, :length], targets, targets != _IGNORED, positions, ends + starts[:, None])
        return tuple(column.astype(np.int32) for column in made)
