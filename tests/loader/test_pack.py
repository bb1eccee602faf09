"""Packing, against a plain model."""

import collections
import itertools
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import mindrecord
import mindrecord.dataset as ds
import numpy as np
import pytest
from documents import EOS, PAD, SCHEMA, corpus, documents, epoch, iterate, tokens
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from support import write

LENGTHS = st.lists(st.integers(0, 40), min_size=3, max_size=60)
COMMAND = [sys.executable, "-m", "mindrecord"]


def borders(lengths, limit, segments=128):
    """The positions and ends of pieces of these lengths, within the first `limit` tokens."""
    ends = [min(end, limit) for end in itertools.accumulate(lengths)][: segments - 1]
    ends += [limit] * (segments - len(ends))
    return [place for start, end in zip([0, *ends], ends) for place in range(end - start)], ends


def window(rows, start, length, overlap):
    ring = [(row, place == 0, token) for row, own in enumerate(rows) for place, token in enumerate(own)]
    taken = [ring[(start + at) % len(ring)] for at in range(length)]
    starts = [at for at, (_, is_first, _) in enumerate(taken) if is_first or at == 0]
    positions, ends = borders(np.diff([*starts, length]).tolist(), length - overlap)
    return {"x": [token for _, _, token in taken], "position_ids": positions, "actual_seq_len": ends}


