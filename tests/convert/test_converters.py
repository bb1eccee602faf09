"""The six converters of MindSpore's API."""

import gzip
import os
import pickle
import zlib
from types import SimpleNamespace

import foreign
import mindrecord as mr
import numpy as np
import pytest
from support import read


def assert_close(jpeg, pixels):
    assert jpeg[:2] == b"\xff\xd8"
    assert np.abs(foreign.decoded(jpeg).astype(int) - pixels.squeeze()).max() <= 5


@pytest.mark.parametrize("protocol", [2, 3, 4, 5])
def test_cifar10(tmp_path, protocol):
    files = foreign.cifar(tmp_path / "in", 10, binary=False, protocol=protocol)
    assert mr.Cifar10ToMR(tmp_path / "in", tmp_path / "out").transform(["label"]) is None
    train, test = read(tmp_path / "out"), read(tmp_path / "out_test")
    assert [(row["id"], row["label"]) for row in train] == list(enumerate([0, 1, 2, 1, 2, 3]))
    assert [(row["id"], row["label"]) for row in test] == list(enumerate([2, 3, 4]))
    for row, pixels in zip(train + test, np.concatenate([images for images, _ in files.values()])):
        assert_close(row["data"], pixels)
    assert mr.MindPage(tmp_path / "out").candidate_fields == ["label"]


def test_cifar100(tmp_path):
    foreign.cifar(tmp_path / "in", 100, binary=False)
    assert mr.Cifar100ToMR(tmp_path / "in", tmp_path / "out").run() == mr.SUCCESS
    assert [(row["coarse_label"], row["fine_label"]) for row in read(tmp_path / "out_test")] == [(1, 4), (2, 5), (3, 6)]
    with pytest.raises(mr.PathNotExistsError):
        mr.Cifar10ToMR(tmp_path / "in", tmp_path / "other")
    with pytest.raises(ValueError, match="fields"):
        mr.Cifar100ToMR(tmp_path / "in", tmp_path / "other").transform("id")


def test_a_pickle_is_never_run(tmp_path):
    class MakesFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    foreign.cifar(tmp_path / "in", 10, binary=False)
    (tmp_path / "in/test_batch").write_bytes(pickle.dumps({b"data": MakesFolder()}))
    with pytest.raises(RuntimeError, match=r"test_batch.*mkdir"):
        mr.Cifar10ToMR(tmp_path / "in", tmp_path / "out").transform()
    assert os.listdir(tmp_path) == ["in"]


def test_neither_output_appears_if_one_is_in_the_way(tmp_path):
    foreign.cifar(tmp_path / "in", 10, binary=True)
    (tmp_path / "out_test").write_text("mine")
    with pytest.raises(RuntimeError, match="exists"):
        mr.Cifar10ToMR(tmp_path / "in", tmp_path / "out").transform()
    assert sorted(os.listdir(tmp_path)) == ["in", "out_test"]


def test_mnist(tmp_path):
    files = foreign.mnist(tmp_path / "in")
    mr.MnistToMR(tmp_path / "in", tmp_path / "out", 2).transform()
    for part, (images, labels) in zip(("train", "test"), files.values()):
        rows = read(tmp_path / f"out_{part}.mindrecord0")
        assert [row["label"] for row in rows] == labels.tolist()
        assert_close(rows[-1]["data"], images[-1])
    with pytest.raises(ValueError, match="partition_number"):
        mr.MnistToMR(tmp_path / "in", tmp_path / "out", "2")
    with pytest.raises(mr.ParamValueError):
        mr.MnistToMR(tmp_path / "in", tmp_path / "out", 0)


def test_imagenet_takes_every_image_into_one_set(tmp_path):
    images = {"n1/a.JPEG": b"1", "n1/b.jpeg": b"2", "two words/c.JPG": b"3", "n3/d.png": b"4"}
    clutter = {"n1/._a.JPEG": b"x", "n1/empty.jpg": b"", "n1/notes.txt": b"x"}
    foreign.put(tmp_path, {**images, **clutter, "map": "\ufeffn1 0\r\n\r\ntwo words\t7\r\nn3 7 tench\r\ngone 2"})
    with pytest.warns(UserWarning, match="left out|cannot be decoded") as warnings:
        mr.ImageNetToMR(tmp_path / "map", tmp_path, tmp_path / "out", 2).transform()
    assert len(warnings) == 4
    expected = zip(images.items(), [0, 0, 7, 7])
    assert read(tmp_path / "out0") == [
        {"file_name": str(tmp_path / name), "label": label, "image": image} for (name, image), label in expected
    ]
    with pytest.raises(mr.PathNotExistsError):
        mr.ImageNetToMR(tmp_path / "map", tmp_path / "n1", tmp_path / "other").transform()
    with pytest.raises(OSError, match="nowhere"):
        mr.ImageNetToMR(tmp_path / "nowhere", tmp_path, tmp_path / "other").transform()


