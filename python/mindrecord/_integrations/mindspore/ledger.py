"""A temporary file in which the processes of one run note what they have done, one line each time.

`site/sitecustomize.py` adds a line ``started PID`` for every Python that the run reaches.
"""

from __future__ import annotations

import contextlib
import os
import sys
import tempfile

VARIABLE = "MINDRECORD_RUN_LEDGER"
# The process that closes the ledger when it ends, if it is a Python that `sitecustomize` reaches.
KEEPER = "MINDRECORD_RUN_KEEPER"
_PIPELINE = "pipeline"

# What this process has noted, for when the file is gone or on another host.
_noted: set[str] = set()


def create() -> None:
    """Starts a ledger for this process and those that it starts."""
    descriptor, os.environ[VARIABLE] = tempfile.mkstemp(prefix="mindrecord-run-")
    os.close(descriptor)


def _lines() -> list[list[str]]:
    with contextlib.suppress(OSError), open(os.environ.get(VARIABLE, ""), encoding="utf-8") as file:
        return [line.rsplit(" ", 1) for line in file.read().splitlines()]
    return []


def note(event: str) -> bool:
    """Returns whether this is the first time in the run."""
    if event in _noted:
        return False
    _noted.add(event)
    with contextlib.suppress(OSError):
        descriptor = os.open(os.environ.get(VARIABLE, ""), os.O_WRONLY | os.O_APPEND)
        with open(descriptor, "w", encoding="utf-8") as file:
            file.write(f"{event} {os.getpid()}\n")
    # Of several processes that note it at once, the file's order decides.
    return next((line[-1] for line in _lines() if line[0] == event), None) in (None, str(os.getpid()))


def note_pipeline() -> None:
    """A process that has run a pipeline prints a closing line of its own."""
    note(_PIPELINE)


def _is_running(process: int) -> bool:
    try:
        # On Windows this would end it.
        return os.name != "nt" and process != os.getpid() and os.kill(process, 0) is None  # type: ignore[func-returns-value]
    except OSError:
        return False


def close() -> bool:
    """Tells if no pipeline was seen, and returns whether none ever will be."""
    lines = _lines()
    with contextlib.suppress(OSError):
        os.remove(os.environ[VARIABLE])
    if any(line[0] == _PIPELINE for line in lines):
        return False
    if any(line[0] == "started" and _is_running(int(line[-1])) for line in lines):
        print("mindrecord: processes are still running, and each that reads data will say so itself", file=sys.stderr)
        return False
    print(
        "mindrecord: nothing ran on mindrecord, since no process read a MindSpore dataset. If your training runs on "
        "another host, or where PYTHONPATH is replaced, use `mindrecord run` instead of `python` there",
        file=sys.stderr,
    )
    return True
