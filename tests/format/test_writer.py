import enum
import os
import stat
import subprocess
import sys
import warnings

import mindrecord as mr
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rows import datasets
from support import NUMBERED, exact, ids, numbered, read, write
from systems import needs_modes, size_on_disk


def started(path, schema=NUMBERED, **options):
    writer = mr.FileWriter(path, **options)
    writer.add_schema(schema)
    return writer


@pytest.mark.filterwarnings("ignore:.*NaN or infinity")
@settings(max_examples=60)
@given(datasets(), st.integers(1, 9), st.integers(1, 4))
def test_rows_come_back(tmp_path_factory, dataset, batch, shards):
    (schema, rows), path = dataset, tmp_path_factory.mktemp("random") / "x"
    with started(path, schema, shard_num=shards, durable=False) as writer:
        writer.set_page_size(1 << 15)
        for start in range(0, len(rows), batch):
            writer.write_raw_data(rows[start : start + batch])

    def canonical(rows):
        return [repr(sorted(exact(row).items())) for row in rows]

    in_order = list if shards == 1 or batch >= len(rows) else sorted
    assert in_order(canonical(read(path))) == in_order(canonical(rows))
    assert mr.FileReader(path).schema() == schema


class Colour(enum.IntEnum):
    RED = 3


CONVERTED = [
    ({"type": "float32"}, 1, 1.0),
    ({"type": "float32"}, 0.1, 0.1),
    ({"type": "float64"}, 2**70, 2.0**70),
    ({"type": "float64"}, np.float32(0.5), 0.5),
    ({"type": "int32"}, 2.0, 2),
    ({"type": "int32"}, True, 1),
    ({"type": "int32"}, Colour.RED, 3),
    ({"type": "int32"}, np.uint64(7), 7),
    ({"type": "int64"}, np.array(5), 5),
    ({"type": "bool"}, np.True_, True),
    ({"type": "string"}, np.str_("猫"), "猫"),
    ({"type": "bytes"}, bytearray(b"a\0"), b"a\0"),
    ({"type": "bytes"}, np.array([1, 0], np.uint8), b"\1\0"),
    ({"type": "bytes"}, np.array([b"a\0"], "S2"), b"a\0"),
    ({"type": "bytes"}, b"", b""),
    ({"type": "int32", "shape": [-1]}, [1, 2], np.int32([1, 2])),
    ({"type": "int32", "shape": [-1]}, [], np.int32([])),
    ({"type": "int64", "shape": [2, -1]}, np.arange(4, dtype=">i2"), np.int64([[0, 1], [2, 3]])),
    ({"type": "int32", "shape": [2, 2]}, np.arange(4).reshape(2, 2).T, np.int32([[0, 2], [1, 3]])),
    ({"type": "float32", "shape": [1]}, np.array(0.5), np.float32([0.5])),
    ({"type": "int32", "shape": []}, 4, 4),
]


@pytest.mark.parametrize(("field", "given", "stored"), CONVERTED)
def test_a_value_is_converted_without_loss(tmp_path, field, given, stored):
    assert exact(read(write(tmp_path / "x", [{"v": given}], {"v": field}))) == exact([{"v": stored}])


REFUSED = [
    ({"type": "int32"}, 2**31 + 5),
    ({"type": "int32"}, 1.5),
    ({"type": "int32"}, None),
    ({"type": "int32"}, "1"),
    ({"type": "int64"}, 2**63),
    ({"type": "int64"}, 10**400),
    ({"type": "int64"}, np.datetime64("2020")),
    ({"type": "uint8"}, -1),
    ({"type": "bool"}, 2),
    ({"type": "float32"}, 2**24 + 1),
    ({"type": "float32"}, 1e300),
    ({"type": "float64"}, 1j),
    ({"type": "string"}, b"a"),
    ({"type": "string"}, "\ud800"),
    ({"type": "bytes"}, "a"),
    ({"type": "bytes"}, 3),
    ({"type": "int64", "shape": [1]}, 8),
    ({"type": "int32", "shape": [2]}, np.arange(3)),
    ({"type": "int32", "shape": [-1]}, np.array([2**40])),
    ({"type": "int32", "shape": [-1]}, [[1], [2, 3]]),
    ({"type": "int32", "shape": [-1]}, np.ma.array([1, 2], mask=[0, 1])),
    ({"type": "float32", "shape": [-1]}, np.array([0.1])),
    ({"type": "float64", "shape": [-1]}, [0.5, 2**53 + 1]),
]


