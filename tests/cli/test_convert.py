"""`mindrecord convert` and `mindrecord export`."""

import csv
import gzip
import json
import os
import signal
import subprocess
import sys
import tarfile
import time

import foreign
import mindrecord as mr
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import support
from foreign import command, report
from systems import HAS_SYMLINKS, needs_unix

PIXELS = foreign.pictures(1, (16, 24, 3))[0]
JPEG = foreign.encoded(PIXELS)


def tree(root):
    return {path.relative_to(root).as_posix(): path.read_bytes() for path in root.rglob("*") if path.is_file()}


def test_an_image_folder_and_back(tmp_path):
    images = {
        "big dog/a.JPG": JPEG,
        "big dog/deep/er/png.jpg": foreign.encoded(PIXELS, "PNG"),
        "猫/cmyk.Jpeg": foreign.encoded(PIXELS, mode="CMYK"),
        "猫/grey.png": foreign.encoded(PIXELS, "PNG", "L"),
        "猫/no extension": JPEG,
        "猫/w.webp": foreign.encoded(PIXELS, "WEBP"),
    }
    clutter = [
        "猫/._w.webp",
        "猫/Thumbs.db",
        ".DS_Store",
        ".ipynb_checkpoints/a.jpg",
        "__MACOSX/猫/a.jpg",
        "README.txt",
    ]
    foreign.put(tmp_path / "in", {**images, **dict.fromkeys(clutter, b"clutter")})
    if HAS_SYMLINKS:
        (tmp_path / "in/猫/loop").symlink_to("..", target_is_directory=True)
    done = command("convert", "in", "out", "--shards", 2)
    assert "6 rows" in done.stdout
    assert "README.txt" in done.stderr
    rows = mr.open("out0")
    assert rows[:] == [{"file_name": name, "label": int("猫" in name), "data": data} for name, data in images.items()]
    assert rows.class_names() == ["big dog", "猫"]

    command("export", "out0", "back")
    exported = tree(tmp_path / "back")
    assert json.loads(exported.pop("metadata.jsonl").splitlines()[0])["label"] == 0
    assert json.loads(exported.pop(".mindrecord.json"))["version"] == 1
    assert exported == images
    assert "not an empty folder" in command("export", "out0", "back", "--overwrite", code=2).stderr


def test_a_broken_image_stops_the_run_or_is_listed(tmp_path):
    foreign.put(tmp_path / "in", {"a/1.jpg": JPEG, "a/cut.jpg": JPEG[:-40], "b/empty.png": b"", "b/2.jpg": JPEG})
    support.write("out", support.numbered([7]))
    before = tree(tmp_path)
    assert "cut.jpg" in command("convert", "in", "out", "--overwrite", code=1).stderr
    assert tree(tmp_path) == before
    assert "--overwrite" in command("convert", "in", "out", code=1).stderr
    outcome = report("convert", "in", "out", "--overwrite", "--skip-bad", "--shards", 2)
    assert (outcome["rows"], outcome["files"]) == (2, ["out0", "out1"])
    assert [reason.split(":")[0].replace(os.sep, "/") for reason in outcome["skipped"]] == [
        "in/a/cut.jpg",
        "in/b/empty.png",
    ]


def test_the_splits_of_an_image_folder_share_their_labels(tmp_path):
    foreign.put(tmp_path / "in", dict.fromkeys(["train/a/1.jpg", "train/b/1.jpg", "val/b/1.jpg"], JPEG))
    command("convert", "in", "val", "--split", "val")
    assert mr.open("val", ["label", "split"])[:] == [{"label": 1, "split": "val"}]
    command("convert", "in/val", "in/train", "both", "--split", "all")
    assert [row["label"] for row in mr.open("both")] == [1, 0, 1]


@pytest.mark.parametrize(("classes", "binary", "packed"), [(10, False, True), (10, True, False), (100, True, True)])
def test_cifar_as_downloaded_or_unpacked(tmp_path, classes, binary, packed):
    files = foreign.cifar(tmp_path / "in", classes, binary)
    foreign.put(tmp_path / "in", {"batches.meta.txt": "plane\ncar\n\n", "fine_label_names.txt": "plane\ncar\n"})
    with tarfile.open("cifar.tar.gz", "w:gz") as archive:
        for name in sorted(os.listdir("in"), reverse=True):
            archive.add(f"in/{name}")
    command("convert", "cifar.tar.gz" if packed else "in", "out", "--split", "all")
    rows, label = mr.open("out"), "label" if classes == 10 else "fine_label"
    assert np.array_equal([row["image"] for row in rows], np.concatenate([images for images, _ in files.values()]))
    assert [row[label] for row in rows] == [value for _, labels in files.values() for value in labels[label]]
    assert [row["split"] for row in rows][-4:] == ["train", "test", "test", "test"]
    assert rows.class_names(label) == ["plane", "car"]


