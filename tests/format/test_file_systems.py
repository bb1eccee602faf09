"""File systems that lack locks or syncs, are slow, fail late, or renumber their files."""

import errno
import os
import sys

import mindrecord
import pytest
from support import command, ids, numbered, run, write
from systems import size_on_disk

COMMAND = [sys.executable, "-m", "mindrecord"]

EVERY_WRITER = """
    import warnings, mindrecord as mr, mindrecord.dataset as ds
    from support import numbered, write

    def append(path):
        with mr.FileWriter.open_for_append(path) as writer:
            writer.write_raw_data(numbered([3]))

    path = sys.argv[1]
    for job in [
        lambda: mr.write({"id": [0]}, path),
        lambda: write(path, numbered([1, 2]), overwrite=True, compact=True),
        lambda: append(path),
        lambda: ds.MindDataset(path, shuffle=False).save(path + "-saved"),
    ]:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            job()
        print([str(warning.message) for warning in caught])
"""


@pytest.mark.parametrize(
    ("fault", "number", "warnings"),
    [
        *(("flock_errno", number, 0) for number in (errno.ENOLCK, errno.EINVAL, errno.ENOSYS, 524)),
        *(("sync_errno", number, 1) for number in (errno.EINVAL, errno.EOPNOTSUPP, 524)),
        ("hides_open_files", 1, 0),
    ],
)
def test_writing_goes_on_and_leaves_nothing_behind(tmp_path, faulty, fault, number, warnings):
    done = faulty(command(EVERY_WRITER, tmp_path / "x"), **{fault: number})
    counts = [(line.count("cannot sync"), line != "[]") for line in done.stdout.splitlines()]
    assert counts == [(warnings, bool(warnings))] * 4, done.stderr
    assert ids(tmp_path / "x") == ids(tmp_path / "x-saved") == [1, 2, 3]
    assert sorted(os.listdir(tmp_path)) == ["x", "x-saved", "x-saved.db", "x.db"]


def test_on_fuse_an_open_reader_keeps_no_staging_folder_alive(tmp_path, faulty):
    script = """
        import os, mindrecord as mr
        from support import numbered, write
        rows = mr.open(write(sys.argv[1], numbered([1, 2]), shards=2))
        write(sys.argv[1], numbered([3]), overwrite=True)
        assert not os.path.exists(os.path.dirname(sys.argv[1]) + "/.x.staging") and rows[1]["id"] == 2
    """
    done = faulty(command(script, tmp_path / "x"), hides_open_files=1)
    assert done.returncode == 0, done.stderr


def test_the_commands_warn_too(tmp_path, faulty):
    path = write(tmp_path / "x", numbered([1]))
    for arguments in [
        ("repair", path),
        ("repair", path, "--salvage", tmp_path / "saved"),
        ("convert", path, tmp_path / "converted"),
        ("mv", path, tmp_path / "y"),
    ]:
        done = faulty([*COMMAND, *arguments], flock_errno=errno.ENOLCK, sync_errno=errno.EINVAL)
        assert done.returncode == 0 and "cannot sync" in done.stderr, arguments
    done = faulty([*COMMAND, "export", tmp_path / "y", tmp_path / "y.jsonl"], sync_errno=errno.EINVAL)
    assert done.returncode == 0 and '"id":1' in (tmp_path / "y.jsonl").read_text().replace(" ", "")


@pytest.mark.parametrize("fault", ["flock_errno", "sync_errno"])
def test_a_real_failure_is_still_an_error(tmp_path, faulty, fault):
    path = write(tmp_path / "x", numbered([7]))
    done = faulty([*COMMAND, "convert", path, tmp_path / "y"], **{fault: errno.EIO})
    assert done.returncode == 1 and "Input/output error" in done.stderr and not (tmp_path / "y").exists()


@pytest.mark.parametrize("locks", [{"flock_errno": errno.ENOLCK}, {"flock_is_local": 1}])
@pytest.mark.parametrize("shards", [1, 40])
def test_where_locks_fail_the_later_writer_takes_over_unharmed(tmp_path, faulty, locks, shards):
    script = """
        import itertools, resource, mindrecord as mr
        from support import NUMBERED, numbered, read, write
        # Of 40 shards, most have no descriptor of their own.
        resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))
        base, shards = sys.argv[1], int(sys.argv[2])

        def append():
            return mr.FileWriter.open_for_append(base, durable=False)

        def overwrite():
            writer = mr.FileWriter(base, shards, overwrite=True, durable=False)
            writer.add_schema(NUMBERED)
            return writer

        for start_first, start_second in itertools.product([append, overwrite], repeat=2):
            write(base, numbered([0]), shards=shards, overwrite=True, durable=False)
            first = start_first()
            first.write_raw_data(numbered([1]))
            with start_second() as second:
                second.write_raw_data(numbered(range(100, 200), 9000))
            try:
                with first:
                    first.write_raw_data(numbered(range(200, 600), 9001))
            except RuntimeError as error:
                print(error)
            expected = numbered([0] * (start_second is append)) + numbered(range(100, 200), 9000)
            assert sorted(read(base), key=lambda row: row["id"]) == expected
    """
    done = faulty(command(script, tmp_path / "x", shards), **locks)
    assert done.returncode == 0 and done.stdout.count("nothing was committed") == 4, done.stdout + done.stderr
    assert len(os.listdir(tmp_path)) == 2 * shards


