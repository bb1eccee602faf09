"""Kills, locks, forks, limits and signals, with real processes."""

import gc
import os
import random
import subprocess
import threading
import time

import mindrecord as mr
import mindrecord.dataset as ds
import pytest
from support import NUMBERED, command, ids, numbered, run, soon, write
from systems import CTRL_C, needs_fork, needs_linux

# Commits one generation after another. Generation g has the ids 0 to 10 g.
ENDLESS_WRITER = """
    import itertools, sys
    import mindrecord as mr
    from support import numbered, write

    path, mode, shards = sys.argv[1], sys.argv[2], int(sys.argv[3])
    for generation in itertools.count(len(mr.open(path)) // 10 + 1):
        if mode == "append":
            with mr.FileWriter.open_for_append(path) as writer:
                writer.write_raw_data(numbered(range(10 * generation - 10, 10 * generation), 3000))
        else:
            write(path, numbered(range(10 * generation), 3000), shards=shards, overwrite=True)
        print(generation, flush=True)
"""


def generation(path):
    found = sorted(ids(path))
    assert found == list(range(len(found)))
    assert len(found) % 10 == 0
    return len(found) // 10


@pytest.mark.parametrize("shards", [1, 3])
@pytest.mark.parametrize("mode", ["overwrite", "append"])
def test_a_killed_writer_leaves_old_or_new(tmp_path, mode, shards):
    path, draw = tmp_path / "x", random.Random(shards)
    write(path, numbered(range(10)), shards=shards)
    for _ in range(8):
        with subprocess.Popen(command(ENDLESS_WRITER, path, mode, shards), stdout=subprocess.PIPE) as writer:
            reported = int(writer.stdout.readline())
            time.sleep(draw.uniform(0, 0.02))
            writer.kill()
            reported = max([reported, *map(int, writer.stdout)])
        assert generation(path) in (reported, reported + 1)
    write(path, numbered(range(10)), shards=shards, overwrite=True)
    assert len(os.listdir(tmp_path)) == 2 * shards


@pytest.mark.parametrize("mode", ["overwrite", "append"])
def test_readers_beside_a_writer_see_whole_commits(tmp_path, mode):
    path = write(tmp_path / "x", numbered(range(10)), shards=3)
    with subprocess.Popen(command(ENDLESS_WRITER, tmp_path / "x", mode, 3), stdout=subprocess.DEVNULL) as writer:
        try:
            seen = [1]
            while seen[-1] < 15:
                assert writer.poll() is None
                seen.append(generation(path))
        finally:
            writer.kill()
    assert seen == sorted(seen)


def test_a_second_writer_is_told(tmp_path):
    with mr.FileWriter(tmp_path / "x", 2) as first:
        first.add_schema(NUMBERED)
        first.write_raw_data(numbered([1]))
        for name in ("x", "x1"):
            with pytest.raises(RuntimeError, match="another writer"):
                write(tmp_path / name, numbered([2]), overwrite=True)
        write(tmp_path / "x2", numbered([3]))
    assert (ids(tmp_path / "x0"), ids(tmp_path / "x2")) == ([1], [3])


@needs_linux
def test_a_write_that_the_system_refuses_keeps_the_old_rows(tmp_path):
    script = """
        import resource, sys
        from support import numbered, write
        resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000))
        try:
            write(sys.argv[1], numbered(range(500), 3000), overwrite=True)
        except RuntimeError as error:
            print(error)
    """
    path = write(tmp_path / "x", numbered([7]))
    assert "File too large" in run(script, path)
    assert (ids(path), sorted(os.listdir(tmp_path))) == ([7], ["x", "x.db"])


@needs_linux
def test_a_thousand_shards_need_few_descriptors(tmp_path):
    script = """
        import resource, sys
        import mindrecord.dataset as ds
        from support import ids, numbered, write
        resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))
        path = write(sys.argv[1], numbered(range(2000)), shards=1000, durable=False)
        assert ids(path) == sorted(int(row[0]) for row in ds.MindDataset(path, ["id", "data"])) == list(range(2000))
    """
    run(script, tmp_path / "x")
    assert len(os.listdir(tmp_path)) == 2000


@needs_fork
def test_readers_go_on_in_a_forked_child_and_writers_refuse(tmp_path):
    script = """
        import os, sys
        import mindrecord as mr, mindrecord.dataset as ds
        from support import NUMBERED, numbered, write

        path = write(sys.argv[1], numbered(range(900), 3000))
        iterators = [mr.FileReader(path).get_next(), ds.MindDataset(path, shuffle=False).create_dict_iterator()]
        writer = mr.FileWriter(path + "-new")
        writer.add_schema(NUMBERED)
        writer.write_raw_data(numbered(range(900), 3000))
        for rows in iterators:
            next(rows)
        child = os.fork()
        assert [[int(row["id"]) for row in rows] for rows in iterators] == [list(range(1, 900))] * 2
        if child == 0:
            try:
                writer.write_raw_data(numbered([1]))
            except RuntimeError:
                sys.exit(0)
            sys.exit(1)
        assert os.waitpid(child, 0)[1] == 0
        writer.commit()
    """
    run(script, tmp_path / "x")
    assert len(ids(tmp_path / "x-new")) == 900


LONG_CALLS = {
    "count": "next(iter(ds.GeneratorDataset(range(10**12), 'a', shuffle=False).shuffle(9).skip(10**11)))",
    "wait": "next(iter(ds.MindDataset(path).map(lambda x: time.sleep(60))))",
    "workers": "next(iter(ds.MindDataset(path).map(lambda x: time.sleep(60), python_multiprocessing=True)))",
    "save": "ds.MindDataset(path).repeat(10**9).save(path + '-new')",
}


@pytest.mark.parametrize("call", ["count", "wait", pytest.param("workers", marks=needs_fork), "save"])
def test_ctrl_c_ends_a_long_call(tmp_path, call):
    script = f"""
        import os, signal, sys, threading, time
        import mindrecord.dataset as ds
        path = sys.argv[1]
        try:
            threading.Timer(0.3, lambda: {CTRL_C}).start()
            {LONG_CALLS[call]}
        except KeyboardInterrupt:
            print("stopped")
    """
    # Each call would take minutes.
    assert run(script, write(tmp_path / "x", numbered(range(99))), timeout=30) == "stopped\n"
    assert sorted(os.listdir(tmp_path)) == ["x", "x.db"]


@needs_linux
def test_abandoned_iterators_leak_nothing(tmp_path):
    def held():
        gc.collect()
        return len(os.listdir("/proc/self/task")), len(os.listdir("/proc/self/fd"))

    path, before = write(tmp_path / "x", numbered(range(900), 3000), shards=2), held()
    for _ in range(5):
        next(mr.FileReader(path).get_next())
        next(iter(ds.MindDataset(path).filter(lambda *_: True).batch(2)))
        next(iter(ds.MindDataset(path).map(lambda x: x, python_multiprocessing=True)))
    is_freed = soon(lambda: all(now <= then for now, then in zip(held(), before)), 10)
    assert is_freed, f"threads and descriptors went from {before} to {held()}"


def test_native_waits_release_the_gil(tmp_path):
    entered, released = threading.Event(), threading.Event()

    def blocked(value):
        entered.set()
        assert released.wait(30)
        return value

    threading.Thread(target=lambda: entered.wait(30) and released.set()).start()
    assert len(list(ds.MindDataset(write(tmp_path / "x", numbered([1]))).map(blocked))) == 1
