"""A source with splits becomes a dataset for each, and class lists are never joined by number."""

import json
import os
import re
import shlex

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


def photos(root, outer, inner=("cat", "dog")):
    return put(root / "in", {f"{first}/{second}/1.jpg": JPEG for first in outer for second in inner})


def folders_in(path, depth=0):
    return {row["file_name"].split("/")[depth] for row in mr.open(path)}


@pytest.mark.parametrize(
    ("training", "held_out"),
    [
        ("trainval", "test"),
        ("train_val", "test"),
        ("trainset", "valset"),
        ("train", "holdout"),
        ("train", "unseen"),
        ("TrainImages", "TestImages"),
        ("seg_train", "seg_test"),
        ("训练集", "测试集"),
    ],
)
@pytest.mark.parametrize("layout", ["{split}/{label}", "all/{split}/{label}", "{label}/{split}"])
def test_folders_of_splits_are_no_classes(here, training, held_out, layout):
    folders = [layout.format(split=split, label=label) for split in (training, held_out) for label in ("cat", "dog")]
    converted(put(here / "in", {f"{folder}/1.jpg": JPEG for folder in folders}))
    for path, split in [("out", training), (f"out.{held_out}", held_out)]:
        assert classes_in(path) == ["cat", "dog"]
        assert folders_in(path, layout.split("/").index("{split}")) == {split}


def test_a_held_out_folder_is_not_joined_with_another_that_is_named_beside_it(here):
    photos(here, ["data", "test"])
    with pytest.warns(UserWarning, match="by itself"):
        mr.write(["in/data", "in/test"], "out")
    assert (folders_in("out.data"), folders_in("out.test")) == ({"data"}, {"test"})


@pytest.mark.parametrize("outer", [["a b", "c"], ["fold1", "fold2", "fold3"], ["gallery", "query", "train"]])
def test_folders_that_may_be_splits_are_refused_with_advice_that_works(here, outer):
    photos(here, outer)
    message = command("convert", "in", "x", code=1).stderr
    one, both, classes = re.search(r"one with (.*) or all with (.*); if .* so with (.*)", message).groups()
    for name, advice in [("one", one), ("both", both), ("classes", classes)]:
        command("convert", "in", name, *shlex.split(advice))
    assert (classes_in("one"), folders_in("one")) == (["cat", "dog"], {outer[0]})
    assert classes_in("both") == ["cat", "dog"] * len(outer)
    assert mr.open("classes").class_names() == outer


@pytest.mark.parametrize(
    "folders",
    [
        ["cat/siamese", "cat/tabby", "dog/pug", "dog/collie"],
        ["cat/2023", "cat/2024", "dog/2023", "dog/2024"],
        ["car/batch_1", "car/batch_2", "train/batch_1", "train/batch_2"],
        ["cat/images", "dog/images"],
        ["cat/raw", "dog/raw"],
        ["car/coupe", "car/van", "train/steam", "train/diesel"],
        [f"{label}/{place}" for label in ("bird", "cat", "dog") for place in ("indoor", "outdoor")],
        ["contest", "testimony", "trainer", "valley"],
    ],
)
def test_class_folders_may_have_folders_in_them(here, folders):
    converted(put(here / "in", {f"{folder}/1.jpg": JPEG for folder in folders}))
    assert classes_in("out") == sorted(folder.split("/")[0] for folder in folders)


@pytest.mark.parametrize(
    ("training", "held_out", "split"),
    [
        ("trainData.csv", "testData.csv", "test"),
        ("traindata.csv", "valdata.csv", "val"),
        ("MNISTTrain.csv", "MNISTTest.csv", "test"),
        ("trainval.csv", "test.csv", "test"),
        ("train_HumanEval.csv", "held-out.csv", "heldout"),
        ("trainset/a.csv", "valset/a.csv", "val"),
    ],
)
def test_a_split_is_found_within_a_name(here, training, held_out, split):
    rows, _ = converted(put(here / "in", {training: "id\n1\n", held_out: "id\n2\n"}))
    assert [[row["id"] for row in one] for one in (rows, mr.open(f"out.{split}"))] == [[1], [2]]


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
