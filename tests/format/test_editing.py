"""Edits from Python: what they take, what they refuse, and what they leave in the files."""

import os
import pickle
import shutil
from pathlib import Path

import mindrecord as mr
import numpy as np
import pandas as pd
import pytest
from support import exact, read, write
from systems import IS_WINDOWS, needs_symlinks

CLASSES = ["cat", "dog", "fox"]
FIXTURES = Path(__file__).parents[1] / "fixtures"


def photos(path, count=30, **options):
    columns = {
        "file_name": [f"{i:03}.jpg" for i in range(count)],
        "label": [i % 3 for i in range(count)],
        "email": [f"user{i}@example.com" for i in range(count)],
        "image": [b"<photo %d>" % i * 4000 for i in range(count)],
    }
    mr.write(columns, path, classes={"label": CLASSES}, **options)
    return path


@pytest.fixture
def path(tmp_path):
    return photos(tmp_path / "x", shards=3, compact=True)


def column(path, name):
    return [row[name] for row in mr.open(path, [name])]


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


def holds(folder, text):
    return any(text in data for data in contents(folder).values())


def edited(path, method, *arguments, **keywords):
    with mr.edit(path) as edit:
        getattr(edit, method)(*arguments, **keywords)
    return edit.report


FRAME = pd.DataFrame({"file_name": ["004.jpg", "000.jpg"], "label": ["fox", "dog"]})


@pytest.mark.parametrize(
    ("data", "how"),
    [
        (FRAME, {"on": "file_name"}),
        (FRAME.set_index("file_name"), {"on": "file_name"}),
        (FRAME.set_index("file_name")["label"], {"on": ["file_name"]}),
        (FRAME.astype({"label": "category"}), {"on": "file_name"}),
        (FRAME.assign(comment="x"), {"on": "file_name", "columns": ["label"]}),
        (FRAME.to_dict("records"), {"on": "file_name"}),
        ({"label": {"004.jpg": "fox", "000.jpg": "dog"}}, {"on": "file_name"}),
        ({"file_name": ["004.jpg", "000.jpg"], "label": np.array([2.0, 1.0])}, {"on": "file_name"}),
        ({"row": [4, 0], "label": [2, 1]}, {"on": "row"}),
        ({"label": np.array([2, 1], np.uint8)}, {"rows": [4, 0]}),
        ({"label": ["dog", "fox"]}, {"rows": np.isin(np.arange(30), [0, 4])}),
        ({"label": [0, 1]}, {"rows": [4, 0], "classes": {"label": ["fox", "dog"]}}),
        ({"label": np.array([1, 1, 2, 0, 2, 2] + [0, 1, 2] * 8)}, {}),
    ],
)
def test_labels_are_corrected_from_any_data_and_restored(path, data, how):
    before = read(path)
    report = edited(path, "set", data, **how)
    assert (report.changed_values, report.can_be_undone, report.rewritten) == ({"label": 2}, True, [])
    assert read(path) == [{**row, "label": {0: 1, 4: 2}.get(i, row["label"])} for i, row in enumerate(before)]
    assert edited(path, "undo").changed_rows == 2
    assert read(path) == before


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("data", "how", "message"),
    [
        ({"file_name": ["000.jpg", "x.jpg"], "label": [1, 1]}, {"on": "file_name"}, 'row 1: no row .* = "x.jpg"'),
        ({"label": [1], "email": ["a"]}, {"on": "label"}, "several rows have label = 1"),
        ({"file_name": ["000.jpg"] * 2, "label": [1, 2]}, {"on": "file_name"}, "list each row once"),
        ({"label": [1, 2]}, {"rows": [3, 3]}, "list each row once"),
        ({"label": ["Dog"]}, {"rows": [0]}, 'no class "Dog"'),
        ({"label": [3]}, {"rows": [0]}, "no class has the number 3"),
        ({"label": [1.5]}, {"rows": [0]}, "no class has the number 1.5"),
        ({"label": [1, None]}, {"rows": [0, 1]}, "missing"),
        ({"email": ["a", None]}, {"rows": [0, 1]}, "missing"),
        ({"image": ["new/a.jpg"]}, {"rows": [0]}, "holds bytes"),
        ({"Label ": [1] * 30}, {}, 'has a column "label"'),
        ({"label": [1]}, {"rows": [30]}, "no row 30"),
        ({"label": [1]}, {"rows": [0, 1]}, "values for 1 rows, but 2"),
        ({"label": [1]}, {}, "1 rows and the dataset 30"),
        ({"label": [1]}, {"on": "name"}, 'no field "name"'),
        ({"label": [1]}, {"on": "file_name"}, 'no column "file_name"'),
        ({"label": [1]}, {"on": "image"}, "only numbers and strings"),
        ({"score": [0.5]}, {"rows": [0]}, "29 of the 30 rows get no value"),
        (pd.DataFrame({"label": [0] * 30}).iloc[::-1], {}, "index is not"),
        (pd.DataFrame({"file_name": ["a"] * 30, "label": [0] * 30}), {}, "would be replaced too"),
    ],
)
def test_what_is_wrong_changes_nothing(tmp_path, data, how, message):
    path = photos(tmp_path / "x", compact=True)
    before = contents(tmp_path)
    with pytest.raises(ValueError, match=message), mr.edit(path) as edit:
        edit.delete(rows=[])
        edit.set(data, **how)
    assert contents(tmp_path) == before


