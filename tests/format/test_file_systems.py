"""File systems that lack locks or syncs, fail late, or renumber their files."""

import errno
import os
import sys

import pytest
from support import command, ids, numbered, write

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
    ("fault", "number", "text"),
    [
        *(("flock_errno", number, "has no locks") for number in (errno.ENOLCK, errno.EINVAL, errno.ENOSYS, 524)),
        *(("sync_errno", number, "cannot sync") for number in (errno.EINVAL, errno.EOPNOTSUPP, 524)),
    ],
)
def test_writing_goes_on_with_one_warning(tmp_path, faulty, fault, number, text):
    done = faulty(command(EVERY_WRITER, tmp_path / "x"), **{fault: number})
    assert [line.count(text) for line in done.stdout.splitlines()] == [1] * 4, done.stderr
    assert ids(tmp_path / "x") == ids(tmp_path / "x-saved") == [1, 2, 3]
    assert sorted(os.listdir(tmp_path)) == ["x", "x-saved", "x-saved.db", "x.db"]


def test_the_commands_warn_too(tmp_path, faulty):
    path = write(tmp_path / "x", numbered([1]))
    for arguments in [
        ("repair", path),
        ("repair", path, "--salvage", tmp_path / "saved"),
        ("convert", path, tmp_path / "converted"),
        ("mv", path, tmp_path / "y"),
    ]:
        done = faulty([*COMMAND, *arguments], flock_errno=errno.ENOLCK, sync_errno=errno.EINVAL)
        assert done.returncode == 0 and "has no locks" in done.stderr and "cannot sync" in done.stderr, arguments
    done = faulty([*COMMAND, "export", tmp_path / "y", tmp_path / "y.jsonl"], sync_errno=errno.EINVAL)
    assert done.returncode == 0 and '"id":1' in (tmp_path / "y.jsonl").read_text().replace(" ", "")


@pytest.mark.parametrize("fault", ["flock_errno", "sync_errno"])
def test_a_real_failure_is_still_an_error(tmp_path, faulty, fault):
    path = write(tmp_path / "x", numbered([7]))
    done = faulty([*COMMAND, "convert", path, tmp_path / "y"], **{fault: errno.EIO})
    assert done.returncode == 1 and "Input/output error" in done.stderr and not (tmp_path / "y").exists()


def test_without_locks_the_writer_that_was_ousted_is_told(tmp_path, faulty):
    script = """
        import mindrecord as mr
        from support import NUMBERED, numbered
        writers = [mr.FileWriter(sys.argv[1]) for _ in range(2)]
        for number, writer in enumerate(writers):
            writer.add_schema(NUMBERED)
            writer.write_raw_data(numbered([number]))
        try:
            writers[0].commit()
        except RuntimeError as error:
            print(error)
        writers[1].commit()
    """
    assert "nothing was committed" in faulty(command(script, tmp_path / "x"), flock_errno=errno.ENOLCK).stdout
    assert ids(tmp_path / "x") == [1]


@pytest.mark.parametrize("file", ["/+x1", "/+x1.db", "/commit"])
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
