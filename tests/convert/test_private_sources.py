"""A dataset is no more open than any file or folder that its rows come from."""

import json
import os
import struct
import subprocess
from pathlib import Path

import foreign
import mindrecord as mr
import mindrecord.dataset as ds
import pytest
from foreign import put
from systems import needs_modes

pytestmark = [
    needs_modes,
    pytest.mark.filterwarnings("ignore:.*split"),
]
JPEG = foreign.encoded(foreign.pictures(1, (8, 12, 3))[0])
COCO = {"images": [{"id": 1, "file_name": "1.jpg"}], "annotations": [], "categories": [{"id": 1, "name": "cat"}]}
INDEX = b"MMIDIDX\0\0" + struct.pack("<QBQQiq2q", 1, 8, 1, 2, 1, 0, 0, 1)


@pytest.fixture(autouse=True)
def usual_umask(here):
    before = os.umask(0o022)
    yield
    os.umask(before)


def modes(name="out"):
    found = {path.stat().st_mode & 0o777 for path in Path().glob(f"{name}*")}
    for path in Path().glob(f"{name}*"):
        path.unlink()
    return found


def exported(root):
    mr.write({"data": [JPEG]}, "x")
    foreign.command("export", "x", f"{root}/")


SOURCES = {
    "tables": lambda root: put(root, {"year=1/a.csv": "id\n1\n", "year=2/a.csv": "id\n2\n"}),
    "images": lambda root: put(root, {"cat/1.jpg": JPEG, "dog/old/2.jpg": JPEG}),
    "metadata": lambda root: put(root, {"1.jpg": JPEG, "metadata.csv": "file_name,id\n1.jpg,1\n"}),
    "coco": lambda root: put(root, {"images/1.jpg": JPEG, "annotations/instances.json": json.dumps(COCO)}),
    "megatron": lambda root: put(root, {"a.idx": INDEX, "a.bin": b"\1\0"}),
    "cifar": lambda root: foreign.cifar(root, 100, binary=True),
    "mnist": foreign.mnist,
    "export": exported,
}


@pytest.mark.parametrize("kind", SOURCES)
def test_one_private_file_or_folder_makes_the_dataset_private(kind):
    root = Path("in")
    SOURCES[kind](root)
    options = {"split": "all"} if kind in ("cifar", "mnist") else {}
    mr.write(root, "out", durable=False, **options)
    assert modes() == {0o644}
    for path in [root, *root.rglob("[!.]*")]:
        usual = path.stat().st_mode
        for mask in (0o700, 0o750):
            path.chmod(usual & mask)
            mr.write(root, "out", durable=False, **options)
            assert modes() == {0o644 & mask}, path
        path.chmod(usual)


def tfrecord(root):
    put(root, {"a": foreign.tfrecord(foreign.examples(range(3)))})


def image_net(root):
    put(root, {"cat/1.jpg": JPEG, "map": "cat 0\n"})


ID = {"id": type("FixedLenFeature", (), {"shape": [], "dtype": "int64", "default_value": None})()}
OTHER_WAYS = {
    "Cifar100ToMR": (SOURCES["cifar"], lambda: mr.Cifar100ToMR("in", "out").transform()),
    "MnistToMR": (foreign.mnist, lambda: mr.MnistToMR("in", "out").transform()),
    "ImageNetToMR": (image_net, lambda: mr.ImageNetToMR("in/map", "in", "out").transform()),
    "TFRecordToMR": (tfrecord, lambda: mr.TFRecordToMR("in/a", "out", ID).transform()),
    "MnistDataset": (foreign.mnist, lambda: ds.MnistDataset("in").take(1).save("out")),
    "ImageFolderDataset": (SOURCES["images"], lambda: ds.ImageFolderDataset("in").save("out")),
    "TFRecordDataset": (tfrecord, lambda: ds.TFRecordDataset("in/a", columns_list=["id"]).save("out")),
    "CSVDataset": (SOURCES["tables"], lambda: ds.CSVDataset(["in/year=1/a.csv", "in/year=2/a.csv"]).save("out")),
}


@pytest.mark.parametrize("name", OTHER_WAYS)
def test_so_it_does_with_mindspores_converters_and_save(name):
    make, convert = OTHER_WAYS[name]
    make(Path("in"))
    convert()
    assert modes() == {0o644}
    for path in filter(Path.is_file, Path("in").rglob("*")):
        path.chmod(0o600)
        convert()
        assert modes() == {0o600}, path
        path.chmod(0o644)


def test_every_split_of_a_private_folder_is_private(here):
    put(here / "in", {"train/cat/1.jpg": JPEG, "val/cat/2.jpg": JPEG}).chmod(0o744)
    mr.write("in", "out")
    assert os.path.exists("out.val") and modes() == {0o600}


def test_a_private_table_by_name_and_as_standard_input(here):
    table = put(here, {"a.csv": "id\n1\n"}) / "a.csv"
    table.chmod(0o600)
    mr.write(table, "out")
    assert modes() == {0o600}
    mr.CsvToMR(table, "out").transform()
    assert modes() == {0o600}
    with table.open() as stdin:
        subprocess.run([*foreign.COMMAND, "convert", "-", "out"], stdin=stdin, check=True, capture_output=True)
    assert modes() == {0o600}


def test_our_own_copy_of_a_pipe_makes_nothing_private():
    foreign.command("convert", "-", "out", stdin="id\n1\n")
    assert modes() == {0o644}
