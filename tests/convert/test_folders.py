"""Datasets with a file for each sample: class folders, COCO, WebDataset and our own exports."""

import json

import foreign
import mindrecord as mr
import numpy as np
import pytest
from foreign import command, converted, lines, put

pytestmark = pytest.mark.usefixtures("here")
PIXELS = foreign.pictures(1, (8, 12, 3))[0]
JPEG = foreign.encoded(PIXELS)


def photos(root, *names):
    return put(root / "in", dict.fromkeys(names, JPEG))


def marks(rows):
    return [(row.get("split"), row.get("label")) for row in rows]


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["test/1.jpg", "train/1.jpg"], [("test", None), ("train", None)]),
        (["set/test/b/1.jpg", "set/train/a/1.jpg"], [("test", 1), ("train", 0)]),
        (["seg_test/b/1.jpg", "seg_train/a/1.jpg"], [("seg_test", 1), ("seg_train", 0)]),
        (["a/test/1.jpg", "b/train/1.jpg"], [("test", 0), ("train", 1)]),
        (["bus/1.jpg", "car/1.jpg", "train/1.jpg"], [(None, 0), (None, 1), (None, 2)]),
        (["images/a/1.jpg", "images/b/1.jpg"], [(None, 0), (None, 1)]),
        (["images/1.jpg"], [(None, None)]),
    ],
)
def test_splits_and_containers_are_no_classes(here, names, expected):
    assert marks(converted(photos(here, *names), split="all")[0]) == expected


def test_folders_of_splits_that_are_named_one_by_one(here):
    photos(here, "train/a/1.jpg", "val/b/1.jpg")
    assert marks(converted(["in/train", "in/val"], split="all")[0]) == [("train", 0), ("val", 1)]


def test_tiny_imagenet(here):
    root = photos(here, "train/n1/images/a.JPEG", "train/n2/images/b.JPEG", "val/images/c.JPEG", "test/images/d.JPEG")
    put(root, {"val/val_annotations.txt": "c.JPEG\tn2\t0\t0\t9\t9\n"})
    found = [marks(converted(root, split=part)[0]) for part in ("train", "val", "test")]
    assert found == [[("train", 0), ("train", 1)], [("val", 1)], [("test", None)]]
    with pytest.raises(ValueError, match=r"d\.JPEG.*split=.all"):
        converted(root, split="all")


def test_given_classes_go_by_name(here):
    root = photos(here, "10/1.jpg", "2/1.jpg")
    assert "folder 10 has the label 0" in converted(root)[1]
    assert marks(converted(root, classes={"label": list(map(str, range(11)))})[0]) == [(None, 10), (None, 2)]
    rows, notes = converted(root, classes={"label": ["ten", "two"]})
    assert (marks(rows), "rename" in notes) == ([(None, 0), (None, 1)], True)
    with pytest.raises(ValueError, match='class "10" is not among'):
        converted(root, classes={"label": ["2"]})


@pytest.mark.parametrize("extension", ["wav", "txt", "npy"])
def test_class_folders_of_other_files(here, extension):
    put(here / "in", {f"no/1.{extension}": b"\0a", f"yes/1.{extension}": b"\0b", "LICENSE": "Free"})
    assert converted("in")[0] == [
        {"file_name": f"no/1.{extension}", "label": 0, "data": b"\0a"},
        {"file_name": f"yes/1.{extension}", "label": 1, "data": b"\0b"},
    ]


@pytest.mark.parametrize("name", ["metadata.jsonl", "metadata.csv"])
def test_captions(here, name):
    captions = [{"file_name": "b.jpg", "text": "dog"}, {"file_name": "./a.jpg", "text": "cat"}]
    text = lines(captions) if name.endswith("l") else "file_name,text\nb.jpg,dog\n./a.jpg,cat\n"
    root = put(photos(here, "train/a.jpg", "train/b.jpg"), {f"train/{name}": text})
    expected = [("train/a.jpg", "cat"), ("train/b.jpg", "dog")]
    assert converted(root)[0] == [
        {"file_name": file, "text": text, "split": "train", "data": JPEG} for file, text in expected
    ]
    (root / "train/b.jpg").unlink()
    with pytest.raises(ValueError, match=r"b\.jpg: the metadata lists it"):
        converted(root)


def test_coco(here):
    box = {"image_id": 5, "category_id": 18, "bbox": [1, 2, 3, 4.5], "iscrowd": 0, "segmentation": [[1, 2]]}
    images = [{"id": 5, "file_name": "5.jpg"}, {"id": 6, "file_name": "6.jpg"}]
    document = {
        "images": images,
        "annotations": [box],
        "categories": [{"id": 18, "name": "dog"}, {"id": 3, "name": "car"}],
    }
    root = photos(here, "train2017/5.jpg", "train2017/6.jpg", "val2017/5.jpg", "val2017/6.jpg")
    put(root, {f"annotations/instances_{part}2017.json": json.dumps(document, indent=1) for part in ("train", "val")})
    rows, _ = converted(root, split="all")
    assert [json.loads(row.pop("annotations")) for row in rows] == [[box], [], [box], []]
    both = {"data": JPEG, "split": "train", "width": 12, "height": 8}
    assert rows[:2] == [
        {"file_name": "5.jpg", "image_id": 5, "boxes": [[1, 2, 3, 4.5]], "labels": [1], "iscrowd": [False], **both},
        {"file_name": "6.jpg", "image_id": 6, "boxes": [], "labels": [], "iscrowd": [], **both},
    ]
    assert mr.open("out").class_names("labels") == ["car", "dog"]
    rows, _ = converted(root / "annotations/instances_val2017.json", classes={"labels": ["dog", "car"]})
    assert [row["labels"] for row in rows] == [[0], []]


def test_webdataset(here):
    sample = {"jpg": JPEG, "cls": b"7\n", "txt": "猫".encode(), "json": b'{"size": {"w": 3}}', "seg.png": b"\xff"}
    files = {f"./a.b/{key}.{extension}": data for key in "xy" for extension, data in sample.items()}
    put(here, {"0.tar": foreign.tar(files), "torn.tar": foreign.tar({"x.jpg": JPEG, "y.jpg": JPEG, "x.cls": b"1"})})
    row = {"jpg": JPEG, "cls": 7, "txt": "猫", "json.size.w": 3, "seg.png": b"\xff"}
    assert converted("0.tar")[0] == [{"__key__": f"a.b/{key}", **row} for key in "xy"]
    with pytest.raises(ValueError, match="--sort=name"):
        converted("torn.tar")


def test_exports_convert_back(here, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", mr.__path__[0] + "/..")
    data = {
        "file": [b"\xfb\xff", b""],
        "image": np.stack([PIXELS, PIXELS[::-1]]),
        "label": np.int8([1, 0]),
        "name": ["007", "Total"],
        "box": [np.float32([[0.1, 2]]), np.zeros((0, 2), np.float32)],
    }
    expected, _ = converted(data, classes={"label": ["a", "b"]}, description="About")
    schema = mr.open("out").schema
    for name in ("folder/", "x.csv", "x.jsonl"):
        command("export", "out", name, "--no-sync")
    assert (converted("folder"), mr.open("out").schema, mr.open("out").class_names()) == (
        (expected, ""),
        schema,
        ["a", "b"],
    )
    for name in ("x.csv", "x.jsonl"):
        command(
            "convert",
            name,
            "back",
            "--overwrite",
            "--base64",
            "file",
            "--type",
            "image=uint8[8,12,3]",
            "--type",
            "box=float32[-1,2]",
        )
        assert converted("back")[0] == expected