def test_mnist_and_its_images_as_files(tmp_path):
    images, labels = foreign.mnist(tmp_path / "in")["t10k"]
    command("convert", "in", "out", "--split", "test")
    assert np.array_equal([row["image"] for row in mr.open("out")], images)
    command("export", "out", "files/")
    assert np.array_equal(
        foreign.decoded((tmp_path / f"files/{labels[1]}/00000001.png").read_bytes()), images[1, ..., 0]
    )
    both = report("convert", *sorted((tmp_path / "in").iterdir()), "both")
    assert [(one["split"], one["files"]) for one in (both, *both["others"])] == [
        ("train", ["both"]),
        ("test", ["both.test"]),
    ]
    assert both["rows"] + both["others"][0]["rows"] == 8


def test_tfrecord_shards_agree_on_their_types(tmp_path):
    first, second = foreign.tfrecord(foreign.examples([1])), foreign.tfrecord(foreign.examples([0, 2]))
    foreign.put(tmp_path / "in", {"part-0": first, "part-1": gzip.compress(second)})
    command("convert", "in", "out")
    expected = {"box/x": np.float32([0.5, 2.25]), "id": 2, "ids": np.int64([-1, 300]), "name": "图2", "raw": b"\xff\0"}
    assert support.exact(mr.open("out")[2]) == support.exact(expected)
    foreign.put(tmp_path / "in", {"part-1": second.replace("图2".encode(), "图3".encode())})
    assert "part-1, record 1" in command("convert", "in", "other", code=1).stderr


def test_tables_of_every_kind_merge(tmp_path):
    frame = pd.DataFrame({"id": [1, 2], "name": ["007", "李"], "x": [0.1, 1e300]})
    frame.to_csv("t.csv", index=False, sep=";", decimal=",", encoding="utf-16")
    frame.to_json("t.jsonl.gz", orient="records", lines=True)
    frame.to_feather("t.feather")
    codecs = ["snappy", "zstd", "gzip", "brotli", "lz4"]
    for codec in codecs:
        frame.to_parquet(codec, compression=codec)
    command("convert", "t.csv", "t.jsonl.gz", "t.feather", *codecs, "-", "out", stdin=frame.to_csv(index=False))
    assert mr.open("out")[:] == frame.to_dict("records") * 9
    assert "another format" in command("convert", "zstd", "t.csv", "--overwrite", code=2).stderr
    pq.write_table(pa.table({"id": [3]}), "narrow.parquet")
    assert "--columns" in command("convert", "zstd", "narrow.parquet", "other", code=1).stderr
    (tmp_path / "narrow.parquet").write_bytes((tmp_path / "zstd").read_bytes()[:-9])
    assert "narrow.parquet" in command("convert", "narrow.parquet", "other", code=1).stderr


@pytest.mark.parametrize("options", [{}, {"use_dictionary": False, "data_page_version": "2.0"}])
def test_parquet_with_large_pages(options):
    blobs = [b"same"] * 1500 + [None if i % 100 == 0 else i.to_bytes(4, "big") * 1500 for i in range(5500)]
    table = pa.table({"id": range(7000), "image": [{"bytes": blob} for blob in blobs]})
    pq.write_table(table, "t.parquet", row_group_size=6000, **options)
    command("convert", "t.parquet", "out")
    assert mr.open("out")[:] == [{"id": i, "image.bytes": blob or b""} for i, blob in enumerate(blobs)]


def test_flags_reach_the_reader():
    flags = ["--type", "zip=string", "--null", "NA", "--fill", "-1", "--index", "n", "--classes", "n=a,b", "--compact"]
    outcome = report("convert", "-", "out", "--columns", "zip,n", *flags, stdin="zip,n,x\n123,1,5\n456,NA,6\n")
    assert mr.open("out")[:] == [{"n": 1, "zip": "123"}, {"n": -1, "zip": "456"}]
    assert [(field["indexed"], field["classes"]) for field in outcome["fields"]] == [(True, ["a", "b"]), (False, [])]
    assert os.path.getsize("out") < 100_000
    command("convert", "--where", "n == 1", "-", "--no-sync", "other", "--columns", "m", stdin="n,m\n1,2\n3,4\n")
    assert mr.open("other")[:] == [{"m": 2}]
    assert "DEST" in command("convert", "other", "--overwrite", code=2).stderr