@pytest.mark.parametrize("is_elsewhere", [False, True])
def test_a_killed_append_costs_a_copy_only_if_its_process_may_be_alive(tmp_path, is_elsewhere):
    script = """
        import os, mindrecord
        writer = mindrecord.FileWriter.open_for_append(sys.argv[1])
        os._exit(0)
    """
    path = write(tmp_path / "x", numbered([1]), page_size=1 << 25)
    os.chmod(path, 0o600)
    run(script, path)
    for folder in list(tmp_path.glob(".x.staging/*-*")) * is_elsewhere:
        folder.rename(folder.with_name("elsewhere" + folder.name))
    before = os.stat(path)
    with mindrecord.FileWriter.open_for_append(path) as writer:
        writer.write_raw_data(numbered([2]))
    after = os.stat(path)
    # On macOS no process is known to have ended.
    assert ids(path) == [1, 2] and (after.st_ino != before.st_ino) == (is_elsewhere or sys.platform == "darwin")
    assert after.st_mode == before.st_mode and size_on_disk(path) < after.st_size / 4


def test_slow_reads_overlap(tmp_path, faulty):
    script = """
        import ctypes, mindrecord
        assert [row["id"] for row in mindrecord.open(sys.argv[1])[::5]] == list(range(0, 500, 5))
        print(ctypes.c_int.in_dll(ctypes.CDLL(None), "most_reads").value)
    """
    done = faulty(command(script, write(tmp_path / "x", numbered(range(500), 2000), shards=2)), slow_reads=1)
    assert 16 <= int(done.stdout or 0) <= 32, done.stderr


def test_cached_rows_need_no_descriptor(tmp_path, faulty):
    script = """
        import ctypes, random, resource, mindrecord
        resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))
        rows, opens = mindrecord.open(sys.argv[1]), ctypes.c_int.in_dll(ctypes.CDLL(None), "opens")
        order = random.Random(1).sample(range(len(rows)), len(rows))
        for _ in range(2):
            before = opens.value
            assert [row["id"] for row in rows.__getitems__(order)] == order
        print(opens.value - before)
    """
    path = write(tmp_path / "x", numbered(range(10_000), 1000), shards=100, page_size=1 << 17, durable=False)
    # One in 127 reads goes to the file, to see whether that is still in memory.
    assert int(faulty(command(script, path)).stdout) < 500


@pytest.mark.parametrize("file", ["/+x1", "/+x1.db", "/passing"])
@pytest.mark.parametrize("shards", [2, 40])
def test_a_close_that_fails_fails_the_write(tmp_path, faulty, file, shards):
    script = """
        import resource
        from support import numbered, write
        resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))
        write(sys.argv[1], numbered(range(99)), shards=int(sys.argv[2]), overwrite=True, durable=False)
    """
    path = write(tmp_path / "x", numbered([7]))
    # Of 40 shards, the last has no descriptor of its own.
    done = faulty(command(script, path, shards), close_fails=file.replace("x1", f"x{shards - 1}"))
    assert done.returncode == 1 and "Input/output error" in done.stderr
    assert (ids(path), sorted(os.listdir(tmp_path))) == ([7], ["x", "x.db"])


def test_a_close_that_fails_fails_an_append_and_an_export(tmp_path, faulty):
    script = """
        import mindrecord, support
        with mindrecord.FileWriter.open_for_append(sys.argv[1], durable=False) as writer:
            writer.write_raw_data(support.numbered([8]))
    """
    path = write(tmp_path / "x", numbered([7]))
    assert "Input/output error" in faulty(command(script, path), close_fails="/x").stderr and ids(path) == [7]
    for file in ("metadata.jsonl", ".bin"):
        done = faulty([*COMMAND, "export", path, f"{tmp_path}/files/"], close_fails=file)
        assert "Input/output error" in done.stderr and sorted(os.listdir(tmp_path)) == ["x", "x.db"]


@pytest.mark.parametrize("faults", [{}, {"new_inodes": 1}])
def test_only_a_file_that_was_replaced_is_called_so(tmp_path, faulty, faults):
    script = """
        import resource, mindrecord as mr
        from support import ids, numbered, write
        resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))
        path = write(sys.argv[1], numbered(range(80)), shards=40, durable=False)
        with mr.FileWriter.open_for_append(path, durable=False) as writer:
            writer.write_raw_data(numbered(range(80, 120)))
        assert sorted(ids(path)) == list(range(120))

        rows = mr.open(write(sys.argv[1], numbered(range(80)), shards=40, overwrite=True, durable=False))
        write(sys.argv[1], numbered(range(1, 81)), shards=40, overwrite=True, durable=False)
        try:
            rows[79]
        except RuntimeError as error:
            print(error)
    """
    done = faulty(command(script, tmp_path / "x"), **faults)
    assert "was replaced" in done.stdout, done.stderr
