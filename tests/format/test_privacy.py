"""What is made from a private or an encrypted dataset is no more open than that."""

import json
import os
import signal
import struct
import subprocess
import sys

import mindrecord as mr
import pytest
from support import NUMBERED, ids, numbered, write
from systems import IS_WINDOWS, needs_linux, needs_modes

COMMAND = [sys.executable, "-m", "mindrecord"]
KEY = "0123456789abcdef"


@pytest.fixture(autouse=True)
def open_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    before = os.umask(0o022)
    yield
    os.umask(before)


def command(*arguments, **variables):
    subprocess.run([*COMMAND, *arguments], check=True, capture_output=True, env={**os.environ, **variables})


def with_contents(folder):
    return [path for path in folder.rglob("*") if path.is_file() and path.stat().st_size > 300]


def modes(folder):
    return {path.stat().st_mode & 0o777 for path in with_contents(folder)}


def append(path="x"):
    with mr.FileWriter.open_for_append(path) as writer:
        writer.write_raw_data(numbered([9]))


CHANGES = {
    "append": append,
    "overwrite": lambda: write("x", numbered([1]), shards=2, overwrite=True),
    "reshard": lambda: write("x", numbered([1]), shards=11, overwrite=True),
    "compact": lambda: write("x", numbered([1]), overwrite=True, compact=True),
    "roll over": lambda: write("x", numbered(range(9)), overwrite=True, shard_size=150),
    "repair": lambda: command("repair", "x0"),
    "salvage": lambda: command("repair", "x0", "--salvage", "y"),
    "convert": lambda: command("convert", "x0", "y"),
    "write": lambda: mr.write(mr.open("x0", where="id > 0"), "y"),
    "save": lambda: mr.dataset.MindDataset("x0").save("y"),
    "mv": lambda: command("mv", "x0", "y"),
    "mv elsewhere": lambda: os.mkdir("other") or command("mv", "x0", "other/y"),
    "export": lambda: command("export", "x0", "y.parquet") or command("export", "x0", "files/"),
    "preview": lambda: command("preview", "x0"),
}


@needs_modes
@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("mode", [0o600, 0o640, 0o644])
def test_a_change_keeps_the_mode(tmp_path, change, mode):
    write("x", numbered(range(4), 400), shards=2)
    for path in tmp_path.iterdir():
        path.chmod(mode)
    CHANGES[change]()
    assert modes(tmp_path) == {mode}


@needs_modes
def test_staged_files_are_private_from_the_start(tmp_path):
    write("x", numbered([0]))
    os.chmod("x", 0o600), os.chmod("x.db", 0o600)
    with mr.FileWriter("x", 3, overwrite=True) as writer:
        writer.add_schema(NUMBERED)
        writer.write_raw_data(numbered([1]))
        assert [path.stat().st_mode & 0o777 for path in tmp_path.rglob("+x*")] == [0o600] * 6


@needs_linux
@pytest.mark.skipif(not IS_WINDOWS and os.geteuid() != 0, reason="only root can give files away")
def test_the_owner_the_group_and_an_access_list_are_kept():
    # The owner and user 77 may read, and the group may not, though the mode seems to say so.
    entries = [(1, 6, -1), (2, 4, 77), (4, 0, -1), (16, 4, -1), (32, 0, -1)]
    rights = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)
    write("x", numbered([0]))
    for name in ("x", "x.db"):
        os.chown(name, 123, 456)
        os.setxattr(name, "system.posix_acl_access", rights)
    append()
    found = os.stat("x.db")
    assert (found.st_uid, found.st_gid, os.getxattr("x.db", "system.posix_acl_access")) == (123, 456, rights)


@needs_modes
def test_what_is_decrypted_is_for_its_owner_alone(tmp_path):
    mr.set_enc_key(KEY)
    write("x", numbered([1], 400))
    os.mkdir("out")
    for arguments in [("export", "x", "out/y.jsonl"), ("export", "x", "out/files/"), ("preview", "x", "out/y.html")]:
        command(*arguments, MINDRECORD_KEY=KEY)
    assert [path.stat().st_mode & 0o077 for path in (tmp_path / "out").iterdir()] == [0, 0, 0]
    assert modes(tmp_path / "out") == {0o600}


@needs_modes
@pytest.mark.parametrize("saves", [False, True])
def test_rows_that_were_opened_with_a_key_stay_private_without_it(tmp_path, saves):
    mr.set_enc_key(KEY)
    write("x", numbered([1], 400))
    rows = mr.dataset.MindDataset("x") if saves else mr.open("x")
    mr.set_enc_key(None)
    os.mkdir("out")
    rows.save("out/y") if saves else mr.write(rows, "out/y")
    assert modes(tmp_path / "out") == {0o600}


@needs_modes
def test_an_encrypted_dataset_keeps_its_mode_when_it_moves(tmp_path):
    mr.set_enc_key(KEY)
    write("x", numbered([1], 400))
    os.mkdir("other")
    command("mv", "x", "other/y", MINDRECORD_KEY=KEY)
    assert modes(tmp_path) == {0o644}


@pytest.mark.parametrize("first_key", [None, KEY[::-1]])
@pytest.mark.parametrize("then", ["commit", "write"])
def test_a_key_that_comes_after_the_first_rows_is_an_error_that_leaves_nothing(first_key, then):
    mr.set_enc_key(first_key)
    writer = mr.FileWriter("x")
    writer.add_schema(NUMBERED)
    writer.write_raw_data(numbered(range(300), 10_000))
    mr.set_enc_key(KEY)
    with pytest.raises(RuntimeError, match="Call set_enc_key before the first rows"):
        writer.commit() if then == "commit" else writer.write_raw_data(numbered([1]))
    assert os.listdir() == []


@pytest.mark.parametrize("saves", [False, True])
def test_a_key_that_is_set_while_the_rows_are_made_is_an_error_too(saves):
    def rows():
        yield (1,) if saves else {"id": 1}
        mr.set_enc_key(KEY)

    with pytest.raises(RuntimeError, match="Call set_enc_key before the first rows"):
        mr.dataset.GeneratorDataset(rows, ["id"]).save("x") if saves else mr.write(rows(), "x")
    assert os.listdir() == []


def test_a_key_that_comes_before_the_first_rows_encrypts(tmp_path):
    with mr.FileWriter("x") as writer:
        writer.add_schema(NUMBERED)
        mr.set_enc_key(KEY)
        writer.write_raw_data(numbered([1]))
    assert ids("x") == [1] and b"header_size" not in (tmp_path / "x").read_bytes()


@needs_linux
@pytest.mark.parametrize("key", [{}, {"MINDRECORD_KEY": KEY}])
def test_the_copy_of_standard_input_has_no_name_and_with_a_key_no_disk(tmp_path, key):
    variables = {**os.environ, "TMPDIR": str(tmp_path), **key}
    with subprocess.Popen([*COMMAND, "convert", "-", "x"], stdin=subprocess.PIPE, env=variables) as child:
        child.stdin.write((json.dumps({"text": "secret"}) + "\n").encode() * 500_000)
        child.stdin.flush()
        [link] = tmp_path.glob("*/stdin")
        copy = os.readlink(os.readlink(link).replace("self", str(child.pid)))
        child.send_signal(signal.SIGHUP)
    assert copy.startswith("/memfd:") == bool(key) and copy.endswith("(deleted)")
    assert link.parent.stat().st_mode & 0o077 == 0
