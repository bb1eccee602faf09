"""Writing to a bucket, and the command."""

import json
import re
import subprocess
import sys
import time

import mindrecord
import mindrecord.dataset as ds
import pytest
import support
from support import NUMBERED, ids, numbered, read, write


def command(*arguments):
    return subprocess.run([sys.executable, "-m", "mindrecord", *map(str, arguments)], capture_output=True, text=True)


def test_headers_go_up_last_and_shard_0_appears_last(bucket, tmp_path, in_mindspore):
    rows = numbered(range(600), 70_001)
    with mindrecord.FileWriter(bucket.url("x"), 2, storage_options=bucket.options) as writer:
        writer.add_schema(NUMBERED)
        writer.set_page_size(4 << 20)
        for start in range(0, 600, 50):
            writer.write_raw_data(rows[start : start + 50])
        assert bucket.names() == []
    log = bucket.proxy.log
    parts = [int(re.search(r"partNumber=(\d+)", r.target)[1]) for r in log if r.method == "PUT" and r.name == "x0"]
    assert len(parts) == 4 and parts[-1] == 1
    assert [request.name for request in log if request.completes][3:] == ["x0"]
    assert bucket.names() == ["x0", "x0.db", "x1", "x1.db"] and not bucket.open_uploads()
    found = read(bucket.url("x"))
    assert sorted(found, key=lambda row: row["id"]) == rows

    script = """
        from mindspore.mindrecord import FileReader
        print([[row["id"], len(row["data"]), row["data"][-1]] for row in FileReader(sys.argv[1]).get_next()])
    """
    copy = bucket.download(tmp_path / "copy")
    assert json.loads(in_mindspore(script, copy / "x1")) == [[row["id"], 70_001, row["data"][-1]] for row in found]
    assert command("verify", copy).returncode == 0


def test_the_bytes_are_those_of_a_local_file(bucket, tmp_path):
    """Long strings fill several raw pages and a large index, so parts settle out of order."""
    schema = {"text": {"type": "string"}, "data": {"type": "bytes"}}
    rows = [{"text": f"{i:09}" * 100, "data": bytes([i % 255 + 1]) * 700} for i in range(20_000)]
    for path in (bucket.url("x"), tmp_path / "x"):
        write(path, rows, schema, page_size=3_000_000)
    assert bucket.get("x")[1 << 16 :] == (tmp_path / "x").read_bytes()[1 << 16 :]
    assert bucket.get("x.db") == (tmp_path / "x.db").read_bytes()


def test_memory_does_not_grow_with_the_data_or_the_shards(bucket):
    script = """
        import mindrecord, support
        peak = lambda: int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) >> 10
        rows, before = support.numbered(range(40), 100_000), peak()
        with mindrecord.FileWriter(sys.argv[1], 20) as writer:
            writer.add_schema(support.NUMBERED)
            for _ in range(75):
                writer.write_raw_data(rows)
        print(peak() - before)
    """
    assert int(support.run(script, bucket.url("x"))) < 170
    assert len(mindrecord.open(bucket.url("x"))) == 3000


def test_the_other_writers(bucket):
    assert mindrecord.write({"id": list(range(50))}, bucket.url("a"), shards=2, storage_options=bucket.options) == 50
    ds.MindDataset(bucket.url("a"), shuffle=False).save(bucket.url("b"), storage_options=bucket.options)
    write(bucket.url("empty"), [])
    assert ids(bucket.url("a")) == ids(bucket.url("b")) == list(range(50)) and ids(bucket.url("empty")) == []
    mindrecord.set_enc_key("0123456789abcdef")
    assert ids(write(bucket.url("locked"), numbered(range(5)))) == list(range(5))
    assert b"header_size" not in bucket.get("locked")


def test_shards_that_roll_over_get_their_names(bucket):
    write(bucket.url("x"), numbered(range(110), 1000), shard_size=10_600)
    write(bucket.url("y"), numbered(range(3)), shard_size="1MB")
    assert bucket.names() == [*(f"x{number:02}{end}" for number in range(11) for end in ("", ".db")), "y", "y.db"]
    assert ids(bucket.url("x05")) == list(range(110)) and not bucket.open_uploads()


def test_sizes_are_small(bucket):
    mindrecord.write(numbered([1]), bucket.url("x"))
    assert ids(bucket.url("x")) == [1] and len(bucket.get("x")) < 6 << 20


