"""The commands that change a dataset, divide it, join it and compare it."""

import json
import os
from pathlib import Path

import mindrecord as mr
import pandas as pd
import pytest
from foreign import command, report


@pytest.fixture(autouse=True)
def data(in_empty_folder):
    columns = {
        "name": [f"{i:03}" for i in range(10)],
        "label": [0, 1] * 5,
        "size": list(range(10)),
        "image": [b"x"] * 10,
    }
    mr.write(columns, "data", shards=2, classes={"label": ["cat", "狗"]}, types={"size": "uint8"})


def column(name, path="data"):
    return [row[name] for row in mr.open(path)]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("fixes.csv", "name,label\n000,狗\n007,cat\n".encode()),
        ("fixes.csv", "\ufeffname;label\r\n000;狗\r\n007;0\r\n".encode()),
        ("fixes.txt", "name\tlabel\n000\t狗\n007\tcat\n".encode("utf-16")),
        ("fixes.csv", "name,label\n000, 狗 \n007, cat\n".encode()),
        ("train_fixes.csv", b"label,name\n1.0,000\n0.0,007\n"),
        ("fixes.jsonl", b'{"name": "000", "label": 1}\n{"label": 0, "name": "007"}\n'),
        ("fixes.parquet", pd.DataFrame({"name": ["000", "007"], "label": ["狗", "cat"]}).to_parquet()),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_table_of_any_format_corrects_labels(name, content):
    Path(name).write_bytes(content)
    told = command("edit", "data", "--set", name, "--on", "name", "--dry-run").stdout
    assert 'row 7  "007"  label: 狗 -> cat' in told and "nothing was written" in told
    assert column("label") == [0, 1] * 5
    assert "Earlier values stay" in command("edit", "data", "--set", name, "--on", "name").stdout
    assert column("label") == [1, 1, 0, 1, 0, 1, 0, 0, 0, 1]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("name,label\n000,cat\n7,cat\n", 'line 3: no row of data has name = "7"'),
        ("name,label\n000,cow\n", 'line 2, column "label": "label" has no class "cow"'),
        ("name,size\n000,256\n", 'line 2, column "size"'),
        ("name,size\n000,1\n001,\n", 'line 3, column "size": a value is missing'),
        ("name,image\n000,new.jpg\n", "holds bytes"),
        ("name,score\n000,0.5\n", "9 of the 10 rows get no value"),
    ],
)
def test_a_wrong_table_is_explained_and_changes_nothing(content, message):
    Path("fixes.csv").write_text(content)
    assert message in command("edit", "data", "--set", "fixes.csv", "--on", "name", code=1).stderr
    assert report("info", "data")["edits"] == [] and len(os.listdir()) == 5


def test_classes_that_are_named_by_numbers_are_never_guessed():
    mr.write({"id": [0, 1], "label": [0, 0]}, "years", classes={"label": ["2019", "2020"]})
    mr.write({"id": [0, 1], "label": [0, 0]}, "stars", classes={"label": ["1", "2", "3"]})
    Path("years.csv").write_text("id,label\n1,2020\n")
    Path("stars.csv").write_text("id,label\n1,2\n")
    command("edit", "years", "--set", "years.csv", "--on", "id")
    assert "--type label=string" in command("edit", "stars", "--set", "stars.csv", "--on", "id", code=1).stderr
    command("edit", "stars", "--set", "stars.csv", "--on", "id", "--type", "label=string")
    assert column("label", "years") == column("label", "stars") == [0, 1]


def test_info_lists_the_edits_and_undo_takes_them_back_in_turn():
    Path("scores.csv").write_text("row,score\n" + "".join(f"{i},{i / 2}\n" for i in range(10)))
    Path("sizes.csv").write_text("row,size\n3,30\n")
    assert report("edit", "data", "--delete", "label == '狗' and size > 8", "--drop", "image")["deleted_rows"] == 1
    assert "no row's number" in command("edit", "data", "--set", "scores.csv", "--on", "row", code=1).stderr
    Path("scores.csv").write_text("row,score\n" + "".join(f"{i},{i / 2}\n" for i in range(9)))
    for table in ("scores.csv", "sizes.csv"):
        command("edit", "data", "--set", table, "--on", "row")
    lines = [line.split("Z  ")[1].split() for line in command("info", "data").stdout.splitlines() if "Z  " in line]
    assert [" ".join(words) for words in lines] == [
        "deleted 1 row; dropped image final",
        "added score can be undone",
        "changed size in 1 row can be undone",
    ]
    assert "Undid edit 3" in command("edit", "data", "--undo").stdout
    assert report("edit", "data", "--undo")["dropped_columns"] == ["score"]
    assert "for good" in command("edit", "data", "--undo", code=2).stderr
    assert report("info", "data")["holds_earlier_values"]
    assert not report("edit", "data", "--purge")["holds_earlier_values"]
    assert column("size") == list(range(9)) and report("verify", "data")["clean"]


def test_edits_survive_mv_and_repair():
    Path("sizes.csv").write_text("name,size\n003,30\n")
    command("edit", "data", "--set", "sizes.csv", "--on", "name")
    command("mv", "data", "moved")
    command("repair", "moved", "--sort-index")
    command("edit", "moved", "--undo")
    assert column("size", "moved") == list(range(10))


def test_a_list_of_row_numbers_is_only_for_its_version():
    version = "v" + mr.open("data")._reader.fingerprint()
    Path("bad.csv").write_text(f"row,version,why\n2,{version},copy\n5,v0123456789abcdef,of another dataset\n")
    assert "row 2  deleted" in command("edit", "data", "--delete", "bad.csv", "--dry-run").stdout
    command("edit", "data", "--delete", "bad.csv")
    assert "earlier versions" in command("edit", "data", "--delete", "bad.csv", code=1).stderr
    Path("names.csv").write_text("name\n000\n009\n")
    command("edit", "data", "--delete", "names.csv")
    Path("names.txt").write_text("001\n008\n")
    command("edit", "data", "--delete", "names.txt", "--on", "name", "--no-header")
    assert column("size") == [3, 4, 5, 6, 7]
    assert "no such table" in command("edit", "data", "--delete", "nams.csv", code=2).stderr
    assert "bucket" in command("edit", "s3://bucket/data", "--undo", code=2).stderr


def test_split_merge_and_diff_go_full_circle():
    parts = report("split", "data", "train=80%", "val=0.2", "--stratify", "label")["parts"]
    assert [part["rows"] for part in parts] == [8, 2]
    command("merge", "val", "train", "both")
    assert "No difference in 10 rows" in command("diff", "data", "both", "--on", "name").stdout
    with mr.edit("both") as edit:
        edit.set({"name": ["004"], "label": ["狗"], "image": [b"y"]}, on="name")
        edit.delete("name == '005'")
    told = command("diff", "data", "both", "--on", "name", code=1).stdout
    assert "image differs; label: cat -> 狗" in told and "1 row removed, 0 added, 1 changed" in told
    found = json.loads(command("diff", "data", "both", "--on", "name", "--columns", "label", "--json", code=1).stdout)
    assert found["removed"] == [{"row": 5, "key": {"name": "005"}}]
    assert [row["values"] for row in found["changed"]] == [{"label": {"old": 0, "new": 1}}]