def test_a_refused_call_leaves_the_others_and_all_make_one_commit(path):
    with mr.edit(path) as edit:
        edit["分数"] = np.linspace(0, 1, 30, dtype=np.float32)
        with pytest.raises(ValueError, match="no class"):
            edit.set({"label": ["dog", "cow"], "note": ["a", "b"]}, rows=[0, 1])
        edit.set({"label": "fox"}, where="label == 'dog'")
        edit.set({"label": ["cat"]}, rows=[1])
        assert "分数" not in mr.open(path).schema
    assert column(path, "label") == [0, 0, 2] + [0, 2, 2] * 9
    assert mr.open(path).schema["分数"] == {"type": "float32"} and "note" not in mr.open(path).schema
    assert edited(path, "undo").dropped_columns == ["分数"]
    with pytest.raises(ValueError, match="no edit to undo"):
        edited(path, "undo")


def test_a_dry_run_and_values_that_rows_have_already_write_nothing(tmp_path):
    mr.write({"x": np.array([0.1, np.nan], np.float32)}, tmp_path / "x", compact=True)
    before = contents(tmp_path)
    with mr.edit(tmp_path / "x", dry_run=True) as edit:
        edit.delete(rows=[0])
    assert (edit.report.deleted_rows, edit.report.rows) == (1, 1)
    assert edited(tmp_path / "x", "set", {"x": [0.1, np.nan]}).changed_rows == 0
    assert contents(tmp_path) == before


def test_removals_leave_no_byte_and_copy_only_their_shards(path):
    folder = path.parent
    edited(path, "set", {"email": {"003.jpg": "later@example.com", "025.jpg": "other"}}, "file_name")
    inodes = [os.stat(f"{path}{shard}").st_ino for shard in range(3)]
    assert holds(folder, b"user3@")
    report = edited(path, "delete", ["003.jpg"], "file_name")
    assert (report.rewritten, report.holds_earlier_values) == ([f"{path}0"], True)
    assert [os.stat(f"{path}{shard}").st_ino == inode for shard, inode in enumerate(inodes)] == [False, True, True]
    everything = b"".join(contents(folder).values())
    assert not any(text in everything for text in (b"user3@", b"later@", b"003.jpg", b"<photo 3>"))
    with pytest.raises(ValueError, match="for good"):
        edited(path, "undo")
    assert b"user25@" in everything
    assert edited(path, "purge").rewritten == [f"{path}2"]
    assert not holds(folder, b"user25@")
    edited(path, "drop", "email")
    assert not holds(folder, b"example.com")
    assert column(path, "image") == [b"<photo %d>" % i * 4000 for i in range(30) if i != 3]


def test_keys_to_delete_match_one_row_each_unless_all_are_meant(path):
    with pytest.raises(ValueError, match="several rows"):
        edited(path, "delete", {"label": ["dog"]})
    with pytest.raises(ValueError, match="no row"):
        edited(path, "delete", ["nobody"], "email")
    with pytest.raises(TypeError, match="row numbers"):
        edited(path, "delete", [1, 2])
    with pytest.raises(ValueError, match="both set and used"), mr.edit(path) as edit:
        edit.delete("label == 'cat'")
        edit.set({"label": [1]}, rows=[0])
    assert edited(path, "delete", {"label": ["dog"]}, all_matches=True).deleted_rows == 10
    assert edited(path, "delete", "label in ('cat', 'fox')").rows == len(mr.open(path)) == 0


def test_arrays_and_bytes_are_replaced_added_and_dropped(path):
    vectors = np.arange(120, dtype=np.float32).reshape(30, 4)
    with mr.edit(path) as edit:
        edit["vector"] = vectors
        edit["ids"] = [list(range(i)) for i in range(30)]
        edit.set({"image": [b"small"]}, rows=[7])
    assert not edit.report.can_be_undone and not holds(path.parent, b"<photo 7>")
    with mr.edit(path) as edit:
        edit.set({"vector": [[1, 2, 3, 4]]}, rows=[29])
        edit.drop("image")
    vectors[29] = [1, 2, 3, 4]
    assert exact(column(path, "vector")) == exact(list(vectors))
    assert [len(ids) for ids in column(path, "ids")] == list(range(30))


