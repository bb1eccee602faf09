"""Where operating systems differ most: the names of files, and changing files that are open."""

import json
import os
import threading

import mindrecord as mr
import mindrecord.dataset as ds
import pytest
from foreign import command
from support import ids, numbered, run, write
from systems import needs_windows


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", os.path.dirname(mr.__path__[0]))
    monkeypatch.chdir(tmp_path)


def append(path, numbers):
    with mr.FileWriter.open_for_append(path) as writer:
        writer.write_raw_data(numbered(numbers))


def relabel(path):
    with mr.edit(path) as edit:
        edit.set({"label": [7]}, rows=[0])


def delete_first(path):
    with mr.edit(path) as edit:
        edit.delete(rows=[0])


def test_every_job_takes_chinese_paths(tmp_path):
    folder = tmp_path / "训练 数据（一）"
    folder.mkdir()
    first = write(folder / "图片.mindrecord", numbered(range(4)), shards=2)
    append(first, [4])
    relabel(first)
    assert sorted(int(row[0]) for row in ds.MindDataset(folder / "图*", ["id"])) == list(range(5))
    assert "图片.mindrecord1" in command("info", first).stdout
    command("mv", first, folder / "照片")
    command("verify", folder / "照片0")
    command("export", folder / "照片", folder / "表.jsonl", "--columns", "id,label")
    command("convert", folder / "表.jsonl", "新")
    assert mr.open("新")[0] == {"id": 0, "label": 7}
    assert sorted(os.listdir(folder)) == ["照片0", "照片0.db", "照片1", "照片1.db", "表.jsonl"]


def test_a_path_may_be_longer_than_260_characters(tmp_path):
    folder = os.path.join(tmp_path, *["long" * 20] * 4)
    os.makedirs("\\\\?\\" + folder if os.name == "nt" else folder)
    path = os.path.join(folder, "x")
    command("convert", write("short", numbered([1, 2])), path)
    assert ids(path) == [1, 2]
    command("verify", path)


@needs_windows
@pytest.mark.parametrize("name", ["aux.mindrecord", "NUL", "com1", "data."])
def test_a_name_that_windows_would_not_keep_is_refused(name):
    with pytest.raises((RuntimeError, ValueError), match="Windows does not allow"):
        write(name, numbered([1]))
    assert os.listdir() == []


def test_files_are_exported_whatever_the_rows_call_them(tmp_path):
    names = ["aux.jpg", "NUL", "Jr./a.jpg", "b.jpg", "B.JPG", "c/d.jpg", "c"]
    mr.write({"file_name": names, "data": [name.encode() for name in names]}, "x")
    os.mkdir("empty")
    for folder in ("empty", "new" + os.sep):
        command("export", "x", folder)
        listed = [json.loads(line)["data"] for line in (tmp_path / folder / "metadata.jsonl").read_text().splitlines()]
        assert [(tmp_path / folder / file).read_text() for file in listed] == names


@needs_windows
def test_the_converter_expands_the_patterns_that_the_shell_leaves(tmp_path):
    for number, name in enumerate(["表[1].csv", "表[2].CSV", "other.csv"]):
        (tmp_path / name).write_text(f"id\n{number}\n")
    command("convert", "表[*.csv", "x")
    assert ids("x") == [0, 1]


def test_a_name_that_is_taken_or_a_missing_folder_is_explained():
    write("x", numbered([1]))
    with pytest.raises(RuntimeError, match=r"exists already.*overwrite=True"):
        write("x", numbered([2]))
    with pytest.raises(RuntimeError, match="its folder does not exist"):
        write("missing/x", numbered([2]))


def test_a_killed_writer_does_not_block_another_spelling_of_its_name():
    write("data", numbered([1]))
    run("import os, mindrecord; writer = mindrecord.FileWriter.open_for_append('data'); os._exit(0)")
    assert ids(write("DATA", numbered([2]), overwrite=True)) == [2]


CHANGES = {
    "overwrite": (lambda: write("x", numbered([8, 9]), shards=2, overwrite=True), "x", [8, 9]),
    "reshard": (lambda: write("x", numbered([9]), overwrite=True), "x", [9]),
    "append": (lambda: append("x", [9]), "x", [0, 1, 2, 3, 9]),
    "edit": (lambda: relabel("x"), "x", [0, 1, 2, 3]),
    "delete": (lambda: delete_first("x"), "x", [1, 2, 3]),
    "repair": (lambda: command("repair", "x"), "x", [0, 1, 2, 3]),
    "mv": (lambda: command("mv", "x", "y"), "y", [0, 1, 2, 3]),
}


@pytest.mark.parametrize("name", CHANGES)
def test_a_dataset_can_change_while_it_is_open(name):
    change, path, expected = CHANGES[name]
    rows = mr.open(write("x", numbered(range(4)), shards=2))
    change()
    assert sorted(ids(path)) == expected
    command("verify", path)
    assert rows[:] == numbered(range(4))
    del rows
    assert [file for file in os.listdir() if not file.startswith(path)] == []


def test_a_commit_outwaits_a_program_that_holds_a_file_for_a_moment():
    write("x", numbered([1]))
    with open("x", "rb") as file:
        threading.Timer(0.3, file.close).start()
        write("x", numbered([2]), overwrite=True)
    assert (ids("x"), sorted(os.listdir())) == ([2], ["x", "x.db"])


@needs_windows
@pytest.mark.parametrize("held", ["x", "x.db"])
def test_a_program_that_keeps_a_file_open_only_delays_a_commit(held):
    write("x", numbered([1]))
    with open(held, "rb"):
        with pytest.raises(RuntimeError, match=r"the new rows are committed.*mindrecord repair"):
            write("x", numbered([2]), overwrite=True)
        assert ids("x") == [2]
    command("repair", "x")
    assert (ids("x"), sorted(os.listdir())) == ([2], ["x", "x.db"])
