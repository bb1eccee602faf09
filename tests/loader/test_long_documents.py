"""Windows of documents that are much longer than they are."""

import mindrecord
import mindrecord.dataset as ds
import numpy as np
import pytest
from systems import needs_linux

LENGTHS = [40_001, 3, 20_000, 0, 9_215, 70_003]


def books(dtype):
    random = np.random.default_rng(0)
    most = 250 if dtype == np.uint8 else 60_000 if dtype == np.uint16 else 2**20
    return [(random.integers(0, most, length) >> random.integers(0, 12, length)).astype(dtype) for length in LENGTHS]


@pytest.mark.parametrize("eos", [None, 255])
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.int32, np.int64, np.float32])
def test_later_windows_of_a_book_are_those_of_the_first_reading(tmp_path, dtype, eos):
    stored = books(dtype)
    mindrecord.write([{"ids": ids, "tokens": ids[::-1].copy()} for ids in stored], tmp_path / "books")
    packs = ds.MindDataset(tmp_path / "books", shuffle=False).pack(
        ["ids", "tokens"], 1024, eos=eos and dict.fromkeys(["ids", "tokens"], eos)
    )
    rows = packs.create_dict_iterator(output_numpy=True)
    epochs = [list(rows) for _ in range(2)]
    for name, documents in (("ids", stored), ("tokens", [ids[::-1] for ids in stored])):
        expected = np.concatenate([np.append(ids, [eos] * (eos is not None)) for ids in documents])
        for epoch in epochs:
            found = np.concatenate([pack[name] for pack in epoch])
            assert len(found) > len(expected) - 1024
            assert (found[: len(expected)] == expected[: len(found)]).all()


def bytes_read():
    with open("/proc/self/io") as counts:
        return int(counts.read().split()[1])


@needs_linux
def test_a_book_is_read_whole_only_at_first(tmp_path):
    mindrecord.write([{"ids": np.arange(1 << 20, dtype=np.int32)}], tmp_path / "book")
    before = bytes_read()
    assert sum(1 for _ in ds.MindDataset(tmp_path / "book").pack("ids", 4096)) == 256
    assert bytes_read() - before < 40 << 20


def test_damage_in_a_part_is_found(tmp_path):
    path = tmp_path / "book"
    mindrecord.write([{"ids": np.arange(100_000, dtype=np.int32)}], path)
    packs = ds.MindDataset(path, shuffle=False).pack("ids", 1000)
    assert sum(1 for _ in packs) == 100
    with open(path, "r+b") as file:
        file.seek(file.read().index(np.int32([70_000, 70_001]).tobytes()))
        file.write(b"x")
    with pytest.raises(RuntimeError, match="book"):
        list(packs)
