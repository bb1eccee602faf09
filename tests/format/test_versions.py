"""A reader gives the rows that it opened or an error, whatever is done to its files."""

import os
import pickle
import shutil
import subprocess
import sys

import mindrecord as mr
import pytest
from support import numbered, write

ROWS = 2000


def as_mindspore_leaves_it(path):
    """Takes our additions out of a header."""
    with open(path, "r+b") as file:
        text = file.read(int.from_bytes(file.read(8), "little"))
        plain = text[: text.index(b',"mindrecord":')] + b"}"
        file.seek(0)
        file.write(len(plain).to_bytes(8, "little") + plain.ljust(len(text), b"\0"))
    # Older than the clock's step.
    os.utime(path, ns=(0, os.stat(path).st_mtime_ns - 10**9))


@pytest.fixture(params=["ours", "MindSpore's"])
def versions(request, tmp_path):
    """Two files that differ only in their values."""
    paths = []
    for folder, first in [("old", 10_000), ("new", 20_000)]:
        (tmp_path / folder).mkdir()
        paths.append(write(tmp_path / folder / "x", numbered(range(first, first + ROWS))))
        if request.param != "ours":
            as_mindspore_leaves_it(paths[-1])
    return paths


@pytest.mark.parametrize("is_warm", [False, True])
@pytest.mark.parametrize("copy", [shutil.copy, shutil.copy2])
def test_a_file_that_is_copied_over_is_an_error(versions, copy, is_warm):
    old, new = versions
    rows, scattered = mr.open(old), range(0, ROWS, 7)
    # After this many reads the file is mapped.
    for _ in range(3 if is_warm else 0):
        rows.__getitems__(scattered)
    assert rows[0]["id"] == 10_000
    copy(new, old)
    for read in (lambda: rows.__getitems__(scattered), lambda: rows[1500], lambda: list(rows)):
        with pytest.raises(RuntimeError, match="replaced or removed while in use"):
            read()


def test_a_reader_goes_on_beside_appends_and_repairs(versions):
    rows, expected = mr.open(versions[0]), numbered(range(10_000, 10_000 + ROWS))
    for _ in range(2):
        with mr.FileWriter.open_for_append(versions[0]) as writer:
            writer.write_raw_data(numbered(range(700), 3000))
            assert rows[:] == expected
        assert rows[:] == expected
    subprocess.run([sys.executable, "-m", "mindrecord", "repair", versions[0]], check=True)
    assert list(rows) == expected


def test_another_version_is_told_even_after_an_append(versions):
    old, new = versions
    rows = mr.open(old)
    with mr.FileWriter.open_for_append(new) as writer:
        writer.write_raw_data(numbered([1]))
    shutil.copy(new, old)
    with pytest.raises(RuntimeError, match="replaced or removed while in use"):
        rows[5]


def test_a_pickle_tells_versions_that_differ_only_in_their_values(versions):
    old, new = versions
    pickled = pickle.dumps(mr.open(old))
    assert len(pickle.loads(pickled)) == ROWS
    os.replace(new, old)
    with pytest.raises(RuntimeError, match="has changed"):
        len(pickle.loads(pickled))


def test_files_whose_classes_differ_are_not_read_together(tmp_path):
    for name, classes in [("a", ["cat", "dog"]), ("b", ["cat", "dog"]), ("c", ["dog", "fox"])]:
        mr.write({"label": [0, 1]}, tmp_path / name, classes={"label": classes})
    assert len(mr.open([tmp_path / "a", tmp_path / "b"])) == 4
    for opener in (mr.open, mr.FileReader, mr.dataset.MindDataset):
        for paths in ([tmp_path / "a", tmp_path / "c"], tmp_path):
            with pytest.raises(RuntimeError, match="stand for other classes"):
                opener(paths)
