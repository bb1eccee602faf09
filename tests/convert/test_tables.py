"""Tables as people really have them: parts, partitions, layouts, nested values and compression."""

import bz2
import datetime as dt
import gzip
import json
import lzma
import zlib

import foreign
import mindrecord as mr
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from foreign import converted, lines, put

pytestmark = pytest.mark.usefixtures("here")


def table(kind, ids):
    """The bytes of a file with the one column `id`."""
    sink, rows = pa.BufferOutputStream(), pa.table({"id": pa.array(ids, pa.int64())})
    if kind == "parquet":
        pq.write_table(rows, sink)
    elif kind == "arrow":
        with pa.ipc.new_stream(sink, rows.schema) as writer:
            writer.write(rows)
    elif kind == "tfrecord":
        return foreign.tfrecord([{"id": [i]} for i in ids])
    elif kind == "tar":
        return foreign.tar({f"{i}.cls": b"%d" % i for i in ids})
    else:
        return (lines(rows.to_pylist()) if kind == "jsonl" else "".join(f"{i}\n" for i in ["id", *ids])).encode()
    return sink.getvalue().to_pybytes()


def ids(rows):
    return [row.get("id", row.get("cls")) for row in rows]


KINDS = ["csv", "jsonl", "parquet", "arrow", "tfrecord", "tar"]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("pattern", ["data/{}-00000-of-00001.{}", "{}/0.{}", "c4_{}.{}"])
def test_splits_are_marked_and_can_be_taken(here, kind, pattern):
    files = {pattern.format("train", kind): table(kind, [1, 2]), pattern.format("validation", kind): table(kind, [3])}
    put(here / "in", {**files, "README.md": "About"})
    rows, _ = converted("in", split="all")
    assert (ids(rows), [row["split"] for row in rows]) == ([1, 2, 3], ["train", "train", "validation"])
    assert converted([f"in/{name}" for name in files])[0] == rows[:2]
    assert ids(mr.open("out.validation")) == [3]
    assert converted("in", split="val")[0] == rows[2:]
    with pytest.raises(ValueError, match="the splits are train, validation"):
        converted("in", split="test")


def test_a_split_is_taken_by_its_column_if_no_name_tells_it(here):
    put(here, {"all.csv": "id,split\n1,train\n2,test\n", "train.csv": "id\n1\n"})
    assert converted("all.csv", split="test", columns=["id"])[0] == [{"id": 2}]
    assert converted("train.csv")[0] == [{"id": 1}]
    with pytest.raises(ValueError, match='no row is in a split called "dev"'):
        converted("all.csv", split="dev")
    with pytest.raises(ValueError, match='no column "split"'):
        converted({"id": [1]}, split="train")


def test_the_splits_in_a_folder_of_datasets(here):
    (here / "in").mkdir()
    mr.write({"id": range(12)}, "in/train", shards=12, durable=False)
    mr.write({"id": [12]}, "in/val", durable=False)
    assert converted("in", split="all")[0] == [{"id": i, "split": "train" if i < 12 else "val"} for i in range(13)]


def test_tables_in_folders_whose_names_matter_are_refused(here):
    put(here / "in", {"en/train.csv": "id\n1\n", "fr/train.csv": "id\n2\n"})
    with pytest.raises(ValueError, match='"en" and "fr"'):
        converted("in")


def test_partitions_become_columns():
    frame = {"x": [1, 2, 3], "year": [2023, 2024, 2024], "city": ["São Paulo", "a/b", None]}
    pq.write_to_dataset(pa.table(frame), "in", partition_cols=["year", "city"])
    rows = sorted(converted("in")[0], key=lambda row: row["x"])
    assert rows == pa.table({**frame, "city": ["São Paulo", "a/b", ""]}).to_pylist()
    assert converted("in", where="year == 2023", columns=["x"])[0] == [{"x": 1}]


