"""`mindrecord.write`, and datasets as Arrow streams."""

import datetime as dt
import decimal
import os

import mindrecord as mr
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from support import exact


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def types(path):
    return {name: field["type"] + str(field.get("shape", "")) for name, field in mr.open(path).schema.items()}


def column(path, name):
    return [np.asarray(row[name]).tolist() for row in mr.open(path)]


def test_a_dict_of_arrays_keeps_its_types_and_its_order_across_shards(out):
    images = np.arange(3000 * 6).reshape(3000, 2, 3).astype(np.uint8)
    data = {"image": images[:, ::-1], "n": np.arange(3000, dtype=">i2"), "name": np.arange(3000).astype(str)}
    assert mr.write(data, out, shards=3, classes={"n": ["zero"]}) == 3000
    assert types(out) == {"image": "uint8[2, 3]", "n": "int16", "name": "string"}
    assert column(out, "n") == list(range(3000))
    assert exact(mr.open(out)[2999]) == exact({"image": images[2999, ::-1], "n": 2999, "name": "2999"})
    assert mr.open(out).class_names("n") == ["zero"]


def test_the_last_row_of_a_generator_counts_for_the_types(out):
    def rows():
        yield from ({"x": i, "ids": np.zeros((2, 3), np.int32), "m": {"ok": True}} for i in range(2000))
        yield {"x": 0.5, "ids": np.ones((2, 1), np.int32), "m": {"ok": np.False_}}

    mr.write(rows(), out)
    assert types(out) == {"x": "float64", "ids": "int32[2, -1]", "m.ok": "bool"}
    assert exact(mr.open(out)[-1]) == exact({"x": 0.5, "ids": np.ones((2, 1), np.int32), "m.ok": False})


def test_rows_beyond_the_spool_s_memory(out):
    mr.write(({"data": bytes([i]) * (1 << 20)} for i in range(40)), out, durable=False)
    assert mr.open(out)[39] == {"data": bytes([39]) * (1 << 20)}
    assert sorted(os.listdir(out.parent)) == ["out", "out.db"]


@pytest.mark.parametrize("through_arrow", [True, False])
def test_a_data_frame(out, through_arrow):
    frame = pd.DataFrame(
        {
            "text": ["a", None],
            "n": pd.array([1, None], "Int64"),
            "kind": pd.Categorical(["x", "y"]),
            "when": pd.to_datetime(["2024-01-31 12:00:01", None]),
            "zoned": pd.to_datetime(["2024-01-31 12:00+08:00"] * 2),
            "took": pd.to_timedelta([1.5, -60], "s"),
            "v": [[1, 2], [3]] if through_arrow else [np.eye(2), np.eye(2)],
        },
        index=pd.Index([7, 9], name="key"),
    )
    with pytest.warns(UserWarning, match="missing"):
        mr.write(frame, out, fill=-1)
    rows = mr.open(out, [*frame.columns.drop("v"), "key"])
    both = {"zoned": "2024-01-31T04:00:00Z"}
    assert rows[:] == [
        {"key": 7, "text": "a", "n": 1, "kind": "x", "when": "2024-01-31T12:00:01", "took": "PT1.5S", **both},
        {"key": 9, "text": "", "n": -1, "kind": "y", "when": "", "took": "-PT60S", **both},
    ]
    assert types(out)["v"] == ("int64[-1]" if through_arrow else "float64[2, 2]")


NAN = float("nan")
ARROW_COLUMNS = [
    (pa.array([1, 2], pa.uint8()), "uint8", [1, 2]),
    (pa.array([1, 2], pa.uint64()), "int64", [1, 2]),
    (pa.array([1, 2**63], pa.uint64()), "string", ["1", str(2**63)]),
    (pa.array([1, None], pa.int32()), "float64", [1.0, NAN]),
    (pa.array([0.5, None], pa.float32()), "float32", [0.5, NAN]),
    (pa.array(["007", None], pa.string_view()), "string", ["007", ""]),
    (pa.array([b"a", None], pa.large_binary()), "bytes", [b"a", b""]),
    (pa.array(["x", "y", "x"]).dictionary_encode()[1:], "string", ["y", "x"]),
    (pa.nulls(2), "string", ["", ""]),
    (pa.array([dt.date(2024, 2, 29)]), "string", ["2024-02-29"]),
    (pa.array([dt.time(1, 2, 3, 4000)]), "string", ["01:02:03.004"]),
    (pa.array([-1], pa.timestamp("ns", "Asia/Shanghai")), "string", ["1969-12-31T23:59:59.999999999Z"]),
    (pa.array([[9], [1, 2], None], pa.large_list(pa.int16()))[1:], "int16[-1]", [[1, 2], []]),
    (pa.array([[1, None]]), "float64[-1]", [[1.0, NAN]]),
    (pa.array([[True], [False, True]]), "bool[-1]", [[True], [False, True]]),
    (pa.array([[0, 0], [1, 2]], pa.list_(pa.float32(), 2))[1:], "float32[2]", [[1.0, 2.0]]),
    (pa.array([[[1, 2]], [[3, 4], [5, 6]]]), "int64[-1, 2]", [[[1, 2]], [[3, 4], [5, 6]]]),
    (pa.FixedShapeTensorArray.from_numpy_ndarray(np.int64([[[0, 1]], [[2, 3]]])), "int64[1, 2]", [[[0, 1]], [[2, 3]]]),
]


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(("array", "kind", "values"), ARROW_COLUMNS)
def test_arrow_types(out, array, kind, values):
    mr.write(pa.table({"a": array}), out, durable=False)
    assert (types(out), exact(column(out, "a"))) == ({"a": kind}, exact(values))


