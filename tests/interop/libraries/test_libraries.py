"""Unedited MindFormers and MindCV give stock's batches. `--strict` shows that we made them."""

from pathlib import Path

import chats
import numpy as np
import pytest
from launching import results
from PIL import Image
from support import write

HERE = Path(__file__).parent


def test_mindformers(tmp_path):
    tokens = np.random.default_rng(0).integers(0, 100, (22, 9))
    schema = {name: {"type": "int64", "shape": [-1]} for name in ("input_ids", "labels")}
    write(tmp_path / "tokens.mindrecord", [{"input_ids": row, "labels": row[::-1]} for row in tokens], schema)
    stock, _ = results(HERE / "use_mindformers.py", folder=tmp_path)
    ours, told = results(HERE / "use_mindformers.py", flags=["--strict", "--explain"], folder=tmp_path)
    assert ours == stock
    assert len(ours["losses"]) == 10 and "BatchDataset: mindrecord" in told


def test_mindformers_loss_on_packed_chats_is_that_of_each_by_itself(tmp_path):
    chats.write_short_ones(tmp_path)
    losses, _ = results(HERE / "train_on_packs.py", folder=tmp_path)
    assert losses["apart"] == pytest.approx(losses["single"], rel=1e-4)
    assert losses["together"] != pytest.approx(losses["single"], rel=1e-3)


def test_mindcv(tmp_path):
    for number in range(12):
        folder = tmp_path / "images" / "train" / str(number % 3)
        folder.mkdir(parents=True, exist_ok=True)
        Image.fromarray(np.random.default_rng(number).integers(0, 255, (50, 60, 3), np.uint8)).save(
            folder / f"{number}.jpg"
        )
    stock, _ = results(HERE / "use_mindcv.py", folder=tmp_path)
    ours, told = results(HERE / "use_mindcv.py", flags=["--strict", "--explain"], folder=tmp_path)
    assert ours == stock
    assert ours["different"] == 6 and ours["weights"] and "BatchDataset: mindrecord" in told