@pytest.mark.parametrize("kind", KINDS)
def test_empty_shards_among_others_change_nothing(here, kind):
    put(here / "in", {f"0.{kind}": b"", f"1.{kind}": table(kind, []), f"2.{kind}": table(kind, [7])})
    if kind == "parquet":
        pq.write_table(pa.table({"id": pa.array([], pa.float64()), "other": pa.nulls(0)}), "in/3.parquet")
    rows, notes = converted("in")
    assert (repr(ids(rows)), "empty" in notes) == ("[7]", True)


PACKERS = [gzip.compress, bz2.compress, lzma.compress, lambda data: pa.compress(data, "zstd", asbytes=True)]


@pytest.mark.parametrize(
    ("kind", "pack"),
    [*((kind, pack) for kind in KINDS if kind != "parquet" for pack in [bytes, *PACKERS]), ("tfrecord", zlib.compress)],
)
def test_joined_streams_are_all_read(here, kind, pack):
    first, second = table(kind, [1, 2]), b"3\n" if kind == "csv" else table(kind, [3])
    put(here, {f"x.{kind}": pack(first) + pack(second)})
    assert ids(converted(f"x.{kind}")[0]) == [1, 2, 3]


@pytest.mark.parametrize("pack", PACKERS)
def test_a_cut_stream_is_refused(here, pack):
    put(here, {"x.jsonl": pack(table("jsonl", range(1000)))[:-9]})
    with pytest.raises(ValueError, match=r"x\.jsonl: the file is cut short"):
        converted("x.jsonl")


def test_a_file_that_unpacks_without_bound_is_refused(here):
    put(here, {"x.tar.zst": PACKERS[3](foreign.tar({"0.bin": bytes(16 << 20), "1.bin": b""})) * 100})
    with pytest.raises(ValueError, match="1,000 times its size"):
        converted("x.tar.zst", columns=["__key__"])


def test_joined_csv_files_lose_their_second_header(here):
    put(here, {"x.csv": "\ufeffa,b\n1,2\n\ufeffa,b\n3,4\n"})
    rows, notes = converted("x.csv")
    assert (rows, "line 3" in notes) == ([{"a": 1, "b": 2}, {"a": 3, "b": 4}], True)


def test_lists_with_spaces_are_columns(here):
    put(
        here,
        {
            "a.txt": "cat/a.jpg 0\ndog/b.jpg  1 \n",
            "b.txt": "path label\na.jpg cat\n",
            "c.txt": "street\nElm 1\nOak 2\n",
        },
    )
    assert converted("a.txt")[0] == [{"column_1": "cat/a.jpg", "column_2": 0}, {"column_1": "dog/b.jpg", "column_2": 1}]
    assert converted("b.txt")[0] == [{"path": "a.jpg", "label": "cat"}]
    assert converted("c.txt")[0] == [{"street": "Elm 1"}, {"street": "Oak 2"}]


@pytest.mark.parametrize("orient", ["columns", "index", "split", "table", "records"])
@pytest.mark.parametrize("indent", [None, 2])
def test_the_json_layouts_of_pandas(orient, indent):
    frame = pd.DataFrame({"text": ["a", "b,]}", "007"], "y": [1, 0, 1]})
    frame.to_json("x.json", orient=orient, indent=indent)
    assert converted("x.json", columns=["text", "y"])[0] == frame.to_dict("records")
    frame.set_axis([5, 3, 9]).to_json("x.json", orient=orient)
    assert [row.get("index") for row in converted("x.json")[0]] == ([None] * 3 if orient == "records" else [5, 3, 9])


def test_rows_under_a_key(here):
    one = json.dumps({"version": 1, "data": [{"a": 1}, {"a": 2}]})
    put(here, {"x.json": one, "x.jsonl": one, "y.json": json.dumps({"train": [{"a": 1}], "test": [{"a": 2}]})})
    rows, notes = converted("x.json")
    assert (rows, "version" in notes) == ([{"a": 1}, {"a": 2}], True)
    assert converted("x.jsonl")[0] == [{"version": 1, "data": '[{"a":1},{"a":2}]'}]
    assert converted("y.json", split="test")[0] == [{"a": 2, "split": "test"}]


