import json
import os
import pickle

import mindrecord as mr
import numpy as np
import pytest
from support import ids, numbered, read, write


@pytest.fixture
def path(tmp_path):
    return write(tmp_path / "train", numbered(range(30), 3000), shards=3)


def move(folder, old, new):
    for file in list(folder.glob(f"{old}*")):
        file.rename(folder / new(file.name[len(old) :]))


def test_a_reader_makes_one_pass(path):
    reader = mr.FileReader(path, columns=["data", "label"])
    for row in reader.get_next():
        assert list(row) == ["label", "data"]
        break
    assert (reader.len(), len(list(reader.get_next())), list(reader.get_next())) == (30, 29, [])


def test_a_list_is_exactly_its_files(path, tmp_path):
    other = write(tmp_path / "other", numbered([77]), page_size=1 << 20)
    assert ids([tmp_path / "train2", other, other]) == [*range(20, 30), 77, 77]
    with pytest.raises(RuntimeError, match="its fields are"):
        read([other, write(tmp_path / "odd", [], {"id": {"type": "int32"}})])


def test_a_folder_a_pattern_and_the_written_name_open_the_set(path, tmp_path):
    (tmp_path / "README.txt").write_text("not data")
    for name in (
        tmp_path,
        f"{tmp_path}/",
        tmp_path / "train*",
        tmp_path / "train",
        tmp_path.parent / f"{tmp_path.name}*/tr*",
    ):
        assert ids(name) == list(range(30))
    assert ids(tmp_path / "train[12]") == list(range(10, 30))


@pytest.mark.parametrize("name", ["train0", "train*", "train[01]", "."])
def test_a_missing_shard_is_named(path, tmp_path, name):
    os.remove(tmp_path / "train1")
    with pytest.raises(RuntimeError, match="train1: this shard is missing"):
        read(tmp_path / name)


@pytest.mark.parametrize("pattern", ["数据 'v2' {}", "train{}.bak", "0-{}-0", "a[1]{}"])
def test_a_renamed_set_is_read_and_not_its_successor(path, tmp_path, pattern):
    move(tmp_path, "train", lambda rest: pattern.format(rest[0]) + rest[1:])
    write(tmp_path / "train", numbered(range(100, 103)), shards=3)
    assert ids(tmp_path / pattern.format(0)) == list(range(30))


def test_shards_of_different_commits_are_never_mixed(path, tmp_path):
    os.rename(tmp_path / "train1", tmp_path / "kept")
    write(tmp_path / "train", numbered(range(30), 3000), shards=3, overwrite=True)
    with pytest.raises(RuntimeError, match="cannot be told for certain"):
        read(tmp_path / "kept")
    os.replace(tmp_path / "kept", tmp_path / "train1")
    for name in (path, [path, tmp_path / "train1"]):
        with pytest.raises(RuntimeError, match="not written together"):
            read(name)


def test_reading_writes_nothing(path, tmp_path):
    before = tmp_path.stat().st_mtime_ns
    tmp_path.chmod(0o555)
    assert ids(path) == list(range(30))
    tmp_path.chmod(0o755)
    assert tmp_path.stat().st_mtime_ns == before


def test_a_reader_finishes_the_rows_that_it_opened(path, tmp_path):
    rows = mr.open(path)
    write(tmp_path / "train", numbered([5, 6]), shards=2, overwrite=True)
    assert [row["id"] for row in rows] == list(range(30))


@pytest.mark.parametrize(
    ("content", "hint"),
    [
        (b"", "no header"),
        (bytes(99), "never committed"),
        (b"id,label\n1,2\n", "not a MindRecord"),
        (b"SQLite format 3\0", "index"),
    ],
)
def test_another_kind_of_file_is_explained(tmp_path, content, hint):
    (tmp_path / "x").write_bytes(content)
    with pytest.raises(RuntimeError, match=hint):
        read(tmp_path / "x")


def test_open_gives_a_sequence(path):
    rows = mr.open(path, columns=["id"], where="label in (1, 2) and id >= 20")
    expected = [{"id": i} for i in range(20, 30) if i % 3]
    assert (list(rows), rows[-1], rows[1:6:2], len(rows)) == (expected, expected[-1], expected[1:6:2], 7)
    assert rows.__getitems__(np.array([3, 0, 3])) == [expected[3], expected[0], expected[3]]
    assert rows.schema == {"id": {"type": "int64"}}
    assert "7 rows of" in repr(rows)
    with pytest.raises(IndexError):
        rows[7]
    with pytest.raises(ValueError, match='no field "lable"'):
        mr.open(path, where="lable == 1")
    with pytest.raises(FileNotFoundError):
        mr.open(path + "x")


def test_rows_pickle_as_their_arguments(path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pickled = pickle.dumps(mr.open("train0", where="id > 27"))
    monkeypatch.chdir("/")
    assert len(pickled) < 500
    assert pickle.loads(pickled)[1]["id"] == 29
    write(tmp_path / "train", numbered(range(1, 31), 3000), shards=3, overwrite=True)
    with pytest.raises(RuntimeError, match="has changed"):
        pickle.loads(pickled)[1]


def test_a_pickled_pipeline_opens_only_the_version_that_it_had(path, tmp_path):
    pickled = pickle.dumps(mr.dataset.MindDataset(path, ["id"], shuffle=False).batch(2))
    assert next(pickle.loads(pickled).create_tuple_iterator(num_epochs=1, output_numpy=True))[0].tolist() == [0, 1]
    write(tmp_path / "train", numbered(range(1, 31), 3000), shards=3, overwrite=True)
    with pytest.raises(RuntimeError, match="has changed"):
        next(pickle.loads(pickled).create_tuple_iterator(num_epochs=1, output_numpy=True))


def test_mindpage_groups_and_pages(tmp_path):
    rows = [{**row, "label": [2, 10][row["id"] % 2]} for row in numbered(range(9))]
    page = mr.MindPage(write(tmp_path / "x", rows, shards=2, index=["label"]))
    with pytest.raises(RuntimeError):
        page.read_category_info()
    with pytest.raises(mr.MRMDefineCategoryError):
        page.category_field = "id"
    page.category_field = "label"
    categories = [{"count": 4, "id": 0, "name": "10"}, {"count": 5, "id": 1, "name": "2"}]
    assert json.loads(page.read_category_info()) == {"categories": categories, "key": "label_0"}
    assert page.read_at_page_by_id(1, 1, 3) == page.read_at_page_by_name("2", 1, 3) == [rows[6], rows[8]]
    for call in (lambda: page.read_at_page_by_id(2, 0, 1), lambda: page.read_at_page_by_name("10", 2, 2)):
        with pytest.raises(RuntimeError):
            call()