def test_what_the_format_cannot_hold_is_refused_by_column(out):
    table, text = pa.table({"a": [decimal.Decimal("1.10")], "b": [1]}), "1.10"
    with pytest.raises(ValueError, match=r'row 0, column "a".*types=\{"a": "string"\}'):
        mr.write(table, out)
    assert not os.listdir(out.parent)
    mr.write(table, out, types={"a": str})
    assert mr.open(out)[:] == [{"a": text, "b": 1}]
    mr.write(table, out, columns=["b"], overwrite=True)
    assert mr.open(out)[:] == [{"b": 1}]


def test_a_null_struct_hides_its_members(out):
    struct = pa.StructArray.from_arrays([pa.array([1, 2])], ["x"], mask=pa.array([False, True]))
    with pytest.warns(UserWarning, match="row 1"):
        mr.write(pa.table({"s": struct}), out, fill={"s.x": 0})
    assert mr.open(out)[:] == [{"s.x": 1}, {"s.x": 0}]


@pytest.mark.parametrize(
    ("data", "error", "message"),
    [
        ([{"a": 1}, {"a": object()}], ValueError, 'row 1, column "a"'),
        ([{"a": 2**53 + 1}, {}], ValueError, "9007199254740993"),
        ([{"a": b"x"}, {"a": "x"}], ValueError, "mixes bytes"),
        ([{"a": np.array([2**63], np.uint64)}], ValueError, "too large"),
        ({"a": [1, 2], "b": [1]}, ValueError, "one length"),
        ({"a": np.zeros(2, complex)}, ValueError, "complex"),
        ([[1, 2]], TypeError, "dict"),
        ([], ValueError, "empty"),
        ((1 // row for row in [0]), ZeroDivisionError, "zero"),
    ],
)
def test_a_failure_leaves_the_old_dataset(out, data, error, message):
    mr.write([{"old": 1}], out, durable=False)
    with pytest.raises(error, match=message):
        mr.write(data, out, overwrite=True)
    assert (mr.open(out)[:], sorted(os.listdir(out.parent))) == ([{"old": 1}], ["out", "out.db"])


def test_empty_arrays_give_a_schema(out):
    assert mr.write({"a": np.zeros((0, 3), np.float32)}, out) == 0
    assert types(out) == {"a": "float32[3]"}


def test_a_key_is_obeyed(out):
    mr.set_enc_key("0123456789abcdef")
    mr.write([{"secret": "needle"}], out, compact=True)
    assert b"needle" not in out.read_bytes()
    assert mr.open(out)[:] == [{"secret": "needle"}]


def test_open_is_an_arrow_stream_that_can_be_taken_again(out):
    data = {"id": np.arange(20_000), "box": np.ones((20_000, 2, 2), np.float32), "raw": [b"\0"] * 20_000}
    mr.write(data, out, description="text", index=["id"])
    rows = mr.open(out, where="id >= 3")
    table = pa.table(rows)
    table.validate(full=True)
    assert table.slice(19_996).to_pylist() == [{"box": [[1, 1], [1, 1]], "id": 19_999, "raw": b"\0"}]
    assert pa.table(rows).to_pandas()["id"].tolist() == list(range(3, 20_000))
    mr.write(rows, out.with_name("copy"))
    assert (types(out.with_name("copy")), len(mr.open(out.with_name("copy")))) == (types(out), 19_997)


def test_damage_reaches_the_reader_of_the_stream(out):
    mr.write([{"text": "needle"}], out, compact=True)
    out.write_bytes(out.read_bytes().replace(b"needle", b"noodle"))
    with pytest.raises(pa.ArrowException, match="damaged"):
        pa.table(mr.open(out))
