"""Tells who runs each step and what was corrected, and at the end how long the loop waited."""

from __future__ import annotations

import atexit
import collections
import os
import sys
import time

from ..._native import Loader
from ...dataset import _bridge
from . import ledger, options
from .corrections import tell_those_made
from .translation import Assignment


class _Tally:
    """What one process has run."""

    def __init__(self) -> None:
        self.process = os.getpid()
        # For each different pipeline, how much of it was ours.
        self.pipelines: dict[str, str] = {}
        self.start: float | None = None
        # For MindSpore's iterators. Our loaders count their own.
        self.seconds_waited = 0.0


tally = _Tally()


def _lines(step: Assignment) -> list[str]:
    lines = []
    for one in step.inputs:
        first, *rest = _lines(one)
        lines += [first, *rest] if len(step.inputs) == 1 else [f"+ {first}", *(f"| {line}" for line in rest)]
    who = "mindrecord" if step.is_served else f"MindSpore, because {step.reason}"
    return [*lines, f"{step.name}: {who}"]


def tell(last: Assignment) -> None:
    text = "".join(f"\n  {line}" for line in _lines(last))
    # The device queue is always MindSpore's.
    steps = [step for step in last.all() if not step.is_queue]
    served = [step for step in steps if step.is_served]
    ledger.note_pipeline()
    if options.is_set("strict") and len(served) < len(steps):
        raise RuntimeError(f"--strict is set, and MindSpore would run a part of this pipeline:{text}")
    if options.is_set("explain") and text not in tally.pipelines:
        print(f"mindrecord: a pipeline{text}", file=sys.stderr)
    tally.pipelines[text] = "wholly" if len(served) == len(steps) else "partly" if served else "not"
    tally.start = tally.start or time.perf_counter()
    for correction in (one for step in served if step.ours is not None for one in step.ours.corrections):
        correction.tell()


@atexit.register
def _closing_line() -> None:
    if tally.start is None or tally.process != os.getpid():
        return
    tell_those_made()
    counts = collections.Counter(tally.pipelines.values())
    total = f"{len(tally.pipelines)} pipeline{'s' * (len(tally.pipelines) != 1)}"
    ran = f"of {total}, {counts['wholly']} ran wholly on mindrecord and {counts['partly']} partly"
    if not (counts["wholly"] or counts["partly"]):
        ran = f"nothing ran on mindrecord, of {total}"
    waits = f"the loop waited {tally.seconds_waited + Loader.seconds_waited():.1f} s for data"
    if _bridge.Feed.seconds_waited:
        waits += f", and MindSpore's engine {_bridge.Feed.seconds_waited:.1f} s for mindrecord"
    hint = "" if len(tally.pipelines) == counts["wholly"] or options.is_set("explain") else "; --explain tells why"
    print(f"mindrecord: {ran}{hint}. In {time.perf_counter() - tally.start:.1f} s, {waits}", file=sys.stderr)