def test_what_cannot_be_safe_is_refused(bucket, tmp_path):
    write(bucket.url("x"), numbered(range(4)), shards=2)
    write(bucket.url("one"), numbered(range(4)))
    local, names = write(tmp_path / "local", numbered([0])), bucket.names()
    with pytest.raises(RuntimeError, match="appending cannot be made safe in a bucket"):
        mindrecord.FileWriter.open_for_append(bucket.url("one"))
    for name, shards in [("x", 1), ("x", 2), ("x", 11), ("one", 2)]:
        with pytest.raises(RuntimeError, match="several objects cannot be replaced at once"):
            write(bucket.url(name), numbered([9]), shards=shards, overwrite=True)
    for name, options, text in [
        ("one", {}, "exists already"),
        ("new", {"compact": True}, "compact needs a second pass"),
    ]:
        with pytest.raises(RuntimeError, match=text):
            write(bucket.url(name), numbered([9]), **options)
    for arguments in [
        ("mv", bucket.url("x0"), bucket.url("y")),
        ("mv", local, bucket.url("y")),
        ("repair", bucket.url("x0")),
    ]:
        done = command(*arguments)
        assert done.returncode != 0 and "cannot be made safe in a bucket" in done.stderr
    assert bucket.names() == names and ids(bucket.url("x")) == [0, 1, 2, 3]
    assert ids(write(bucket.url("one"), numbered([9]), overwrite=True)) == [9]


def test_the_later_of_two_writers_is_refused(bucket):
    writer = mindrecord.FileWriter(bucket.url("x"))
    writer.add_schema(NUMBERED)
    writer.write_raw_data(numbered([1]))
    write(bucket.url("x"), numbered([2]))
    with pytest.raises(RuntimeError, match="exists already"):
        writer.commit()
    assert ids(bucket.url("x")) == [2] and not bucket.open_uploads()


@pytest.mark.parametrize("method", ["POST", "PUT"])
def test_a_write_that_is_given_up_lets_its_requests_end_and_leaves_nothing(bucket, method):
    # An abort misses an upload that is only beginning, and a server may keep a part that arrives meanwhile.
    under_way, bucket.proxy.delay = [], 0.3

    def watch(request):
        if request.method == "DELETE":
            under_way.append([other for other in bucket.proxy.log[:-1] if not other.answered])

    bucket.proxy.arrival = watch
    with pytest.raises(ZeroDivisionError), mindrecord.FileWriter(bucket.url("x")) as writer:
        writer.add_schema(NUMBERED)
        while not any(request.method == method for request in bucket.proxy.log):
            writer.write_raw_data(numbered([0], 1_000_000))
            time.sleep(0.02)
        if method == "PUT":
            assert bucket.open_uploads()
        1 / 0  # noqa: B018
    assert under_way == [[]]
    assert bucket.names() == [] and not bucket.open_uploads()


@pytest.mark.parametrize("rolling", [False, True])
def test_a_commit_that_fails_is_taken_back(bucket, rolling):
    def fault(request):
        return "503" if request.completes and request.name in ("x1", "x001") else None

    bucket.proxy.fault = fault
    shards = {"shard_size": 150} if rolling else {"shards": 3}
    with pytest.raises(RuntimeError, match="503 SlowDown"):
        write(bucket.url("x"), numbered(range(9)), storage_options={"max_retries": 3}, **shards)
    assert bucket.names() == [] and not bucket.open_uploads()


def test_a_writer_killed_in_its_commit_leaves_no_dataset(bucket):
    def is_last(request):
        return request.completes and request.name == "x0"

    bucket.proxy.fault = lambda request: "hang" if is_last(request) else None
    script = "import support; support.write(sys.argv[1], support.numbered(range(9)), shards=3)"
    with subprocess.Popen(support.command(script, bucket.url("x"))) as process:
        while not any(map(is_last, bucket.proxy.log)) and process.poll() is None:
            time.sleep(0.05)
        process.kill()
    assert bucket.names()[1:] == ["x0.db", "x1", "x1.db", "x2", "x2.db"]
    for name in ("x", "x0", "x1", "x*", ""):
        with pytest.raises(RuntimeError, match=r"no such dataset|this shard is missing"):
            read(bucket.url(name))
    bucket.proxy.fault = lambda request: None
    assert ids(write(bucket.url("x"), numbered(range(6)), shards=3)) == list(range(6))
    assert len(bucket.names()) == 6 and not bucket.open_uploads()


def test_the_command(bucket, tmp_path):
    (tmp_path / "t.csv").write_text("id,name\n1,a\n2,b\n3,c\n")
    for arguments in [
        ("convert", tmp_path / "t.csv", bucket.url("t"), "--shards", 2),
        ("convert", bucket.url("t0"), bucket.url("u"), "--where", "id > 1"),
        ("info", bucket.url("t")),
        ("verify", bucket.url("t")),
        ("stats", bucket.url("t")),
        ("export", bucket.url("u"), tmp_path / "u.csv"),
    ]:
        done = command(*arguments)
        assert done.returncode == 0, (arguments, done.stderr)
    assert (tmp_path / "u.csv").read_text().split() == ["id,name", "2,b", "3,c"]
    assert [json.loads(line)["id"] for line in command("cat", bucket.url("t1")).stdout.splitlines()] == [1, 2, 3]
    assert "export to a local path" in command("export", bucket.url("u"), bucket.url("u.csv")).stderr