def test_csv_keeps_every_row(tmp_path):
    foreign.put(tmp_path, {"t.csv": 'name,n,x,ok,list\na,1,,True,"1,234"\n,2,0.5,False,\nTotal,3,1,True,"5,678"\n'})
    with pytest.warns(UserWarning, match="NaN"):
        mr.CsvToMR(tmp_path / "t.csv", tmp_path / "out").transform()
    rows = mr.open(tmp_path / "out")
    types = {name: field["type"] for name, field in rows.schema.items()}
    assert types == {"name": "string", "n": "int64", "x": "float64", "ok": "int32", "list": "string"}
    assert (len(rows), rows[1]) == (3, {"name": "", "n": 2, "x": 0.5, "ok": 0, "list": ""})
    assert len(mr.MindPage(tmp_path / "out").candidate_fields) == 5
    mr.CsvToMR(tmp_path / "t.csv", tmp_path / "some", ["n"], 2).transform()
    assert read(tmp_path / "some1") == [{"n": 1}, {"n": 2}, {"n": 3}]


@pytest.mark.parametrize(
    ("name", "columns", "error"),
    [("gone", None, OSError), ("t", ["c"], RuntimeError), ("t", "a", ValueError), ("digits", None, ValueError)],
)
def test_csv_errors(tmp_path, name, columns, error):
    foreign.put(tmp_path, {"t": "a,b\n1,2\n", "digits": "a,1\nx,y\n"})
    with pytest.raises(error):
        mr.CsvToMR(tmp_path / name, tmp_path / "out", columns).transform()


def feature(shape, dtype, default=None):
    return SimpleNamespace(shape=shape, dtype=SimpleNamespace(name=dtype), default_value=default)


FEATURES = {
    "id": feature([], "int64"),
    "box/x": feature([2], "float32"),
    "name": feature([], "string"),
    "raw": feature([], "string"),
    "absent": feature([], "int64", -1),
}


@pytest.mark.parametrize("pack", [bytes, gzip.compress, zlib.compress])
def test_tfrecord(tmp_path, pack):
    foreign.put(tmp_path, {"in": pack(foreign.tfrecord(foreign.examples(range(3))))})
    converter = mr.TFRecordToMR(tmp_path / "in", tmp_path / "out", FEATURES, ["raw"])
    converter.transform()
    for rows in (read(tmp_path / "out"), list(converter.tfrecord_iterator())):
        assert rows[2].pop("box_x").tolist() == [0.5, 2.25]
        assert rows[2:] == [{"id": 2, "name": "图2", "raw": b"\xff\0", "absent": -1}]


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_every_damaged_byte_of_a_tfrecord_is_noticed(tmp_path, pack):
    whole = foreign.tfrecord([{"id": [1]}, {"id": [2]}])
    flipped = [whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :] for at in range(len(whole))]
    for content in [*map(pack, flipped), pack(whole)[:-1]]:
        foreign.put(tmp_path, {"in": content})
        with pytest.raises(ValueError, match=r"damaged|cut short"):
            mr.TFRecordToMR(tmp_path / "in", tmp_path / "out", {"id": FEATURES["id"]}).transform()
        assert os.listdir(tmp_path) == ["in"]


@pytest.mark.parametrize(
    ("name", "shape", "dtype"),
    [
        ("id", [2], "int64"),
        ("id", [], "float32"),
        ("raw", [], "string"),
        ("gone", [], "int64"),
        ("id", [1, 1], "int64"),
    ],
)
def test_a_feature_that_does_not_fit_is_named(tmp_path, name, shape, dtype):
    foreign.put(tmp_path, {"in": foreign.tfrecord(foreign.examples([1]))})
    with pytest.raises(ValueError, match=f"'{name}'"):
        mr.TFRecordToMR(tmp_path / "in", tmp_path / "out", {name: feature(shape, dtype)}).transform()
