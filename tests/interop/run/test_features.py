"""What `mindrecord run` does in a process that imports MindSpore."""

import sys
from pathlib import Path

from launching import RUN, launch, results

SCRIPTS = Path(__file__).with_name("scripts")
FALLING_BACK = """
import mindspore.dataset as ds, numpy as np
rows = ds.NumpySlicesDataset(np.arange(8).reshape(8, 1), ["n"], shuffle=False).batch(4, num_parallel_workers=1)
print(len(list(rows.map(ds.transforms.Unique(), "n", ["a", "b", "c"], num_parallel_workers=1))))
"""


def test_files_images_and_training_are_as_on_stock(tmp_path):
    stock, _ = results(SCRIPTS / "features.py", folder=tmp_path)
    ours, told = results(SCRIPTS / "features.py", flags=["--strict"], folder=tmp_path)
    assert (stock.pop("modules"), ours.pop("modules")) == (["mindspore"] * 3, ["mindrecord"] * 3)
    assert ours == stock
    assert ours["read"] and ours["turns"] == len(ours["losses"]) == 8
    assert [line.split()[0] for line in told.splitlines() if "mindrecord" in line] == ["mindrecord"]


def test_strict_names_the_step_that_falls_back():
    done = launch([*RUN, "--strict", "-c", FALLING_BACK])
    assert done.returncode == 1
    assert "MapDataset(Unique): MindSpore, because mindrecord does not offer Unique" in done.stderr


def test_one_call_serves_a_notebook_and_its_children():
    child = f"import subprocess, sys; subprocess.run([sys.executable, '-c', {FALLING_BACK!r}])"
    script = f"import mindspore, mindrecord; mindrecord.run(explain=True)\n{FALLING_BACK}\n{child}"
    done = launch([sys.executable, "-c", script])
    assert done.stdout.split() == ["2", "2"]
    assert done.stderr.count("BatchDataset: mindrecord") == 2
