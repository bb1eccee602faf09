"""Splitting, merging and comparing from Python."""

import hashlib
import os
from collections import Counter

import mindrecord as mr
import numpy as np
import pytest
from support import exact, read
from systems import IS_WINDOWS


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def patients(numbers, label=lambda i: min(i % 10, 3), key="file_name"):
    return [{key: f"{i}.jpg", "label": label(i), "patient": i // 5, "image": b"%d" % i} for i in numbers]


def held_out(rows, **how):
    mr.write(rows, "all", overwrite=True, durable=False)
    counts = mr.split("all", {"train": 0.8, "val": 0.2}, overwrite=True, durable=False, **how)
    train, val = read("train"), read("val")
    assert counts == [len(train), len(val)]
    images = {row["image"] for row in val}
    assert (train, val) == tuple([row for row in rows if (row["image"] in images) == side] for side in (False, True))
    return val


def images(rows):
    return {row["image"] for row in rows}


def test_the_hash_is_the_documented_one():
    def fraction(name):
        key = len(name).to_bytes(4, "little") + name.encode()
        return int.from_bytes(hashlib.sha256((7).to_bytes(8, "little") + key).digest()[:8], "big") / 2**64

    rows = patients(range(300))
    assert held_out(rows, seed=7) == [row for row in rows if fraction(row["file_name"]) >= 0.8]


@pytest.mark.parametrize(("key", "how"), [("file_name", {}), ("name", {}), ("name", {"group": "patient"})])
def test_a_row_keeps_its_side_when_others_come_and_go_or_labels_change(key, how):
    before = held_out(patients(range(2000), key=key), **how)
    after = held_out(patients(range(2500, 19, -1), lambda i: 1, key), **how)
    kept = images(patients(range(20, 2000)))
    assert images(before) & kept == images(after) & kept and 300 < len(before) < 500


def test_each_class_is_cut_at_its_share_and_only_rows_at_the_cut_move():
    before = held_out(patients(range(2000)), stratify="label")
    assert Counter(row["label"] for row in before) == {0: 40, 1: 40, 2: 40, 3: 280}
    after = held_out(patients(range(20, 2000)), stratify="label")
    assert len((images(before) ^ images(after)) - images(patients(range(20)))) <= 8


@pytest.mark.parametrize("label", [lambda i: i // 5 % 4, lambda i: int(i % 40 == 0)], ids=["by patient", "rare"])
def test_groups_stay_together_while_classes_are_divided(label):
    rows = patients(range(2000), label)
    val = held_out(rows, stratify="label", group="patient")
    assert set(Counter(row["patient"] for row in val).values()) == {5}
    totals = Counter(row["label"] for row in rows)
    for label, count in Counter(row["label"] for row in val).items():
        assert count == pytest.approx(totals[label] / 5, rel=0.05)


def test_classes_that_are_too_small_to_cut_still_reach_each_part():
    assert 170 < len(held_out(patients(range(1000), lambda i: i // 2), stratify="label")) < 230


@pytest.mark.parametrize(
    ("parts", "how", "message"),
    [
        ({"a": 0.8, "b": 0.1}, {}, "add up to 1"),
        ({"a": 1.2, "b": -0.2}, {}, "above 0"),
        ({"a": 1.0}, {}, "at least two"),
        ({"a": 0.5, "./a": 0.5}, {}, "another of its parts"),
        ({"all": 0.5, "b": 0.5}, {"overwrite": True}, "being split"),
        ({"all1": 0.5, "b": 0.5}, {"overwrite": True}, "being split"),
        ({"a": 0.5, "b": 0.5}, {"group": "image"}, "only numbers and strings"),
        ({"a": 0.5, "b": 0.5}, {"stratify": "lable"}, "no field"),
    ],
)
def test_a_wrong_split_writes_nothing(parts, how, message):
    mr.write(patients(range(10)), "all", shards=2)
    with pytest.raises(ValueError, match=message):
        mr.split("all", parts, **how)
    assert sorted(os.listdir()) == ["all0", "all0.db", "all1", "all1.db"]


@pytest.mark.parametrize("sizes", [{"shards": 2}, {"shard_size": "1KB"}])
def test_the_shards_of_a_part_cannot_replace_the_source(sizes):
    mr.write(patients(range(10)), "all1")
    with pytest.raises(ValueError, match="being split"):
        mr.split("all1", {"all": 0.5, "b": 0.5}, overwrite=True, **sizes)
    assert len(mr.open("all1")) == 10
    mr.split("all1", {"all": 0.5, "b": 0.5}, overwrite=True)
    assert len(mr.open("all")) + len(mr.open("b")) == len(mr.open("all1")) == 10


def test_a_merge_keeps_order_classes_and_privacy():
    rows = [{"label": i % 2, "ids": np.arange(i), "image": bytes([i]) * 30_000} for i in range(40)]
    mr.write(rows[:25], "a", shards=2, classes={"label": ["cat", "dog"]})
    mr.write(rows[25:], "b", compact=True, classes={"label": ["cat", "dog"]})
    os.chmod("b", 0o600)
    assert mr.merge(["a0", "a0.db", "a1", "b"], "all", shards=3) == 40
    assert exact(read("all0")) == exact(read("a0") + read("b"))
    assert mr.open("all").class_names() == ["cat", "dog"]
    assert IS_WINDOWS or os.stat("all2").st_mode & 0o077 == 0
    mr.write(rows[25:], "c", classes={"label": ["dog", "cat"]})
    with pytest.raises(RuntimeError, match="other classes"):
        mr.merge(["a", "c"], "d")


def test_a_diff_compares_values_and_not_their_forms():
    old = {"id": [1, 2, 3, 4], "label": [0, 1, 0, 1], "x": [0.1, np.nan, 2, 3], "image": [b"a", b"b", b"c", b"d"]}
    new = {"id": [3, 2, 1, 5], "label": [0, 0, 1, 1], "x": [2, np.nan, 0.1, 3], "image": [b"C", b"b", b"a", b"e"]}
    mr.write({**old, "gone": [1] * 4}, "old", classes={"label": ["cat", "dog"]}, types={"id": "int32"})
    mr.write({**new, "come": [1] * 4}, "new", classes={"label": ["dog", "cat"]}, types={"id": "int64"}, shards=2)
    found = mr.diff("old", "new", on="id")
    assert (found.added_columns, found.removed_columns, found.retyped_columns) == (["come"], ["gone"], ["id", "label"])
    assert (found.added, found.removed, found.changed) == ([3], [3], [(2, 0, ["image", "label"])])
    assert found and found.is_reordered and not mr.diff("old", "old")
    with pytest.raises(ValueError, match="rows 0 and 1 both have gone = 1"):
        mr.diff("old", "old", on="gone")
