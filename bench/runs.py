"""Runs race.py and jobs.py in new processes."""

import json
import re
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

HERE = Path(__file__).parent
DATA = HERE / "data"


def race(
    workload: str,
    system: str,
    folder: Path,
    *options: object,
    python: Sequence[str] = (sys.executable,),
    script: str = "race.py",
) -> dict[str, Any]:
    """The result of one race. It raises if the rows were wrong, and `ImportError` if the system is not installed."""
    command = [*python, HERE / script, workload, system, "--dir", folder, *map(str, options)]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode != 0:
        kind = ImportError if re.search("^(Import|ModuleNotFound)Error", done.stderr, re.MULTILINE) else RuntimeError
        raise kind(f"{workload} failed on {system}:\n{done.stdout}{done.stderr}")
    return json.loads(done.stdout.splitlines()[-1])
