"""The ``mindrecord`` command: the same program that ``cargo install mindrecord-cli`` gives."""

import signal
import sys

from . import _native
from ._integrations.mindspore import launch


def main() -> int:
    """Runs the command line, and returns its exit code."""
    if sys.argv[1:2] == ["run"]:
        return launch.command(sys.argv[2:])
    # The command answers Ctrl-C itself. Python's handler would add a traceback afterwards.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    return _native.run_command(["mindrecord", *sys.argv[1:]])


if __name__ == "__main__":
    sys.exit(main())
