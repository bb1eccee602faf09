"""Unedited code gives the same on stock MindSpore and under `mindrecord run`."""

from pathlib import Path

import numpy as np
import pytest
from foreign import tfrecord
from launching import results
from support import numbered, write

SCRIPTS = Path(__file__).with_name("scripts")


def write_other_formats(folder):
    for number, uneven in enumerate([range(7), range(7, 11), range(11, 20), range(20, 23)]):
        for name, rows in (("uneven", uneven), ("even", range(number * 6, number * 6 + 6))):
            (folder / f"{name}{number}.tfrecord").write_bytes(tfrecord({"id": [row], "x": [row]} for row in rows))
        (folder / f"{number}.csv").write_text("id,x\n" + "".join(f"{row},{row * 2}\n" for row in uneven))
    cifar = np.random.RandomState(0).randint(0, 255, (10000, 3073), np.uint8)
    cifar[:, 0] %= 10
    (folder / "cifar").mkdir()
    (folder / "cifar" / "test_batch.bin").write_bytes(cifar.tobytes())


def test_random_pipelines_give_stocks_rows(tmp_path):
    write_other_formats(tmp_path)
    script = SCRIPTS / "random_pipelines.py"
    stock, _ = results(script, 0, 120, folder=tmp_path)
    ours, told = results(script, 0, 120, flags=["--explain"], folder=tmp_path)
    parts = dict(part.split("\n", 1) for part in (told + "\n").split("\nseed ")[1:])
    read_by_mindspore = [seed for seed, part in parts.items() if "MindDataset: MindSpore" in part]
    for seed, seen in stock.items():
        # A `_reset` goes on as resuming does, except where MindSpore reads a shuffled MindDataset and repeats rows.
        assert ours[seed].pop("reset", None) in (None, seen.get("resumed")) or seed in read_by_mindspore, seed
        assert ours[seed] == seen, seed
    assert told.count(": mindrecord\n") > 4 * told.count(": MindSpore, because") > 200
    assert "mindrecord: corrected" not in told
    for reason in ("does not offer AdjustGamma", "does not offer Unique", "it has callbacks"):
        assert reason in told


@pytest.mark.parametrize(("cases", "flags"), [("whole", ["--strict"]), ("cut", [])])
def test_scripts_that_lean_on_their_seed_get_stocks_draws(tmp_path, cases, flags):
    stock, _ = results(SCRIPTS / "draws.py", cases, folder=tmp_path)
    ours, told = results(SCRIPTS / "draws.py", cases, flags=flags, folder=tmp_path)
    for name, epochs in stock.items():
        assert len(set(epochs)) > 1, name
        assert ours[name] == epochs, name
    assert "mindrecord: corrected" not in told


def test_each_random_transform_draws_as_stocks_in_a_pipeline(tmp_path):
    stock, _ = results(SCRIPTS / "augmentations.py", folder=tmp_path)
    ours, _ = results(SCRIPTS / "augmentations.py", flags=["--strict"], folder=tmp_path)
    for name, pixels in stock.items():
        assert ours[name] == pytest.approx(pixels, abs=2), name


def test_samplers_that_repeat_or_mistake_rows_are_corrected_and_others_kept(tmp_path):
    command = (SCRIPTS / "sampling.py", write(tmp_path / "rows", numbered(range(23))))
    stock, _ = results(*command)
    ours, told = results(*command, flags=[])
    assert results(*command, flags=["--exact"])[0] == stock
    assert {name for name in stock if ours[name] == stock[name]} == {name for name in stock if name.startswith("kept")}
    assert [name for name in stock if ours[name][0] != stock[name][0]] == ["num_samples"]
    assert [len(set(epoch)) for epoch in ours["num_samples"]] == [20] * 3
    for name in ("weighted", "weighted without replacement", "stored sample"):
        assert len({frozenset(epoch) for epoch in ours[name]}) == 3
    assert not set().union(*ours["train"]) & set().union(*ours["held out"])
    assert told.count("mindrecord: corrected") == 3


def test_sets_that_are_cut_from_shuffled_rows_share_none(tmp_path):
    pairs, told = results(SCRIPTS / "sampling.py", write(tmp_path / "rows", numbered(range(23))), "held out", flags=[])
    assert [(len(train), sorted(train + held_out)) for train, held_out in pairs] == [(15, list(range(23)))] * 18
    assert told.count("mindrecord: corrected a split") == 1


def test_training_with_augmentation_gives_the_same_losses(tmp_path):
    script = Path(__file__).parents[3] / "examples" / "same_losses.py"
    stock, _ = results(script, folder=tmp_path)
    ours, _ = results(script, flags=["--strict"], folder=tmp_path)
    assert ours == pytest.approx(stock, rel=1e-4)
    assert stock[-1] < stock[0] / 2


@pytest.fixture(scope="module")
def queued(tmp_path_factory):
    path = write(tmp_path_factory.mktemp("queue") / "rows", numbered(range(23)))
    return path, results(SCRIPTS / "device_queue.py", path, "stock")[0]


@pytest.mark.parametrize(("library", "flags"), [("stock", ["--explain"]), ("own", None)])
def test_the_device_queue_gets_stocks_stream(queued, library, flags):
    path, stock = queued
    ours, told = results(SCRIPTS / "device_queue.py", path, library, flags=flags)
    assert told.count("BatchDataset: mindrecord") == (len(stock) if flags else 0)
    # Only under `mindrecord run` are the draws MindSpore's, which start again at a `_reset`.
    assert ours.pop("drawn", None) == (stock["drawn"] if flags else None)
    for kind in ("plain", "repeated", "filtered"):
        seen = stock[kind]
        size = len(seen["whole"]) // 3
        assert seen["whole"][:size] != seen["whole"][size : 2 * size]
        assert ours[kind] == {**seen, "reset": seen["whole"][size + 2 :]}, kind