def test_objects_with_free_keys_stay_whole(here):
    rows = [{"id": i, "m": {"kind": "x", "counts": {f"w{i}": i}}} for i in range(3000)]
    put(here, {"x.jsonl": lines(rows)})
    for source in ("x.jsonl", rows):
        assert converted(source)[0][7] == {"id": 7, "m.kind": "x", "m.counts": '{"w7":7}'}
    with pytest.raises(ValueError, match="keys are data"):
        converted([row["m"]["counts"] for row in rows])


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([["x", "y"], None], {"a": ['["x","y"]', "null"]}),
        ([[{"role": "user"}], []], {"a": ['[{"role":"user"}]', "[]"]}),
        ([[[1], [], [2, 3]], [[4, 5]]], {"a": [[1, 2, 3], [4, 5]], "a.lengths": [[1, 0, 2], [2]]}),
        ([[[1, 2]], [[3], [4]], None], {"a": [[1, 2], [3, 4], []], "a.shape": [[1, 2], [2, 1], [0, 0]]}),
        ([[[[1, 2]], [[3], [4]]], []], {"a": [[1, 2, 3, 4], []], "a.shapes": [[[1, 2], [2, 1]], []]}),
        ([[b"\xff", b"", b"ab"], []], {"a.bytes": [b"\xffab", b""], "a.lengths": [[1, 0, 2], []]}),
        (
            [[{"bytes": b"x", "path": "p"}, {"bytes": b"yz", "path": None}]],
            {"a": ['[{"bytes":0,"path":"p"},{"bytes":1,"path":null}]'], "a.bytes": [b"xyz"], "a.lengths": [[1, 2]]},
        ),
    ],
)
@pytest.mark.parametrize("wrap", [dict, pa.table])
def test_nested_values_are_kept_exactly(values, expected, wrap):
    rows, notes = converted(wrap({"a": values}))
    assert ({name: [row[name] for row in rows] for name in rows[0]}, 'column "a"' in notes) == (expected, True)


def test_images_of_several_sizes_keep_their_type():
    images = [foreign.pictures(1, shape)[0] for shape in [(2, 3, 3), (4, 5, 3)]]
    converted({"image": images})
    found = [row["image"].reshape(row["image.shape"]) for row in mr.open("out")]
    assert [(one.dtype, one.tolist()) for one in found] == [(np.uint8, one.tolist()) for one in images]


def test_one_refusal_names_every_column_and_its_advice_works():
    rows = [{"a": [1], "b": b"x", "c": 1}, {"a": 2, "b": "y", "c": 2}]
    with pytest.raises(ValueError, match=r'types=\{"a": "string"\}.*types=\{"b": "bytes"\}'):
        converted(rows)
    assert converted(rows, types={"a": "string", "b": "bytes"})[0][1] == {"a": "2", "b": b"y", "c": 2}


def test_int96_keeps_its_range_and_its_nanoseconds():
    far = pa.array([dt.datetime(9999, 12, 31), None], pa.timestamp("us"))
    data = {"far": far, "fine": pa.array([1, -1], pa.timestamp("ns")), "in": pa.ListArray.from_arrays([0, 2, 2], far)}
    pq.write_table(pa.table(data), "x.parquet", use_deprecated_int96_timestamps=True, store_schema=False)
    assert converted("x.parquet")[0] == [
        {"far": "9999-12-31T00:00:00", "fine": "1970-01-01T00:00:00.000000001", "in": '["9999-12-31T00:00:00",null]'},
        {"far": "", "fine": "1969-12-31T23:59:59.999999999", "in": "[]"},
    ]


