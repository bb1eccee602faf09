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
    assert [line.split()[0] for line in told.splitlines() if line.startswith("mindrecord")] == [
        "mindrecord",
        "mindrecord:",
    ]
    assert "ran wholly on mindrecord" in told and "the loop waited" in told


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


def test_what_is_handed_over_in_sink_mode_and_what_settings_keep(tmp_path):
    seen, _ = results(SCRIPTS / "reach.py", flags=[], folder=tmp_path)
    assert seen.pop("unclassified") == []
    assert seen.pop("legacy") == [[[3, 2, 2], [2, 2, 3]], "mindspore.dataset.vision.transforms"]
    assert seen == {
        "batches of one": "mindrecord",
        "batches of two": "mindrecord",
        "small rows": "MindSpore",
        "an attribute": "mindrecord",
        "error_samples_mode": "MindSpore",
        "multiprocessing_start_method": "MindSpore",
        "fast_recovery": [list(range(10, 16))] * 2,
        "forked by": "MainThread",
    }


CORRECTED = """
import mindspore.dataset as ds, numpy as np
from mindspore.dataset import vision
ds.config.set_seed(1)
image = np.random.default_rng(0).integers(50, 200, (16, 16, 3), np.uint8)
flip, jitter = vision.RandomHorizontalFlip(), vision.RandomColorAdjust(0.5)
class Pairs:
    def __len__(self): return 40
    def __getitem__(self, i): return flip(image), flip(image), jitter(image)
rows = ds.GeneratorDataset(Pairs(), ["a", "b", "c"], num_parallel_workers=2)
rows = list(rows.create_tuple_iterator(num_epochs=1, output_numpy=True))
print(all((a == b).all() for a, b, _ in rows), len({c.tobytes() for _, _, c in rows}) > 2)
for _ in range(2):
    rows = ds.NumpySlicesDataset({"x": [image] * 40}).map(vision.RandAugment(), num_parallel_workers=1)
    print(all(x.any() for x, in rows.create_tuple_iterator(num_epochs=1, output_numpy=True)))
"""


def test_a_defect_is_corrected_and_told_once_unless_exact():
    done = launch([*RUN, "-c", CORRECTED])
    told = [line.split(":")[1] for line in done.stderr.splitlines() if line.startswith("mindrecord: corrected")]
    assert told == [" corrected a random transform that Python calls", " corrected an augmentation policy"]
    assert done.stdout.split() == ["True"] * 4
    done = launch([*RUN, "--exact", "-c", CORRECTED])
    assert (done.stdout.split(), "corrected" in done.stderr) == (["True", "False", "False", "False"], False)
