"""What a release stored opens whole in every later one."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import mindrecord
import pytest
import released
from support import exact, read

FIXTURES = Path(__file__).parent / "fixtures"
RELEASES = sorted(states.parent.name for states in FIXTURES.glob("*/states.json"))
IDS = {
    "0.1/sharded": range(30),
    "0.1/appended": range(30),
    "0.1/encrypted": range(10),
    "0.1/cut-overwrite": range(5, 10),
    "0.1/cut-append": range(12),
    "0.2/sharded": range(30),
    "0.2/appended": range(30),
    "0.2/encrypted": range(10),
    "0.3/sharded": range(30),
    "0.3/appended": range(30),
    "0.3/encrypted": range(10),
    "0.3/edited": range(30),
    "0.3/cut-overwrite": range(5, 10),
    "0.3/cut-append": range(12),
    "0.3/cut-edit": range(30),
}


def saved(release, name):
    return json.loads((FIXTURES / release / name).read_text())


@pytest.mark.parametrize("name", IDS)
def test_a_dataset_reads_and_takes_more_rows(name, tmp_path, monkeypatch):
    path = shutil.copytree(FIXTURES / name, tmp_path / name) / "x"
    if name.endswith("encrypted"):
        mindrecord.set_enc_key(released.KEY)
        monkeypatch.setenv("MINDRECORD_KEY", released.KEY)

    def stored():
        return exact(sorted(read(path), key=lambda row: row["id"]))

    assert (mindrecord.open(path).schema, stored()) == (released.SCHEMA, exact(released.rows(IDS[name])))
    assert [row["id"] for row in mindrecord.open(path, where="`名 字` == '行7'")] == [7]
    with mindrecord.FileWriter.open_for_append(path) as writer:
        writer.write_raw_data(released.rows([40]))
    assert stored() == exact(released.rows([*IDS[name], 40]))
    subprocess.run([sys.executable, "-m", "mindrecord", "verify", path], check=True)


@pytest.mark.parametrize("name", [name for name in IDS if "edit" in name])
def test_its_edits_can_be_undone(name, tmp_path):
    path = shutil.copytree(FIXTURES / name, tmp_path / name) / "x"
    for spoiled in (released.EDITED, []):
        with mindrecord.edit(path) as edit:
            edit.undo()
        assert sorted(row["id"] for row in read(path) if row["score"] == -1) == spoiled


@pytest.mark.parametrize(("release", "name"), [(one, name) for one in RELEASES for name in saved(one, "states.json")])
def test_a_state_resumes_the_same_stream(release, name):
    stored = saved(release, "states.json")[name]
    name, _, history = name.partition(": ")
    data = history.removeprefix("begun in ") if history.startswith("begun in ") else release
    iterator = released.ALL_PIPELINES[name](FIXTURES / data / "sharded" / "x0").create_tuple_iterator(output_numpy=True)
    iterator.load_state_dict(stored["state"])
    # The rows are promised, but not what is drawn for their images.
    columns = slice(1 if name == "augmented" else None)
    assert [row[columns] for row in released.rest(iterator)] == [row[columns] for row in stored["rest"]]