def test_a_tensor_is_permuted():
    stored = np.arange(24).reshape(2, 3, 4)
    kind = pa.fixed_shape_tensor(pa.int64(), [2, 3, 4], permutation=[2, 0, 1])
    column = pa.ExtensionArray.from_storage(kind, pa.array([stored.ravel()], kind.storage_type))
    assert converted(pa.table({"m": column}))[0] == [{"m": stored.transpose(2, 0, 1).tolist()}]


def test_classes_are_matched_by_name_when_datasets_merge():
    mr.write({"label": [0, 1]}, "a", classes={"label": ["cat", "dog"]})
    features = {"info": {"features": {"label": {"_type": "ClassLabel", "names": ["ant", "cat"]}}}}
    pq.write_table(pa.table({"label": [1, 0, -1]}, metadata={"huggingface": json.dumps(features)}), "b.parquet")
    with pytest.raises(ValueError, match=r'classes=\{"label": \["ant", "cat", "dog"\]\}'):
        converted(["a", "b.parquet"])
    rows, _ = converted(["a", "b.parquet"], classes={"label": ["ant", "cat", "dog"]})
    assert [row["label"] for row in rows] == [1, 2, 1, 0, -1]
    with pytest.raises(ValueError, match="other class names"):
        converted(["a", "b.parquet"], classes={"label": ["x", "y"]})
    assert converted({"n": ["dog"]}, types={"n": "int32"}, classes={"n": ["cat", "dog"]})[0] == [{"n": 1}]


@pytest.mark.parametrize("kind", KINDS)
def test_a_condition_and_shards(here, kind):
    put(here, {f"x.{kind}": table(kind, range(20))})
    mr.write(f"x.{kind}", "x", where=f"{'cls' if kind == 'tar' else 'id'} >= 14", shards=2, durable=False)
    assert [ids(mr.open([name])) for name in ("x0", "x1")] == [[14, 15, 16], [17, 18, 19]]


def test_a_seed_gives_one_order():
    assert ids(converted({"id": range(8)}, shuffle=1)[0]) == [3, 4, 5, 7, 6, 2, 0, 1]
    large = [{"id": i, "data": bytes([i]) * (1 << 20)} for i in range(70)]
    rows, _ = converted(large, shuffle=5)
    assert sorted(rows, key=lambda row: row["id"]) == large
    assert max(ids(rows[:10])) > 40


LATE = [
    ("csv", "a,b\n", "1,{}\n", "0.5,x\n", 1.0),
    ("csv", "a,b\n", "1,{}\n", "007,x\n", "1"),
    ("csv", "a;b\n", "1.234;{}\n", "1,5;x\n", 1234.0),
    ("csv", "a,b\n", '1,"\n""{}"\r\n', ",x\n", 1.0),
    ("jsonl", "", '{{"a":1,"b":"{}"}}\n', '{"b":"x"}\n', 1.0),
    ("json", "[", '{{"a":[[1]],\n"b":"{}"}},', '{"a":[[1,2],[3]],"b":"x"}]', [1]),
]


@pytest.mark.parametrize(("kind", "head", "row", "last", "first"), LATE)
def test_the_last_row_of_a_large_file_overturns_the_guess(here, kind, head, row, last, first):
    put(here, {f"x.{kind}": head + "".join(row.format(f"é{i:0999}") for i in range(6000)) + last})
    rows, _ = converted(f"x.{kind}")
    assert (repr(rows[0]["a"]), [int(row["b"][-999:]) for row in rows[:-1]]) == (repr(first), list(range(6000)))


@pytest.mark.parametrize(("kind", "head", "row"), [case[:3] for case in LATE[3:]])
def test_a_fault_late_in_a_large_file_is_told_with_its_line(here, kind, head, row):
    text = head + row.format("x" * 999) * 4000
    put(here, {f"x.{kind}": text + "{a,b,c}\n"})
    with pytest.raises(ValueError, match=f"line {text.count(chr(10)) + 1}:"):
        converted(f"x.{kind}")
