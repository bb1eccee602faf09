"""A source with splits becomes a dataset for each, and class lists are never joined by number."""

import json
import os
import re

import foreign
import mindrecord as mr
import mindrecord.dataset as ds
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from foreign import command, converted, lines, put

pytestmark = pytest.mark.usefixtures("here")
JPEG = foreign.encoded(foreign.pictures(1, (8, 12, 3))[0])


def classes_in(path, column="label"):
    rows = mr.open(path)
    return [rows.class_names(column)[row[column]] for row in rows]


def labelled(path, labels, names):
    features = {"info": {"features": {"label": {"_type": "ClassLabel", "names": names}}}}
    pq.write_table(pa.table({"label": labels}, metadata={"huggingface": json.dumps(features)}), path)
    return path


def test_the_destination_has_the_training_rows_alone(here):
    put(here / "in", dict.fromkeys(["train/cat/1.jpg", "train/dog/2.jpg", "val/dog/3.jpg", "test/4.jpg"], JPEG))
    assert command("convert", "in", "x.mindrecord").stdout.count("Wrote") == 3
    assert (classes_in("x.mindrecord"), classes_in("x.val.mindrecord")) == (["cat", "dog"], ["dog"])
    assert mr.open("x.val.mindrecord").class_names() == ["cat", "dog"]
    assert [row["file_name"] for row in mr.open("x.test.mindrecord")] == ["test/4.jpg"]


@pytest.mark.parametrize(
    "files",
    [
        {"train.csv": "id\n1\n", "val.csv": "id\n2\n"},
        {"split=train/0.jsonl": lines([{"id": 1}]), "split=val/0.jsonl": lines([{"id": 2}])},
        {"x.json": json.dumps({"version": 1, "train": [{"id": 1}], "val": [{"id": 2}]})},
        {"1.jpg": JPEG, "2.jpg": JPEG, "metadata.csv": "file_name,id,split\n1.jpg,1,train\n2.jpg,2,val\n"},
    ],
)
def test_every_way_to_name_splits(here, files):
    rows, notes = converted(put(here / "in", files))
    assert [[row["id"] for row in one] for one in (rows, mr.open("out.val"))] == [[1], [2]]
    assert "out.val" in notes
    assert [(row["id"], row["split"]) for row in converted("in", split="all")[0]] == [(1, "train"), (2, "val")]


def test_a_file_of_no_split_is_not_joined_with_held_out_rows(here):
    put(here / "in", {"data.csv": "id\n1\n", "validation.csv": "id\n2\n"})
    with pytest.raises(ValueError, match=r'data\.csv.*split="all"'):
        converted("in")
    assert [row["split"] for row in converted("in", split="all")[0]] == ["", "validation"]


def test_a_fault_in_one_split_writes_none(here):
    put(here / "in", {"train.jsonl": lines([{"id": 1}]), "val/cat.jsonl": lines([{"id": 2}] * 300_000) + "{"})
    with pytest.raises(ValueError, match="JSON"):
        converted("in")
    assert os.listdir() == ["in"]


def test_splits_with_other_class_lists_get_one():
    sources = [labelled("train.parquet", [0, 1], ["dog", "cat"]), labelled("val.parquet", [0, 1], ["ant", "dog"])]
    converted(sources)
    assert (classes_in("out"), classes_in("out.val")) == (["dog", "cat"], ["ant", "dog"])
    assert mr.open("out").class_names() == mr.open("out.val").class_names() == ["dog", "cat", "ant"]
    with pytest.raises(ValueError, match="other class names"):
        converted(sources, classes={"label": ["x", "y"]})


@pytest.mark.parametrize("second", [["ant", "bee"], ["dog", "cat"], ["cat", "dog", "eel"], ["cat", "eel"]])
def test_the_advice_on_other_class_lists_keeps_every_class(second):
    sources = [labelled("a.parquet", [0, 1], ["cat", "dog"]), labelled("b.parquet", [0, 1], second)]
    with pytest.raises(ValueError, match="other class names") as refusal:
        converted(sources)
    converted(sources, classes=json.loads(re.search(r"classes=(\{.*\})", str(refusal.value))[1]))
    assert classes_in("out") == ["cat", "dog", *second[:2]]
    with pytest.raises(ValueError, match="other class names"):
        converted(sources, classes={"label": ["x", "y", "z"]})


@pytest.mark.parametrize("classes", [None, {"label": ["cat", "dog"]}])
def test_labels_without_names_do_not_join_those_with_names(here, classes):
    put(here, {"b.csv": "label\n0\n"})
    with pytest.raises(ValueError, match=r"b\.csv.*no class names.*by itself"):
        converted([labelled("a.parquet", [0], ["dog", "cat"]), "b.csv"], classes=classes)


def test_another_datasets_class_list_renames_no_class():
    with pytest.raises(ValueError, match='"eel" is not among'):
        converted(labelled("a.parquet", [0, 1], ["cat", "eel"]), classes={"label": ["cat", "dog"]})


def test_an_image_folder_one_level_too_high_is_refused(here):
    put(here / "in", dict.fromkeys(["train/cat/1.jpg", "val/cat/2.jpg"], JPEG))
    with pytest.raises(RuntimeError, match="splits, and not classes"):
        len(ds.ImageFolderDataset("in"))
