"""The benchmarks that run MindSpore, at a tiny scale."""

import json
import subprocess
import sys
from pathlib import Path


def test_sink_mode_under_run(tmp_path):
    script = Path(__file__).parents[3] / "bench" / "race.py"
    command = [sys.executable, "-m", "mindrecord", "run", script, "sink_tokens", "mindspore", "--dir", tmp_path]
    done = subprocess.run([*command, "--scale", "0.01"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout.splitlines()[-1])["rows"] == 100