def test_an_undo_keeps_appended_rows_and_their_values(path):
    edited(path, "set", {"label": ["fox"]}, rows=[0])
    new = {"file_name": "new.jpg", "label": 1, "email": "", "image": b"new"}
    with mr.FileWriter.open_for_append(path) as writer:
        writer.write_raw_data([new])
    edited(path, "undo")
    assert column(path, "label")[0] == 0 and new in read(path)
    edited(path, "set", {"score": range(31)})
    with mr.FileWriter.open_for_append(path) as writer:
        writer.write_raw_data([{**new, "score": 99}])
    with pytest.raises(ValueError, match="appended since"):
        edited(path, "undo")


def test_readers_keep_their_version_and_a_pickle_refuses_another(path):
    rows, before = mr.open(path), read(path)
    pickled = pickle.dumps(rows)
    edited(path, "set", {"label": ["dog"]}, rows=[0])
    with pytest.raises(RuntimeError, match="has changed"):
        len(pickle.loads(pickled))
    edited(path, "drop", "image")
    assert list(rows) == before


@needs_symlinks
def test_links_are_treated_as_in_an_append(tmp_path):
    path = photos(tmp_path / "x")
    for folder, link in [("soft", os.symlink), ("hard", os.link)]:
        (tmp_path / folder).mkdir()
        for name in ("x", "x.db"):
            link(tmp_path / name, tmp_path / folder / name)
    with pytest.warns(UserWarning, match="the other name keeps the old contents"):
        edited(tmp_path / "hard/x", "set", {"label": ["fox"]}, rows=[0])
    edited(tmp_path / "soft/x", "set", {"label": ["dog"]}, rows=[0])
    assert [column(one, "label")[0] for one in (path, tmp_path / "hard/x")] == [1, 2]
    assert (tmp_path / "soft/x").is_symlink()
    edited(tmp_path / "hard/x", "undo")
    assert column(tmp_path / "hard/x", "label")[0] == 0


def test_an_edit_leaves_a_hard_link_as_it_was(tmp_path):
    path = photos(tmp_path / "x")
    before = (tmp_path / "x").read_bytes()
    os.link(path, tmp_path / "copy")
    with pytest.warns(UserWarning, match="the other name keeps the old contents"):
        edited(path, "set", {"label": ["fox"]}, rows=[0])
    assert (column(path, "label")[0], (tmp_path / "copy").read_bytes()) == (2, before)


def test_an_encrypted_dataset_stays_encrypted_and_private(tmp_path):
    mr.set_enc_key("sixteen byte key")
    path = write(tmp_path / "x", [{"email": f"user{i}"} for i in range(9)], {"email": {"type": "string"}})
    for name in ("x", "x.db"):
        os.chmod(tmp_path / name, 0o600)
    before = read(path)
    assert edited(path, "set", {"email": ["secret"]}, rows=[1]).rewritten == [str(path)]
    assert not holds(tmp_path, b"secret") and not holds(tmp_path, b"user1")
    edited(path, "undo")
    assert read(path) == before
    assert IS_WINDOWS or [file.stat().st_mode & 0o777 for file in tmp_path.iterdir()] == [0o600] * 2


def test_a_bucket_a_folder_and_a_second_writer_are_refused(path):
    with pytest.raises(ValueError, match="editing cannot be made safe in a bucket"):
        mr.edit("s3://bucket/x")
    with pytest.raises(ValueError, match="is a folder"):
        mr.edit(path.parent)
    with pytest.raises(FileNotFoundError):
        mr.edit(path.with_name("y"))
    with mr.edit(path), pytest.raises(RuntimeError, match="another writer"):
        mr.FileWriter.open_for_append(path)


def test_an_edit_that_is_never_committed_warns(path):
    with pytest.warns(UserWarning, match="never committed"):
        mr.edit(path).drop("email")
    assert "email" in mr.open(path).schema


@pytest.mark.parametrize("folder", sorted(FIXTURES.glob("*/appended")) + sorted(FIXTURES.glob("*/sharded")), ids=str)
def test_every_releases_datasets_can_be_edited(tmp_path, folder):
    path = min(Path(shutil.copytree(folder, tmp_path / "copy")).iterdir())
    before = exact(read(path))
    edited(path, "set", {"extra": range(len(before))})
    assert column(path, "extra") == list(range(len(before)))
    edited(path, "undo")
    edited(path, "delete", rows=[1])
    assert exact(read(path)) == before[:1] + before[2:]