@pytest.mark.parametrize(("field", "value"), REFUSED, ids=lambda value: str(type(value).__name__))
def test_a_misfit_is_refused_by_row_and_field(tmp_path, field, value):
    with pytest.raises(RuntimeError, match=r'x: row 0, field "v": '):
        write(tmp_path / "x", [{"v": value}], {"v": field})


def test_a_refused_batch_leaves_the_writer_and_the_list_as_they_were(tmp_path):
    with started(tmp_path / "x", shard_num=2) as writer:
        writer.write_raw_data(numbered([0, 1]))
        batch = [*numbered([7, 8]), {"id": 9, "data": b""}]
        with pytest.raises(RuntimeError, match=r'row 4 \(row 2 of this batch\), field "label"'):
            writer.write_raw_data(batch)
        with pytest.raises(RuntimeError, match=r'row 3, field "data".*cut it into several rows'):
            writer.write_raw_data(numbered([7]) + numbered([8], 257 << 20))
        with pytest.raises(mr.ParamTypeError):
            writer.write_raw_data([*numbered([7]), "row"])
        assert len(batch) == 3
        writer.write_raw_data(numbered([2, 3]))
    assert ids(tmp_path / "x1") == [0, 2, 1, 3]


@pytest.mark.parametrize("shards", [1, 3])
def test_a_large_batch_is_taken_back_whole(tmp_path, shards):
    schema = {**NUMBERED, "text": {"type": "string"}}
    good, bad = (
        [{**row, "text": letter * (row["id"] % 7 * 1500)} for row in numbered(range(900), 5000)] for letter in "gb"
    )
    for name, refused in [("clean", []), ("x", [[*bad, {}], bad * 20])]:
        with started(tmp_path / name, schema, shard_num=shards) as writer:
            writer.set_page_size(1 << 17)
            writer.set_header_size(1 << 15)
            for batch in (good[:5], good[5:700], good[700:]):
                for rows in refused:
                    with pytest.raises(RuntimeError, match=r"row 900 of this batch|row 900,|header"):
                        writer.write_raw_data(rows)
                writer.write_raw_data(batch)
    assert read(tmp_path / "x") == read(tmp_path / "clean")
    assert sorted(ids(tmp_path / "x")) == list(range(900))
    subprocess.run([sys.executable, "-m", "mindrecord", "verify", tmp_path / "x"], check=True)


def test_an_exception_discards_the_rows_and_keeps_the_old_ones(tmp_path):
    write(tmp_path / "x", numbered([1]))
    with pytest.raises(KeyError), started(tmp_path / "x", overwrite=True) as writer:
        writer.write_raw_data(numbered(range(999), 9999))
        raise KeyError
    assert (ids(tmp_path / "x"), sorted(os.listdir(tmp_path))) == ([1], ["x", "x.db"])


def test_a_writer_that_raised_does_not_block_a_new_try(tmp_path):
    first = started(tmp_path / "x")
    first.write_raw_data(numbered([1]))
    with pytest.raises(RuntimeError, match="no value"):
        first.write_raw_data([{}])
    with pytest.warns(UserWarning, match="an earlier writer of this name, whose last call raised, is discarded"):
        assert ids(write(tmp_path / "x", numbered([2]))) == [2]
    with pytest.raises(RuntimeError, match="closed and its rows are discarded"):
        first.commit()


