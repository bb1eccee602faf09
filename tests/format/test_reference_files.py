"""Datasets that MindSpore wrote: those in fixtures/, and any in the folder that MINDRECORD_REFERENCE_FILES names."""

import hashlib
import json
import os
import shutil
from pathlib import Path

import mindrecord
import numpy as np
import pytest
from support import exact, read

FOLDERS = {folder.name: folder for folder in sorted((Path(__file__).parents[1] / "fixtures" / "mindspore").iterdir())}
if further := os.environ.get("MINDRECORD_REFERENCE_FILES"):
    FOLDERS.update((path.parent.name, path.parent) for path in sorted(Path(further).glob("*/expected.json")))

pytestmark = pytest.mark.parametrize("folder", FOLDERS.values(), ids=FOLDERS)


def described(value, field):
    """A value in the form of expected.json."""
    if isinstance(value, bytes):
        return {"sha256": hashlib.sha256(value).hexdigest(), "length": len(value)}
    if isinstance(value, np.ndarray):
        values = [described(item, field) for item in value.ravel().tolist()]
        return {"dtype": value.dtype.name, "shape": list(value.shape), "values": values}
    if isinstance(value, float):
        return repr(float(np.float32(value)) if field["type"] == "float32" else value)
    return value


def load(folder):
    expected = json.loads((folder / "expected.json").read_text(encoding="utf-8"))
    if "encryption" in expected:
        mindrecord.set_enc_key(expected["encryption"]["key"])
    return expected


def check(path, expected):
    schema = mindrecord.FileReader(path).schema()
    assert schema == expected["schema"]
    assert [{name: described(row[name], schema[name]) for name in row} for row in read(path)] == expected["rows"]


def test_rows_are_as_expected(folder):
    expected = load(folder)
    check(folder / expected["open"], expected)
    check(folder, expected)


def test_rows_are_the_same_without_indexes(folder, tmp_path):
    expected = load(folder)
    shutil.copytree(folder, tmp_path / "copy", ignore=shutil.ignore_patterns("*.db"), copy_function=shutil.copyfile)
    check(tmp_path / "copy" / expected["open"], expected)


@pytest.mark.filterwarnings("ignore:.*NaN or infinity")
def test_an_append_keeps_the_old_rows(folder, tmp_path):
    expected = load(folder)
    for file in folder.iterdir():
        shutil.copyfile(file, tmp_path / file.name)
    path = tmp_path / expected["open"]
    old = read(path)
    with mindrecord.FileWriter.open_for_append(path) as writer:
        for row in old:
            writer.write_raw_data([row])
    assert sorted(map(repr, exact(read(path)))) == sorted(map(repr, exact(old + old)))


def test_edits_change_just_what_they_should(folder, tmp_path):
    expected = load(folder)
    path = shutil.copytree(folder, tmp_path / "copy") / expected["open"]
    before = exact(read(path))
    with mindrecord.edit(path) as edit:
        edit["extra"] = np.arange(len(before))
    assert exact(read(path)) == [{**row, "extra": ("int", number)} for number, row in enumerate(before)]
    if before:
        with mindrecord.edit(path) as edit:
            edit.undo()
        check(path, expected)
        with mindrecord.edit(path) as edit:
            edit.delete(rows=[0])
        mindrecord.merge([path, path], tmp_path / "twice")
        assert exact(read(tmp_path / "twice")) == before[1:] * 2
