"""Runs race.py in a new process."""

import json
import subprocess
import sys
from pathlib import Path
from typing import Any

HERE = Path(__file__).parent
DATA = HERE / "data"


def race(workload: str, system: str, folder: Path, *options: object, python: str = sys.executable) -> dict[str, Any]:
    """The result of one race. It raises if the rows were wrong."""
    command = [python, HERE / "race.py", workload, system, "--dir", folder, *map(str, options)]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode != 0:
        raise RuntimeError(f"{workload} failed on {system}:\n{done.stdout}{done.stderr}")
    return json.loads(done.stdout.splitlines()[-1])
