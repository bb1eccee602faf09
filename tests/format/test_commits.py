"""Commits that meet a killed `mv`, links and forks."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import mindrecord as mr
import pytest
from support import command, ids, numbered, write
from systems import needs_fork, needs_symlinks

COMMAND = [sys.executable, "-m", "mindrecord"]


def append(path, numbers):
    with mr.FileWriter.open_for_append(path) as writer:
        writer.write_raw_data(numbered(numbers))


def succeeds(*arguments):
    return subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True).returncode == 0


def links(source, folder, link=os.symlink):
    folder.mkdir()
    for file in source.glob("x*"):
        link(file, folder / file.name)
    return folder


@pytest.mark.filterwarnings("ignore:.*is linked to another name")
@pytest.mark.parametrize("step", [1, 2, 3, 4])
@pytest.mark.parametrize("new", ["new", "other/new"])
def test_a_killed_mv_spares_later_commits_under_the_old_name(tmp_path, faulty, new, step):
    (tmp_path / "other").mkdir()
    old, new = write(tmp_path / "old", numbered([1, 2])), tmp_path / new
    assert faulty([*COMMAND, "mv", old, new], kill_at=step).returncode == -signal.SIGKILL
    if new.parent.name == "other":
        append(old, [3])
    else:
        with pytest.raises(RuntimeError, match=r"it has been moved|no such dataset"):
            append(old, [3])
        write(old, numbered([1, 2, 3]))
    assert succeeds("repair", new) and succeeds("verify", old)
    assert (ids(old), ids(new)) == ([1, 2, 3], [1, 2])


@pytest.mark.parametrize("later", [None, "ours", "another program's"])
def test_an_mv_that_the_first_release_left_is_finished(tmp_path, later):
    folder = shutil.copytree(Path(__file__).parents[1] / "fixtures/0.1/cut-mv", tmp_path / "data")
    if later == "ours":
        write(folder / "x", numbered([7, 8]), shards=2, overwrite=True)
    elif later:
        write(tmp_path / "x", numbered([7, 8]), shards=2)
        for file in tmp_path.glob("x*"):
            file.replace(folder / file.name)
    assert sorted(ids(folder)) == [0, 1, 2, 3] + [7, 8] * bool(later)
    assert succeeds("repair", folder / "y") and ids(folder / "y") == [0, 1, 2, 3]
    assert sorted(os.listdir(folder)) == [
        f"{name}{end}" for name in "xy"[not later :] for end in ("0", "0.db", "1", "1.db")
    ]
    assert not later or ids(folder / "x") == [7, 8]


@needs_symlinks
@pytest.mark.parametrize("shards", [1, 3])
def test_a_link_shares_the_lock_and_the_index_of_its_target(tmp_path, shards):
    real = Path(write(tmp_path / "x", numbered([0]), shards=shards))
    link = links(tmp_path, tmp_path / "links") / real.name
    for first, second in [(real, link), (link, real)]:
        with mr.FileWriter.open_for_append(first) as writer:
            writer.write_raw_data(numbered([len(ids(real))]))
            with pytest.raises(RuntimeError, match="another writer"):
                append(second, [9])
    assert sorted(ids(real)) == sorted(ids(link)) == [0, 1, 2]
    assert succeeds("repair", link) and succeeds("verify", real) and succeeds("verify", link)
    assert all(file.is_symlink() for file in link.parent.iterdir())


@needs_symlinks
def test_a_chain_of_links_with_other_names_is_followed(tmp_path):
    real = write(tmp_path / "x", numbered([0]))
    os.symlink("x", tmp_path / "v2")
    os.symlink("v2", tmp_path / "latest")
    append(tmp_path / "latest", [1])
    assert ids(real) == [0, 1] and succeeds("verify", real)
    assert sorted(os.listdir(tmp_path)) == ["latest", "v2", "x", "x.db"]


@needs_symlinks
def test_a_reader_sees_a_decided_commit_through_a_link(tmp_path):
    folder = shutil.copytree(Path(__file__).parents[1] / "fixtures/0.1/cut-append", tmp_path / "data")
    assert sorted(ids(links(folder, tmp_path / "links") / "x0")) == list(range(12))


@pytest.mark.parametrize("kind", ["hard", pytest.param("cache", marks=needs_symlinks)])
def test_other_linked_files_are_copied_before_they_change(tmp_path, kind):
    write(tmp_path / "x", numbered([0]))
    originals = [tmp_path / "x", tmp_path / "x.db"]
    if kind == "hard":
        links(tmp_path, tmp_path / "links", os.link)
    else:
        (tmp_path / "links").mkdir()
        originals = [file.rename(tmp_path / digest) for file, digest in zip(originals, ["5f3a", "c0de"])]
        for file, name in zip(originals, ["x", "x.db"]):
            os.symlink(file, tmp_path / "links" / name)
    before = [file.read_bytes() for file in originals]
    with pytest.warns(UserWarning, match="is linked to another name"):
        append(tmp_path / "links/x", [1])
    assert ids(tmp_path / "links/x") == [0, 1] and succeeds("verify", tmp_path / "links/x")
    assert [file.read_bytes() for file in originals] == before


@pytest.mark.parametrize("link", [pytest.param(os.symlink, marks=needs_symlinks), os.link])
def test_moving_or_overwriting_a_link_leaves_its_target_alone(tmp_path, link):
    real = Path(write(tmp_path / "x", numbered([0])))
    before = real.read_bytes()
    assert succeeds("mv", links(tmp_path, tmp_path / "a", link) / "x", tmp_path / "a/y")
    write(links(tmp_path, tmp_path / "b", link) / "x", numbered([1]), overwrite=True)
    assert (ids(tmp_path / "a"), ids(tmp_path / "b"), real.read_bytes()) == ([0], [1], before)


@needs_fork
def test_a_forked_child_neither_frees_nor_keeps_a_lock(tmp_path):
    script = """
        import mindrecord, os
        writer = mindrecord.FileWriter.open_for_append(sys.argv[1])
        if os.fork() == 0:
            print("forked", flush=True)
        sys.stdin.read()
    """
    path = write(tmp_path / "x", numbered([1]))
    with subprocess.Popen(command(script, path), stdin=subprocess.PIPE, stdout=subprocess.PIPE) as parent:
        assert parent.stdout.readline() == b"forked\n"
        with pytest.raises(RuntimeError, match="another writer"):
            append(path, [9])
        parent.kill()
        parent.wait()
        append(path, [2])
    assert ids(path) == [1, 2]