@pytest.mark.filterwarnings("error:.*an earlier writer")
def test_a_writer_that_raised_can_still_commit(tmp_path):
    first = started(tmp_path / "x")
    first.write_raw_data(numbered([1]))
    with pytest.raises(RuntimeError, match="no value"):
        first.write_raw_data([{}])
    with pytest.raises(UserWarning):
        write(tmp_path / "x", numbered([2]))
    first.commit()
    assert ids(tmp_path / "x") == [1]
    assert ids(write(tmp_path / "x", numbered([2]), overwrite=True)) == [2]


def test_a_forgotten_commit_warns(tmp_path):
    with pytest.warns(UserWarning, match="never committed"):
        started(tmp_path / "x").write_raw_data(numbered([1]))
    assert os.listdir(tmp_path) == []


def test_shards_roll_over_by_size_in_written_order(tmp_path):
    with started(tmp_path / "x", shard_size="100KB") as writer:
        for start in range(0, 120, 7):
            writer.write_raw_data(numbered(range(start, min(start + 7, 120)), 9000))
    assert ids(tmp_path / "x03") == list(range(120))
    assert [len(read([tmp_path / f"x{number:02}"])) for number in range(11)] == [11] * 10 + [10]


def test_parallel_writer_makes_one_set(tmp_path):
    with started(tmp_path / "x", shard_num=2) as writer:
        for start in (0, 2, 4):
            writer.write_raw_data(numbered([start, start + 1]), parallel_writer=True)
    assert ids(tmp_path / "x0") == [0, 1, 4, 5, 2, 3]


def test_overwriting_removes_the_old_shards_and_nothing_else(tmp_path):
    write(tmp_path / "x", numbered(range(9)), shards=11)
    write(tmp_path / "x7", numbered([70]))
    write(tmp_path / "x", numbered([1, 2]), shards=2, overwrite=True)
    assert sorted(os.listdir(tmp_path)) == ["x0", "x0.db", "x1", "x1.db", "x7", "x7.db"]


def test_a_value_that_ends_like_a_trailer_is_plain(tmp_path):
    for ending in (b"\0\0\0\0AES-GCMENCRYPT", bytes(35) + b" HASH"):
        rows = [{"id": 0, "label": 0, "data": ending}]
        assert read(write(tmp_path / "x", rows, overwrite=True)) == rows


def test_nan_in_the_index_warns_once(tmp_path):
    with warnings.catch_warnings(record=True) as caught, started(tmp_path / "x", {"v": {"type": "float64"}}) as writer:
        warnings.simplefilter("always")
        for _ in range(2):
            writer.write_raw_data([{"v": float("nan")}])
    assert [(warning.filename, '"v"' in str(warning.message)) for warning in caught] == [(__file__, True)]


@needs_modes
def test_files_get_the_umask(tmp_path):
    old = os.umask(0o027)
    try:
        write(tmp_path / "x", [])
    finally:
        os.umask(old)
    assert {stat.S_IMODE(path.stat().st_mode) for path in tmp_path.iterdir()} == {0o640}


def test_an_append_rewrites_no_row(tmp_path):
    path = write(tmp_path / "x", numbered(range(9), 5000))
    before, inode = (tmp_path / "x").read_bytes(), os.stat(path).st_ino
    with mr.FileWriter.open_for_append(path) as writer:
        writer.write_raw_data(numbered(range(9, 20), 5000))
    old, new = (
        np.frombuffer(data, np.uint8)[1 << 16 : len(before)] for data in (before, (tmp_path / "x").read_bytes())
    )
    assert np.array_equal(old[old != 0], new[old != 0])
    assert (ids(path), os.stat(path).st_ino) == (list(range(20)), inode)


def commit_twice(writer):
    writer.commit()
    writer.commit()