def test_datasets_merge_reshard_and_subset_in_order():
    support.write("a", support.numbered(range(9), 40_000), shards=3, page_size=1 << 16, index=["label"])
    support.write("b", support.numbered(range(9, 12)), index=["label"])
    outcome = report("convert", "a1", "b", "out", "--where", "label != 1", "--columns", "id,label", "--shards", 4)
    assert mr.open("out0")[:] == [{"id": i, "label": i % 3} for i in range(12) if i % 3 != 1]
    assert [field["name"] for field in outcome["fields"] if field["indexed"]] == ["label"]
    assert len(report("convert", "a0", "a0.db", "a1", "a1.db", "some", "--shard-size", "100KB")["files"]) == 3
    assert support.ids("some0") == list(range(6))
    command("convert", "a0", "a", "--overwrite")
    assert (support.ids("a"), os.path.exists("a0")) == (list(range(9)), False)


def test_exported_names_stay_in_their_folder(tmp_path):
    names = [
        "../up",
        str(tmp_path / "absolute"),
        "..\\..\\back",
        "a",
        "a",
        "a/b",
        "",
        "metadata.jsonl",
        "长" * 300,
        "x\0y",
    ]
    mr.write([{"file_name": name, "data": bytes([i])} for i, name in enumerate(names)], "data")
    command("export", "data", "out")
    assert sorted(os.listdir()) == ["data", "data.db", "out"]
    files = tree(tmp_path / "out")
    metadata = [json.loads(line) for line in files.pop("metadata.jsonl").splitlines()]
    assert [(row["file_name"], files[row["data"]]) for row in metadata] == [
        (n, bytes([i])) for i, n in enumerate(names)
    ]


def test_exported_cells_are_no_formulas(tmp_path):
    cells = ["=1+1", "+1", "-A1", "@SUM(A1)", " =1", "\t1", "\ufeff=1", "-5", "a;=1"]
    mr.write({"=name": cells, "n": [-1] * len(cells)}, "data")
    command("export", "data", "out.csv")
    with open("out.csv", newline="", encoding="utf-8") as file:
        expected = [["'=name", "n"], *(["'" + cell, "-1"] for cell in cells[:7]), ["-5", "-1"], ["a;=1", "-1"]]
        assert list(csv.reader(file)) == expected
    assert "--overwrite" in command("export", "data", "out.csv", code=1).stderr
    assert "itself" in command("export", "data", "data.db", "--format", "csv", "--overwrite", code=2).stderr
    command("export", "data", "out.csv", "--raw", "--overwrite")
    assert pd.read_csv("out.csv")["=name"].tolist() == cells
    command("export", "data", "out.parquet", "--columns", "=name")
    assert pq.read_table("out.parquet").to_pydict() == {"=name": cells}


def test_a_key_encrypts_and_decrypts(tmp_path):
    key = {"MINDRECORD_KEY": "0123456789abcdef"}
    foreign.put(tmp_path, {"key": key["MINDRECORD_KEY"] + "\r\n"})
    if sys.platform == "linux":
        command("convert", "-", "secret", "--compact", env=key, stdin="text\nneedle\n")
    else:
        # Only Linux can keep the copy of a pipe in memory.
        assert "unencrypted" in command("convert", "-", "secret", env=key, stdin="text\nneedle\n", code=2).stderr
        foreign.put(tmp_path, {"in.csv": "text\nneedle\n"})
        command("convert", "in.csv", "secret", "--compact", env=key)
    assert b"needle" not in (tmp_path / "secret").read_bytes()
    assert "encrypted" in command("cat", "secret", code=1).stderr
    command("convert", "secret", "plain", "--key-file", "key", "--plain-output")
    assert mr.open("plain")[:] == [{"text": "needle"}]


@needs_unix
def test_ctrl_c_leaves_nothing(tmp_path):
    os.mkfifo("pipe")
    with subprocess.Popen([*foreign.COMMAND, "convert", "pipe", "out"], stderr=subprocess.PIPE) as process:
        # Opening waits for the reader, and so for its signal handlers.
        with open("pipe", "w") as pipe:
            pipe.write("n\n" + "1\n" * 5_000_000)
        process.send_signal(signal.SIGINT)
        start = time.monotonic()
        assert process.communicate(timeout=30)[1] == b"error: interrupted\n"
    assert (process.returncode, os.listdir()) == (130, ["pipe"])
    assert time.monotonic() - start < 5
