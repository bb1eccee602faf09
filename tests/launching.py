"""Runs scripts as they are, and under `mindrecord run`."""

import json
import os
import subprocess
import sys

RUN = [sys.executable, "-m", "mindrecord", "run"]


def launch(line, folder=None, **variables):
    # Frameworks' threads spin while they wait, which takes very long on a busy machine.
    environment = {**os.environ, "GLOG_v": "3", "OMP_NUM_THREADS": "1", **variables}
    return subprocess.run(
        list(map(str, line)), cwd=folder, env=environment, capture_output=True, text=True, timeout=900
    )


def results(script, *arguments, flags=None, folder=None):
    """What a script prints as JSON on its last line, and its standard error. Without flags it runs on stock."""
    done = launch([*([sys.executable] if flags is None else [*RUN, *flags]), script, *arguments], folder)
    assert done.returncode == 0, done.stderr[-6000:]
    return json.loads(done.stdout.splitlines()[-1]), done.stderr
