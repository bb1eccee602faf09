"""The command `mindrecord run`, and the function that does the same within a program."""

from __future__ import annotations

import os
import sys
from collections.abc import Mapping

from . import options

_SITE = os.path.join(os.path.dirname(__file__), "site")
_USAGE = """\
Run unedited MindSpore code, with its datasets on mindrecord's engine.

Usage: mindrecord run [FLAGS] SCRIPT [ARGS]...
       mindrecord run [FLAGS] -m MODULE [ARGS]...
       mindrecord run [FLAGS] -- COMMAND [ARGS]...

Flags:
"""


def _reach_children(flags: Mapping[str, bool]) -> None:
    os.environ[options.VARIABLE] = " ".join(name for name, value in flags.items() if value)
    others = (
        [entry for entry in os.environ["PYTHONPATH"].split(os.pathsep) if entry != _SITE]
        if os.environ.get("PYTHONPATH")
        else []
    )
    os.environ["PYTHONPATH"] = os.pathsep.join([_SITE, *others])


def run(*, exact: bool = False, explain: bool = False, strict: bool = False) -> None:
    """Does what ``mindrecord run`` does, for this process and those it starts. Call it before importing from MindSpore.

    Args:
        exact: Leave to MindSpore whatever would give other rows, random transforms included.
        explain: Print each pipeline to standard error, with who runs each step and why.
        strict: Fail if a step is left to MindSpore.
    """
    import runpy

    from .._base import checks  # It imports NumPy, for which the command should not wait.

    flags = {"exact": exact, "explain": explain, "strict": strict}
    _reach_children({name: checks.flag(name, value) for name, value in flags.items()})
    runpy.run_path(os.path.join(_SITE, "sitecustomize.py"))


def command(arguments: list[str]) -> int:
    """Becomes the program that the arguments name. It returns only if it cannot."""
    import signal

    flags = dict.fromkeys(options.FLAGS, False)
    while arguments and arguments[0].startswith("--") and arguments[0][2:] in flags:
        flags[arguments.pop(0)[2:]] = True
    line = arguments[1:] if arguments[:1] == ["--"] else [sys.executable, *arguments]
    if not (arguments and line) or arguments[0] == "-h" or (arguments[0].startswith("--") and arguments[0] != "--"):
        is_asked = arguments[:1] in (["-h"], ["--help"])
        text = _USAGE + "\n".join(f"  --{name:<9}{meaning}" for name, meaning in options.FLAGS.items())
        print(text, file=sys.stdout if is_asked else sys.stderr)
        return 0 if is_asked else 2
    _reach_children(flags)
    try:
        if os.name == "nt":
            import subprocess

            return subprocess.call(line)
        # Python ignores these, which a shell or a launcher would inherit.
        for number in (signal.SIGPIPE, signal.SIGXFSZ):
            signal.signal(number, signal.SIG_DFL)
        os.execvp(line[0], line)
    except OSError as error:
        print(f"error: cannot run {line[0]!r}: {error.strerror}", file=sys.stderr)
        return 127 if isinstance(error, FileNotFoundError) else 126