@settings(max_examples=60)
@given(LENGTHS, st.integers(1, 3), st.integers(2, 50), st.integers(0, 1), st.booleans())
def test_cutting_gives_windows_of_the_ring(tmp_path_factory, lengths, shards, length, overlap, has_eos):
    rows, stride = [tokens(row, n) + [EOS] * has_eos for row, n in enumerate(lengths)], length - overlap
    total = sum(map(len, rows))
    assume(total >= stride)
    path = corpus(tmp_path_factory.mktemp("cut") / "x", lengths, shards, durable=False)

    def packs(shuffle):
        return ds.MindDataset(path, shuffle=shuffle).pack("x", length, overlap=overlap, eos=EOS if has_eos else None)

    def windows(offset):
        return [window(rows, offset + number * stride, length, overlap) for number in range(total // stride)]

    assert epoch(iterate(packs(False))) == windows(0)
    assert (len(packs(True)), packs(True).describe()["left_out"]) == divmod(total, stride)
    shuffled, ring = iterate(packs(True)), list(itertools.chain(*rows))
    for _ in range(2):
        seen = sorted(epoch(shuffled), key=str)
        firsts = sorted(pack["x"][0] for pack in seen)
        offsets = [at for at in range(total) if sorted((ring * 2)[at::stride][: len(seen)]) == firsts]
        assert any(sorted(windows(offset), key=str) == seen for offset in offsets)


@settings(max_examples=60)
@given(
    LENGTHS, st.integers(1, 3), st.integers(1, 50), st.sampled_from(["drop", "truncate", "split"]), st.integers(2, 6)
)
@pytest.mark.filterwarnings("ignore:.*longer than a pack")
def test_whole_packs_hold_every_row_once(tmp_path_factory, lengths, shards, length, too_long, segments):
    expected = []
    for row, count in enumerate(lengths):
        parts = [tokens(row, count)[start : start + length] for start in range(0, count, length)]
        expected += parts if len(parts) == 1 else {"drop": [], "truncate": parts[:1], "split": parts}[too_long]
    assume(expected)
    path = corpus(tmp_path_factory.mktemp("whole") / "x", lengths, shards, durable=False)
    options = {"pad": {"y": PAD}, "mask_first": "y", "segments": segments, "too_long": too_long}
    packs = ds.MindDataset(path).pack(["x", "y"], length, "whole", **options)
    assert packs.describe()["left_out"] == sum(lengths) - sum(map(len, expected))
    iterator = iterate(packs)
    for _ in range(2):
        found, seen = [], epoch(iterator)
        for pack in seen:
            ends = pack["actual_seq_len"]
            pieces = [pack["x"][start:end] for start, end in zip([0, *ends], ends) if any(pack["x"][start:end])]
            labels = [label for piece in pieces for label in [PAD, *(-token for token in piece[1:])]]
            assert pack["y"] == labels + [PAD] * (length - len(labels))
            assert (pack["position_ids"], ends) == borders(map(len, pieces), length, segments)
            found += pieces
        assert sorted(found) == sorted(expected) and len(seen) == len(packs)


def test_whole_packs_are_full_and_companions_change(tmp_path):
    lengths = np.random.default_rng(0).lognormal(3.5, 1, 5000).clip(1, 400).astype(int).tolist()
    packs = ds.MindDataset(corpus(tmp_path / "x", lengths)).pack("x", 400, "whole")
    assert sum(lengths) / len(packs) / 400 > 0.997
    iterator = iterate(packs)
    first, second = ({tuple(pack["x"]) for pack in epoch(iterator)} for _ in range(2))
    assert len(first & second) < len(first) / 5


def test_where_split_and_concat_may_come_first(tmp_path):
    def rows(dataset):
        packs = epoch(iterate(dataset.pack("x", 30, "whole")))
        return sorted(token // 1000 - 1 for pack in packs for token in pack["x"] if token and token % 1000 == 0)

    first, second = corpus(tmp_path / "x", range(1, 21), 2), corpus(tmp_path / "y", [5] * 4, first=20)
    assert rows(ds.MindDataset(first, where="id > 16") + ds.MindDataset(second)) == list(range(17, 24))
    for part in ds.MindDataset(first).split([15, 5]):
        assert rows(part) == sorted(item["id"] for item in epoch(iterate(part)))


def test_what_cannot_be_packed_is_refused_at_once(tmp_path):
    path = corpus(tmp_path / "x", [3, 12, 4])
    uneven = write(tmp_path / "y", [*documents([2]), {**documents([3])[0], "y": np.int64([1])}], SCHEMA)
    source = ds.MindDataset(path)
    for build, message in [
        (lambda: source.pack("x", 10, "whole"), 'row 1: "x" has 12 tokens.*too_long'),
        (lambda: ds.MindDataset(uneven).pack(["x", "y"], 10), 'row 1, "x" has 3 values and "y" has 1'),
        (lambda: source.filter(lambda *_: True).pack("x", 10), "where or split"),
        (lambda: source.map(abs, "x").pack("x", 10), "save them"),
        (lambda: ds.MindDataset(path, num_shards=2, shard_id=0).pack("x", 10), "pack first"),
        (lambda: ds.NumpySlicesDataset({"x": [[1]]}).pack("x", 1), "pack a MindDataset"),
        (lambda: source.pack("id", 10), "arrays of one axis"),
        (lambda: source.pack("x", 10, eos=2**31), "has no value"),
        (lambda: source.pack("x", 10, pad={"y": 1}), "not packed"),
        (lambda: source.pack("x", 20), "give no pack"),
    ]:
        with pytest.raises(RuntimeError, match=message):
            build()
    with pytest.warns(UserWarning, match="1 of 3 rows are longer than a pack and are cut short, which loses 2 tokens"):
        source.pack("x", 10, "whole", too_long="truncate")
    with pytest.raises(RuntimeError, match="3 documents, but segments is 2"):
        epoch(iterate(ds.MindDataset(path, shuffle=False).pack("x", 19, segments=2)))


@pytest.mark.filterwarnings("error")
def test_the_first_releases_files_pack_after_a_scan_or_a_repair(tmp_path):
    path = shutil.copytree(Path(__file__).parents[1] / "fixtures/0.1/sharded", tmp_path / "old") / "x0"

    def packs():
        return iterate(ds.MindDataset(path).pack("tokens", 5))

    with pytest.warns(UserWarning, match="repair --add-lengths"):
        scanned = packs()
    next(scanned)
    state, rest = scanned.state_dict(), epoch(scanned)
    subprocess.run([*COMMAND, "repair", path, "--add-lengths"], check=True)
    stored = packs()
    stored.load_state_dict(state)
    assert epoch(stored) == rest and len(rest) == 11


@pytest.mark.filterwarnings("error")
def test_lengths_follow_an_append_and_their_damage_changes_no_pack(tmp_path):
    lengths = [number % 5 for number in range(5000)]
    path = corpus(tmp_path / "x", lengths[:3000])
    with mindrecord.FileWriter.open_for_append(path) as writer:
        writer.write_raw_data(documents(lengths[3000:], 3000))

    def packed():
        packs = pickle.loads(pickle.dumps(ds.MindDataset(path, shuffle=False).pack("y", 100)))
        return [-token for pack in epoch(iterate(packs)) for token in pack["y"]]

    expected = [token for row, length in enumerate(lengths) for token in tokens(row, length)]
    assert packed() == expected
    with open(path, "r+b") as file:
        file.seek(-10, 2)
        file.write(b"\xff")
    assert packed() == expected
    report = subprocess.run([*COMMAND, "verify", path], capture_output=True, text=True)
    assert report.returncode == 1 and 'lengths of "y" are damaged' in report.stdout
    subprocess.run([*COMMAND, "repair", path, "--add-lengths"], check=True)
    subprocess.run([*COMMAND, "verify", path], check=True)


def test_every_type_of_array_packs(tmp_path):
    kinds = ["uint8", "uint16", "int64", "float32", "bool"]
    schema = {kind: {"type": kind, "shape": [3] if kind == "uint8" else [-1]} for kind in kinds}
    path = write(tmp_path / "x", [{kind: np.array([1, 0, 1], kind) for kind in kinds}] * 4, schema)
    pack = next(iterate(ds.MindDataset(path, shuffle=False).pack(kinds, 7, eos=0)))
    assert collections.Counter(tuple(pack[kind].tolist()) for kind in kinds) == {(1, 0, 1, 0, 1, 0, 1): 5}
    assert [pack[kind].dtype.name for kind in kinds] == kinds


def test_batches_for_mindformers(tmp_path):
    rows = [{"input_ids": [n, n + 1, n + 2], "labels": [-100, -100, n + 2]} for n in range(10, 90, 10)]
    mindrecord.write(rows, tmp_path / "a")
    packs = ds.MindDataset(tmp_path / "a", shuffle=False).pack(["input_ids", "labels"], 7, mode="whole", segments=4)
    batch = next(packs.batch(4).for_mindformers(micro_batches=2).create_dict_iterator(output_numpy=True))
    assert list(batch) == ["input_ids", "labels", "loss_mask", "position_ids", "actual_seq_len"]
    assert {column.dtype.name for column in batch.values()} == {"int32"}
    first, second = batch["input_ids"][0, [2, 5]]
    assert batch["labels"][0].tolist() == [-100, first, -100, -100, second, -100, -100]
    assert batch["loss_mask"].tolist() == [[0, 1, 0, 0, 1, 0, 0]] * 4
    assert batch["actual_seq_len"].tolist() == [[3, 6, 7, 7], [10, 13, 14, 14]] * 2
    for wrong, reason in [(packs.for_mindformers(), "call batch"), (packs.batch(3).for_mindformers(2), "multiple")]:
        with pytest.raises(RuntimeError, match=reason):
            next(wrong.create_dict_iterator(output_numpy=True))
