"""The flags of `mindrecord run`, which a variable carries to every process."""

from __future__ import annotations

import os

VARIABLE = "MINDRECORD_RUN"
FLAGS = {
    "exact": "keep MindSpore's bugs, and its own FileWriter, FileReader and converters",
    "explain": "print each pipeline to standard error, with who runs each step and why",
    "strict": "fail if a step is left to MindSpore",
}


def is_set(flag: str) -> bool:
    return flag in os.environ.get(VARIABLE, "").split()


def turn_on(flag: str) -> None:
    os.environ[VARIABLE] = f"{os.environ.get(VARIABLE, '')} {flag}".strip()
