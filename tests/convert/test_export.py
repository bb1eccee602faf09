"""What goes out is what was stored."""

import json
from pathlib import Path

import foreign
import mindrecord as mr
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from foreign import command, converted, lines, put

JPEG = foreign.encoded(foreign.pictures(1, (8, 12, 3))[0])


@pytest.fixture(autouse=True)
def _with_the_command(here, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", mr.__path__[0] + "/..")


@pytest.mark.parametrize(
    ("row", "classes", "expected"),
    [
        ({"file_name": "cat/1.jpg", "label": 1}, ["cat", "dog"], "dog/1.jpg"),
        ({"file_name": "dog/pug/1.jpg", "label": 1}, ["cat", "dog"], "dog/pug/1.jpg"),
        ({"file_name": "cat/dog/1.jpg", "label": 1}, ["cat", "dog"], "dog/dog/1.jpg"),
        ({"file_name": "train/train/1.jpg", "label": 0, "split": "train"}, ["bus", "train"], "train/bus/1.jpg"),
        ({"file_name": "val/old name/1.jpg", "label": 0}, ["cat"], "val/cat/1.jpg"),
        ({"file_name": "cat/1.jpg", "label": 1}, [], "1/1.jpg"),
        ({"file_name": "cat/1.jpg", "label": "dog"}, [], "dog/1.jpg"),
        ({"file_name": "cat/1.jpg"}, [], "cat/1.jpg"),
    ],
)
def test_a_row_is_filed_under_its_present_label(row, classes, expected):
    rows, _ = converted([{**row, "data": JPEG}], classes={"label": classes} if classes else None)
    command("export", "out", "files/")
    assert [path.as_posix() for path in Path("files").rglob("*.jpg")] == [f"files/{expected}"]
    assert converted("files")[0] == rows


NESTED = [
    {
        "messages": [{"role": "user", "content": "hi\n"}, {"role": "assistant", "calls": [{"n": 1.50}]}],
        "meta": {"a.b": 1, "deep": {"tags": ["x"], "ok": True}, "uneven": [[1], [], [2, 3]]},
        "literal.dot": "[1]",
        "grid": [[1, 2]],
        "grids": [[[1.5, 2.5]], [[3.5], [4.5]]],
    },
    {
        "messages": None,
        "meta": {"a.b": 2, "deep": {"tags": [], "ok": False}, "uneven": []},
        "literal.dot": "{}",
        "grid": [[3], [4]],
        "grids": [],
    },
]


@pytest.mark.parametrize("through", [None, "copy", "x.parquet", "files/"])
def test_nested_values_leave_as_they_came(here, through):
    put(here, {"in.jsonl": lines(NESTED)})
    if through == "files/":
        converted([{**row, "file": b"a"} for row in NESTED])
    else:
        converted("in.jsonl")
    if through:
        command("convert" if through == "copy" else "export", "out", through)
        converted(through, columns=["messages", "meta", "literal", "grid", "grids"])
    assert list(map(json.loads, command("export", "out", "-", "--format", "jsonl").stdout.splitlines())) == NESTED


def test_a_member_of_what_is_also_a_single_value_keeps_its_dotted_name():
    converted([{"a": "x"}, {"a": {"b": "y"}}])
    exported = command("export", "out", "-", "--format", "jsonl").stdout
    assert list(map(json.loads, exported.splitlines())) == [{"a": "x", "a.b": ""}, {"a": "", "a.b": "y"}]


def test_hugging_faces_features_come_back():
    label = {"_type": "ClassLabel", "names": ["cat", "dog"]}
    features = {
        "audio": {"_type": "Audio", "sampling_rate": 16000},
        "image": {"_type": "Image"},
        "label": label,
        "objects": {"category": {"_type": "Sequence", "feature": label}, "n": {"_type": "Value", "dtype": "int64"}},
    }
    columns = {
        "audio": [{"bytes": b"a", "path": "a.wav"}] * 2,
        "image": [{"bytes": JPEG, "path": None}, None],
        "label": [1, 0],
        "objects": [{"category": [1], "n": 1}, {"category": [], "n": 0}],
    }
    table = pa.table(columns, metadata={"huggingface": json.dumps({"info": {"features": features}})})
    rows, _ = converted(table)
    command("export", "out", "x.parquet")
    back = pq.read_table("x.parquet")
    assert (back.to_pydict(), json.loads(back.schema.metadata[b"huggingface"])["info"]["features"]) == (
        columns,
        features,
    )
    assert converted("x.parquet")[0] == rows


def test_narrow_labels_and_large_members_return_from_parquet():
    large = np.arange(2**21 + 1).astype(np.uint8)
    row = {"label": np.int8(1), "labels": np.int32([1, 0]), "z": {"large": large, "n": 1}, "z-": 2}
    converted([row], classes=dict.fromkeys(["label", "labels"], ("a", "b")), types={"labels": "int32[-1]"})
    schema = mr.open("out").schema
    command("export", "out", "x.parquet")
    assert pq.read_table("x.parquet", columns=["label", "labels"]).to_pylist() == [{"label": 1, "labels": [1, 0]}]
    mr.write("x.parquet", "back")
    assert (mr.open("back").schema, mr.open("back")[0]["z-"]) == (schema, 2)
    np.testing.assert_array_equal(mr.open("back")[0]["z.large"], large)
