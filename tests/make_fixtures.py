"""Adds the installed version's datasets and resume states to fixtures/. Needs Linux and a C compiler."""

import json
import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import mindrecord
import mindrecord.dataset as ds
import released
from support import command

TESTS = Path(__file__).resolve().parent
FIXTURES = TESTS / "fixtures"
FOLDER = FIXTURES / mindrecord.__version__.rsplit(".", 1)[0]
# These raise now, unless they resume an older state.
REFUSED = {"wrapped index", "held out"}


def write(name, ids, shards=2):
    (FOLDER / name).mkdir(parents=True, exist_ok=True)
    with mindrecord.FileWriter(FOLDER / name / "x", shards, overwrite=True) as writer:
        writer.set_header_size(1 << 14)
        writer.set_page_size(1 << 15)
        writer.add_schema(released.SCHEMA)
        writer.add_index(["id", "名 字"])
        writer.write_raw_data(released.rows(ids))


def append(name, ids):
    with mindrecord.FileWriter.open_for_append(FOLDER / name / "x") as writer:
        writer.write_raw_data(released.rows(ids))


def write_wrong(name):
    """A dataset, with an edit that spoils some scores."""
    write(name, range(30))
    with mindrecord.edit(FOLDER / name / "x") as edit:
        edit.set({"id": released.EDITED, "score": [-1.0] * len(released.EDITED)}, on="id")


def correct(name):
    with mindrecord.edit(FOLDER / name / "x") as edit:
        edit.set({"id": released.EDITED, "score": [number / 10 for number in released.EDITED]}, on="id")


def killed(call):
    """Runs a call of this file in a process that is killed once its commit is decided, and before that is in place."""
    with tempfile.TemporaryDirectory() as folder:
        library = Path(folder) / "faulty_fs.so"
        subprocess.run(["cc", "-shared", "-fPIC", "-o", library, TESTS / "format" / "faulty_fs.c", "-ldl"], check=True)
        environment = {**os.environ, "LD_PRELOAD": str(library), "KILL_AT": "2"}
        done = subprocess.run(command(f"from make_fixtures import *; {call}"), env=environment)
    assert done.returncode == -signal.SIGKILL


def make_datasets():
    write("sharded", range(30))
    write("appended", range(12), shards=1)
    append("appended", range(12, 30))
    write_wrong("edited")
    correct("edited")
    write("cut-overwrite", range(5))
    killed("write('cut-overwrite', range(5, 10))")
    write("cut-append", range(8))
    killed("append('cut-append', range(8, 12))")
    write_wrong("cut-edit")
    killed("correct('cut-edit')")
    mindrecord.set_enc_key(released.KEY)
    write("encrypted", range(10), shards=1)
    mindrecord.set_enc_key(None)


def iterate(name, release=FOLDER):
    ds.config.set_seed(11)
    return released.ALL_PIPELINES[name](release / "sharded" / "x0").create_tuple_iterator(output_numpy=True)


def checkpoint(iterator):
    return {"state": iterator.state_dict(), "rest": released.rest(iterator)}


def make_states():
    """Yields a state from the second epoch of each pipeline, and the states of runs that go on from other states."""
    for name in released.ALL_PIPELINES:
        if name not in REFUSED:
            iterator = iterate(name)
            list(iterator)
            next(iterator)
            yield name, checkpoint(iterator)
    for name, earlier in (("other ranks", "sharded"), ("taken over", "mixed")):
        before, iterator = iterate(earlier), iterate(name)
        next(before)
        iterator.load_state_dict(before.state_dict())
        next(iterator)
        yield f"{name}: resumed from {earlier}", checkpoint(iterator)
    for name, stored in json.loads((FIXTURES / "0.2" / "states.json").read_text()).items():
        if name in released.CORRECTED_PIPELINES:
            iterator = iterate(name, FIXTURES / "0.2")
            iterator.load_state_dict(stored["state"])
            next(iterator, None)
            yield f"{name}: begun in 0.2", checkpoint(iterator)


def main():
    FOLDER.mkdir()
    make_datasets()
    shutil.copytree(FIXTURES / "0.2" / "records", FOLDER / "records")
    lines = (f"{json.dumps(name)}: {json.dumps(state, separators=(',', ':'))}" for name, state in make_states())
    (FOLDER / "states.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main()
