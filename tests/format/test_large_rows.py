"""Pages grow for a large row, unless their size was set, and such a row exports."""

import subprocess
import sys

import mindrecord as mr
import mindrecord.dataset as ds
import numpy as np
import pyarrow.parquet as pq
import pytest
from support import NUMBERED, exact, numbered, read, write

LARGE = 33 << 20


@pytest.mark.parametrize("options", [{"shard_num": 2}, {"shard_size": "20MB"}, {"compact": True}])
def test_rows_keep_their_places_when_pages_grow(tmp_path, options):
    batches = [numbered(range(6)), numbered(range(6, 30), 200_000) + numbered([30], LARGE), numbered([31, 32])]
    found = []
    for name, page_size in [("grown", None), ("set", 64 << 20)]:
        with mr.FileWriter(tmp_path / name, durable=False, **options) as writer:
            if page_size:
                writer.set_page_size(page_size)
            writer.add_schema(NUMBERED)
            for batch in batches:
                writer.write_raw_data(batch)
        found.append(mr.open(tmp_path / name)[:])
    assert found[0] == found[1]
    assert sorted(row["id"] for row in found[0]) == list(range(33))
    names = sorted(path.name for path in tmp_path.iterdir())
    assert [name.replace("grown", "set") for name in names[: len(names) // 2]] == names[len(names) // 2 :]


def test_a_batch_is_still_taken_back_after_pages_grew(tmp_path):
    with mr.FileWriter(tmp_path / "x", 2, durable=False) as writer:
        writer.add_schema(NUMBERED)
        writer.write_raw_data(numbered([0, 1]))
        with pytest.raises(RuntimeError, match='field "label"'):
            writer.write_raw_data([*numbered(range(24), 200_000), *numbered([8], LARGE), {"id": 9, "data": b""}])
        writer.write_raw_data(numbered([2, 3]))
    assert mr.open(tmp_path / "x")[:] == numbered([0, 2, 1, 3])


def test_pages_of_a_set_size_do_not_grow(tmp_path):
    with mr.FileWriter(tmp_path / "x", durable=False) as writer:
        writer.set_page_size(1 << 15)
        writer.add_schema(NUMBERED)
        with pytest.raises(RuntimeError, match="set a larger page size"):
            writer.write_raw_data(numbered([1], 1 << 15))


def test_save_takes_a_large_row(tmp_path):
    rows = [(np.ones(size // 8),) for size in (8, LARGE)]
    ds.GeneratorDataset(rows, ["x"], shuffle=False).save(str(tmp_path / "x"))
    assert [row["x"].sum() for row in mr.open(tmp_path / "x")] == [1, LARGE // 8]


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint8", "int16", "uint16", "uint32", "int64", "float16", "float32"])
def test_a_large_array_exports_to_parquet_among_small_ones(tmp_path, dtype):
    numbers = np.random.default_rng(0).integers(-300, 300, (350_003, 2, 3)).astype(dtype)
    rows = [{"id": i, "x": x} for i, x in enumerate([numbers[:5], numbers, numbers[:0]])]
    path = write(
        tmp_path / "x", rows, {"id": {"type": "int32"}, "x": {"type": dtype, "shape": [-1, 2, 3]}}, page_size=1 << 25
    )
    for line in (["export", path, "x.parquet"], ["convert", "x.parquet", "y"]):
        subprocess.run([sys.executable, "-m", "mindrecord", *line], cwd=tmp_path, check=True)
    assert exact(read(tmp_path / "y")) == exact(rows)
    table = pq.read_table(tmp_path / "x.parquet")
    assert table["id"].to_pylist() == [0, 1, 2]
    assert np.array_equal(table["x"][1].values.flatten().flatten().to_numpy(False), numbers.ravel())