WRONG_CALLS = [
    (mr.ParamValueError, lambda path, _: mr.FileWriter("")),
    (mr.ParamValueError, lambda path, _: mr.FileWriter(f"{path}/")),
    (mr.ParamValueError, lambda path, _: mr.FileWriter(f"{path}:1")),
    (mr.ParamValueError, lambda path, _: mr.FileWriter(path, 1001)),
    (mr.ParamValueError, lambda path, _: mr.FileWriter(path, 1, "yes")),
    (mr.ParamValueError, lambda path, _: mr.FileWriter(path, shard_size="big")),
    (mr.ParamValueError, lambda path, _: mr.FileWriter(path, 2, shard_size=9)),
    (mr.MRMInvalidSchemaError, lambda _, writer: writer.add_schema({})),
    (mr.MRMInvalidSchemaError, lambda _, writer: writer.add_schema({"a": {"type": "int"}})),
    (mr.MRMInvalidSchemaError, lambda _, writer: writer.add_schema({"a": {"type": "bytes", "shape": [1]}})),
    (mr.MRMInvalidSchemaError, lambda _, writer: writer.add_schema({"a": {"type": "int32", "shape": [0]}})),
    (mr.MRMBuildSchemaError, lambda _, writer: writer.add_schema({"a": {"type": "int32", "shape": [-1, -1]}})),
    (mr.MRMAddSchemaError, lambda _, writer: writer.add_schema(NUMBERED)),
    (mr.MRMGetMetaError, lambda path, _: mr.FileWriter(path).add_index(["id"])),
    (mr.ParamTypeError, lambda _, writer: writer.add_index("id")),
    (mr.MRMDefineIndexError, lambda _, writer: writer.add_index(["data"])),
    (RuntimeError, lambda _, writer: writer.add_index(["other"])),
    (RuntimeError, lambda _, writer: writer.add_index(["id", "id"])),
    (RuntimeError, lambda _, writer: writer.set_page_size(100)),
    (RuntimeError, lambda _, writer: writer.set_header_size((1 << 20) + 1)),
    (TypeError, lambda _, writer: writer.set_page_size("1")),
    (RuntimeError, lambda _, writer: writer.write_raw_data([])),
    (mr.ParamTypeError, lambda _, writer: writer.write_raw_data({})),
    (RuntimeError, lambda _, writer: commit_twice(writer)),
    (RuntimeError, lambda path, _: mr.FileWriter(path).commit()),
    (RuntimeError, lambda path, _: started(path / "no" / "x").commit()),
    (RuntimeError, lambda path, _: started(path.parent, overwrite=True).commit()),
    (RuntimeError, lambda path, _: started(write(path, [])).commit()),
    (RuntimeError, lambda path, _: mr.FileWriter.open_for_append(path)),
    (RuntimeError, lambda path, _: mr.FileWriter.open_for_append(write(path, [])).set_page_size(1 << 20)),
    (RuntimeError, lambda path, _: mr.FileReader(path)),
    (RuntimeError, lambda path, _: mr.FileReader(write(path, []), columns=["other"])),
    (mr.ParamTypeError, lambda path, _: mr.FileReader(write(path, []), columns="id")),
    (mr.ParamValueError, lambda path, _: mr.FileReader(write(path, []), 0)),
]


@pytest.mark.parametrize(("expected", "call"), WRONG_CALLS)
def test_a_wrong_call_raises_what_mindspore_raises(tmp_path, expected, call):
    with pytest.raises(expected) as caught:
        call(tmp_path / "x", started(tmp_path / "x"))
    assert type(caught.value) is expected


@pytest.mark.parametrize(("size", "count"), [(10_000, 1_000), (100_000, 900), (20 << 20, 4)])
def test_padding_and_reserved_space_take_no_room_on_the_disk(tmp_path, size, count):
    with started(tmp_path / "data", {"data": {"type": "bytes"}}, shard_num=2) as writer:
        writer.write_raw_data([{"data": b"x" * size}] * count)
    assert sum(map(size_on_disk, tmp_path.iterdir())) < size * count + (1 << 20)
