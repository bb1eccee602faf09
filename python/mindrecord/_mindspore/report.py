"""Tells who runs each step, for `--explain` and `--strict`."""

from __future__ import annotations

import sys

from . import options
from .translation import Part

_told: set[str] = set()


def _lines(part: Part) -> list[str]:
    lines = []
    for one in part.inputs:
        first, *rest = _lines(one)
        lines += [first, *rest] if len(part.inputs) == 1 else [f"+ {first}", *(f"| {line}" for line in rest)]
    who = "mindrecord" if part.is_served else f"MindSpore, because {part.reason}"
    return [*lines, f"{part.name}: {who}"]


def _falls_back(part: Part) -> bool:
    return not (part.is_served or part.is_queue) or any(map(_falls_back, part.inputs))


def tell(part: Part) -> None:
    text = "".join(f"\n  {line}" for line in _lines(part))
    if options.is_set("strict") and _falls_back(part):
        raise RuntimeError(f"--strict is set, and MindSpore would run a part of this pipeline:{text}")
    if options.is_set("explain") and text not in _told:
        _told.add(text)
        print(f"mindrecord: a pipeline{text}", file=sys.stderr)
