"""The command `mindrecord run`, and the function that does the same within a program."""

from __future__ import annotations

import contextlib
import os
import shutil
import signal
import sys
from collections.abc import Mapping

from . import ledger, options

_SITE = os.path.join(os.path.dirname(__file__), "site")
_KEYBOARD_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGQUIT", "SIGBREAK") if hasattr(signal, name)]
_FORWARDED_SIGNALS = _KEYBOARD_SIGNALS + [
    getattr(signal, name) for name in ("SIGTERM", "SIGHUP", "SIGUSR1", "SIGUSR2") if hasattr(signal, name)
]
_USAGE = """\
Run unedited MindSpore code, with its datasets on mindrecord's engine.

Usage: mindrecord run [FLAGS] SCRIPT [ARGS]...
       mindrecord run [FLAGS] -m MODULE [ARGS]...
       mindrecord run [FLAGS] [--] COMMAND [ARGS]...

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
        exact: Leave to MindSpore the steps whose bugs would be corrected, and keep its own file classes.
        explain: Print each pipeline to standard error, with who runs each step and why.
        strict: Fail if a step is left to MindSpore.
    """
    import runpy

    from ..._base import checks  # It imports NumPy, for which the command should not wait.

    flags = {"exact": exact, "explain": explain, "strict": strict}
    _reach_children({name: checks.flag(name, value) for name, value in flags.items()})
    if ledger.VARIABLE not in os.environ:
        ledger.create()
        os.environ[ledger.KEEPER] = str(os.getpid())
    runpy.run_path(os.path.join(_SITE, "sitecustomize.py"))


def _line(arguments: list[str]) -> list[str]:
    """The command line that the arguments stand for."""
    first = arguments[0]
    if first == "--":
        return arguments[1:]
    if not os.path.isfile(first):
        return arguments if shutil.which(first) else [sys.executable, *arguments]
    with open(first, "rb") as file:
        head = file.readline(256)
    is_program = head.startswith((b"\x7fELF", b"MZ\x90", b"\xcf\xfa\xed\xfe")) or first.lower().endswith(
        (".bat", ".cmd")
    )
    has_interpreter = head.startswith(b"#!") and b"python" not in head and not first.endswith(".py")
    if is_program:
        return [os.path.abspath(first), *arguments[1:]]
    if has_interpreter:
        interpreter = os.fsdecode(head[2:]).split()
        if sys.platform == "win32":
            # It has no /bin or /usr/bin/env, so the interpreter is looked for on the PATH.
            interpreter = [name for name in map(os.path.basename, interpreter) if name != "env"]
        return [*interpreter, *arguments]
    return ["bash" if first.endswith((".sh", ".bash")) else sys.executable, *arguments]


def _supervise(line: list[str]) -> int:
    """Runs a command to its end, passing on the signals that are sent to this process alone."""
    import subprocess

    # Windows would look beside this Python before it looks on the PATH, and only for an .exe.
    program = shutil.which(line[0]) if sys.platform == "win32" else None
    with subprocess.Popen([program or line[0], *line[1:]], close_fds=False) as child:

        def forward(number: int, _: object) -> None:
            if number not in _KEYBOARD_SIGNALS or not _has_terminal():
                child.send_signal(number)

        for number in _FORWARDED_SIGNALS:
            signal.signal(number, forward)
    is_unreached = ledger.close()
    if child.returncode < 0:
        with contextlib.suppress(OSError):
            signal.signal(-child.returncode, signal.SIG_DFL)
        signal.raise_signal(-child.returncode)
    # Windows has codes of 32 bits, such as 0xC000013A for Ctrl-C, and Python exits only with signed ones.
    code = child.returncode - 2**32 if child.returncode >= 2**31 else child.returncode
    return code or int(is_unreached and options.is_set("strict"))


def _has_terminal() -> bool:
    """Whether a terminal sends its keys' signals to this process, and so to the command too."""
    if sys.platform == "win32":
        return True
    else:
        with contextlib.suppress(OSError), open("/dev/tty", "rb") as terminal:
            return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
        return False


def command(arguments: list[str]) -> int:
    """Runs the program that the arguments name. On Unix this process becomes a Python script, and never returns."""
    flags = dict.fromkeys(options.FLAGS, False)
    while arguments and arguments[0].startswith("--") and arguments[0][2:] in flags:
        flags[arguments.pop(0)[2:]] = True
    if arguments in ([], ["--"]) or arguments[0] == "-h" or (arguments[0].startswith("--") and arguments[0] != "--"):
        is_asked = arguments[:1] in (["-h"], ["--help"])
        text = _USAGE + "\n".join(f"  --{name:<9}{meaning}" for name, meaning in options.FLAGS.items())
        print(text, file=sys.stdout if is_asked else sys.stderr)
        return 0 if is_asked else 2
    _reach_children(flags)
    ledger.create()
    os.environ.pop(ledger.KEEPER, None)
    line = arguments
    try:
        line = _line(arguments)
        # Windows cannot replace a process, and these flags keep Python from running our `sitecustomize`.
        if sys.platform != "win32" and line[0] == sys.executable and line[1:2] not in (["-I"], ["-E"], ["-S"]):
            os.environ[ledger.KEEPER] = str(os.getpid())
            # Python ignores these, which the script's own children would inherit.
            for number in (signal.SIGPIPE, signal.SIGXFSZ):
                signal.signal(number, signal.SIG_DFL)
            os.execv(line[0], line)
        return _supervise(line)
    except OSError as error:
        os.remove(os.environ[ledger.VARIABLE])
        print(f"error: cannot run {line[0]!r}: {error.strerror}", file=sys.stderr)
        return 127 if isinstance(error, FileNotFoundError) else 126
