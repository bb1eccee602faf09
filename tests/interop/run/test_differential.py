"""Unedited code gives the same on stock MindSpore and under `mindrecord run`."""

from pathlib import Path

import pytest
from launching import results
from support import numbered, write

SCRIPTS = Path(__file__).with_name("scripts")


def test_random_pipelines_give_stocks_rows(tmp_path):
    script = SCRIPTS / "random_pipelines.py"
    stock, _ = results(script, 0, 120, folder=tmp_path)
    ours, told = results(script, 0, 120, flags=["--exact", "--explain"], folder=tmp_path)
    parts = dict(part.split("\n", 1) for part in (told + "\n").split("\nseed ")[1:])
    read_by_mindspore = [seed for seed, part in parts.items() if "MindDataset: MindSpore" in part]
    for seed, seen in stock.items():
        # After `_reset`, stock's shuffled MindDataset gives other rows, even repeated ones. We go on rightly.
        reset, stocks = ours[seed].pop("reset"), seen.pop("reset")
        assert reset in (stocks, seen["resumed"]) or seed in read_by_mindspore, seed
        assert ours[seed] == seen, seed
    assert min(told.count(": mindrecord\n"), told.count(": MindSpore, because")) > 200
    for reason in ("does not offer AdjustGamma", "does not offer Unique", "it has callbacks", "order would differ"):
        assert reason in told


@pytest.fixture(scope="module")
def queued(tmp_path_factory):
    path = write(tmp_path_factory.mktemp("queue") / "rows", numbered(range(23)))
    return path, results(SCRIPTS / "device_queue.py", path, "stock")[0]


@pytest.mark.parametrize(("library", "flags"), [("stock", ["--explain"]), ("own", None)])
def test_the_device_queue_gets_stocks_stream(queued, library, flags):
    path, stock = queued
    ours, told = results(SCRIPTS / "device_queue.py", path, library, flags=flags)
    assert told.count("BatchDataset: mindrecord") == (len(stock) if flags else 0)
    for kind, seen in stock.items():
        size = len(seen["whole"]) // 3
        assert seen["whole"][:size] != seen["whole"][size : 2 * size]
        assert ours[kind] == {**seen, "reset": seen["whole"][size + 2 :]}, kind
