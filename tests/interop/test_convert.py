"""MindSpore reads what the command makes of others' files, and our converters write what MindSpore's do."""

import gzip
import os
import subprocess
from pathlib import Path

import cv2
import foreign
import mindrecord as ours
import mindspore.dataset as ds
import mindspore.mindrecord as theirs
import numpy as np
import pytest
from foreign import command
from support import exact, read

FASHION_MNIST = Path("/usr/share/datasets/fashion-mnist")


@pytest.fixture(scope="module")
def peer_files(tmp_path_factory):
    python = os.getenv("MINDRECORD_TEST_PEERS_PYTHON")
    if not python:
        pytest.skip("MINDRECORD_TEST_PEERS_PYTHON names no interpreter with TensorFlow, pandas and pyarrow")
    folder = tmp_path_factory.mktemp("peers")
    subprocess.run([python, Path(__file__).with_name("peer_files.py"), folder], check=True, timeout=300)
    return folder


def loaded(path):
    rows = ds.MindDataset(str(path), shuffle=False).create_dict_iterator(num_epochs=1, output_numpy=True)
    return [{name: value.tolist() for name, value in row.items()} for row in rows]


@pytest.mark.parametrize("name", ["tf", "tfGZIP", "tfZLIB"])
def test_files_of_tensorflow(peer_files, tmp_path, name):
    command("convert", peer_files / name, tmp_path / "out", "--shards", 3)
    assert loaded(tmp_path / "out0") == [
        {
            "id": i - 2**62,
            "ids": list(range(-1, i)),
            "image_box": [i / 4, -1.5],
            "name": f"图{i}",
            "raw": [bytes([255, i, 1])],
        }
        for i in range(50)
    ]


@pytest.mark.parametrize("name", ["pandas.csv", "pandas.tsv", "pandas.jsonl", "pandas.parquet"])
def test_files_of_pandas(peer_files, tmp_path, name):
    command("convert", peer_files / name, tmp_path / "out")
    expected = [
        {"id": 1, "unit_price": 0.1, "ok": 1, "text": "007"},
        {"id": -(2**63), "unit_price": float("nan"), "ok": 0, "text": 'a,"b"\n李'},
    ]
    assert exact(loaded(tmp_path / "out")) == exact(expected)


def test_a_file_of_pyarrow_after_mv_and_repair(peer_files, tmp_path):
    command("convert", peer_files / "pyarrow.parquet", tmp_path / "old", "--shards", 2, "--compact")
    command("mv", tmp_path / "old1", tmp_path / "new")
    (tmp_path / "new1.db").unlink()
    command("repair", tmp_path / "new0")
    assert loaded(tmp_path / "new0") == [
        {"box": [[1.5, 2]], "meta_n": 1, "day": "1970-01-01"},
        {"box": [[3, 4], [5, 6]], "meta_n": 2, "day": "1970-01-02"},
    ]


@pytest.mark.skipif(not FASHION_MNIST.exists(), reason="Debian's dataset-fashion-mnist is not installed")
def test_fashion_mnist(tmp_path):
    def content(kind, header):
        return np.frombuffer(gzip.decompress((FASHION_MNIST / f"t10k-{kind}-ubyte.gz").read_bytes())[header:], np.uint8)

    command("convert", FASHION_MNIST, tmp_path / "out", "--split", "test")
    batches = ds.MindDataset(str(tmp_path / "out"), ["image", "label"], shuffle=False).batch(10_000)
    [(images, labels)] = batches.create_tuple_iterator(num_epochs=1, output_numpy=True)
    assert np.array_equal(images, content("images-idx3", 16).reshape(-1, 28, 28, 1))
    assert np.array_equal(labels, content("labels-idx1", 8))


def convert_with_both(tmp_path, convert, outputs):
    """Returns the rows of each output from both, once MindSpore has opened each pair in one list."""
    for module, name in ((ours, "ours"), (theirs, "theirs")):
        convert(module, str(tmp_path / name)).transform()
    pairs = [[str(tmp_path / f"{name}{suffix}") for name in ("ours", "theirs")] for suffix in outputs]
    # It refuses a list whose schemas, indexes or page sizes differ.
    assert all(read(pair, theirs, num_consumer=1) for pair in pairs)
    return [[row for pair in pairs for row in read(pair[side], theirs, num_consumer=1)] for side in (0, 1)]


def assert_same_but_for_the_encoder(found, expected):
    assert len(found) == len(expected)
    for row, other in zip(found, expected):
        pixels = [
            cv2.imdecode(np.frombuffer(side.pop("data"), np.uint8), cv2.IMREAD_UNCHANGED) for side in (row, other)
        ]
        assert (row, pixels[0].shape) == (other, pixels[1].shape)
        assert cv2.absdiff(*pixels).mean() < 1


def test_mnist_converter(tmp_path):
    foreign.mnist(tmp_path / "in")
    outputs = ["_train.mindrecord", "_test.mindrecord"]
    rows = convert_with_both(tmp_path, lambda module, out: module.MnistToMR(str(tmp_path / "in"), out), outputs)
    assert_same_but_for_the_encoder(*rows)


@pytest.mark.parametrize("classes", [10, 100])
def test_cifar_converters(tmp_path, monkeypatch, classes):
    foreign.cifar(tmp_path / "in", classes, binary=False, protocol=4)
    # MindSpore takes batches in no fixed order, and only those with the published checksums.
    (tmp_path / "in/data_batch_2").unlink(missing_ok=True)
    monkeypatch.setattr("mindspore.mindrecord.tools.cifar10.CifarMD5Validator.check", lambda *_: None)

    def convert(module, out):
        return getattr(module, f"Cifar{classes}ToMR")(str(tmp_path / "in"), out)

    assert_same_but_for_the_encoder(*convert_with_both(tmp_path, convert, ["", "_test"]))


def test_imagenet_converter(tmp_path):
    foreign.put(tmp_path, {"in/n1/a.JPEG": b"one", "in/n2/b.jpg": b"two", "map": "n2 5\nn1 0\n"})
    for module, name in ((ours, "ours"), (theirs, "theirs")):
        module.ImageNetToMR(str(tmp_path / "map"), str(tmp_path / "in"), str(tmp_path / name)).transform()
    assert loaded(tmp_path / "ours") == loaded(tmp_path / "theirs") != []


def test_hugging_face_loads_its_features_from_an_export(tmp_path):
    import datasets

    label = datasets.ClassLabel(names=["cat", "dog"])
    features = {"image": datasets.Image(), "label": label, "objects": {"category": datasets.List(label)}}
    pixels = foreign.pictures(1, (8, 12, 3))[0]
    columns = {"image": [pixels, None], "label": [1, 0], "objects": [{"category": [1]}, {"category": []}]}
    dataset = datasets.Dataset.from_dict(columns, datasets.Features(features))
    sounds = dataset.add_column("audio", [{"bytes": foreign.wav(), "path": "a.wav"}] * 2, feature=datasets.Audio(8000))
    with pytest.warns(UserWarning, match="missing"):
        ours.write(sounds, tmp_path / "out")
    command("export", tmp_path / "out", tmp_path / "x.parquet")
    back = datasets.Dataset.from_parquet(str(tmp_path / "x.parquet"), cache_dir=str(tmp_path / "cache"))
    assert back.features == sounds.features
    assert back.data.to_pylist() == sounds.data.to_pylist()
    np.testing.assert_array_equal(back.remove_columns("audio")[0]["image"], pixels)
