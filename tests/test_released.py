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

FIXTURES = Path(__file__).parent / "fixtures" / "0.1"
IDS = {
    "sharded": range(30),
    "appended": range(30),
    "encrypted": range(10),
    "cut-overwrite": range(5, 10),
    "cut-append": range(12),
}


@pytest.mark.parametrize("name", IDS)
def test_a_dataset_reads_and_takes_more_rows(name, tmp_path, monkeypatch):
    path = shutil.copytree(FIXTURES / name, tmp_path / name) / "x"
    if name == "encrypted":
        mindrecord.set_enc_key(released.KEY)
        monkeypatch.setenv("MINDRECORD_KEY", released.KEY)

    def stored():
        return exact(sorted(read(path), key=lambda row: row["id"]))

    assert (mindrecord.open(path).schema, stored()) == (released.SCHEMA, exact(released.rows(IDS[name])))
    with mindrecord.FileWriter.open_for_append(path) as writer:
        writer.write_raw_data(released.rows([40]))
    assert stored() == exact(released.rows([*IDS[name], 40]))
    subprocess.run([sys.executable, "-m", "mindrecord", "verify", path], check=True)


@pytest.mark.parametrize("name", released.PIPELINES)
def test_a_state_resumes_the_same_stream(name):
    saved = json.loads((FIXTURES / "states.json").read_text())[name]
    iterator = released.PIPELINES[name](FIXTURES / "sharded" / "x0").create_tuple_iterator(output_numpy=True)
    iterator.load_state_dict(saved["state"])
    assert released.rest(iterator) == saved["rest"]
