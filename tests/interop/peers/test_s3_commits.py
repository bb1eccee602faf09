"""Two writers in a bucket, of which the first is cut off or stalled at each of its requests in turn."""

import concurrent.futures
import itertools
import os
import subprocess
import sys
import threading

import mindrecord
import pytest
import s3_servers
import support
from support import ids, numbered, read, write

FIRST, SECOND, OLD = [1, 2, 3], [4, 5, 6], [7]
REFUSAL = b"HTTP/1.1 403 Forbidden\r\nContent-Length: 41\r\n\r\n<Error><Code>QuotaExceeded</Code></Error>"
NOT_IMPLEMENTED = b"HTTP/1.1 501 No\r\nContent-Length: 42\r\n\r\n<Error><Code>NotImplemented</Code></Error>"
LAYOUTS = {"one": {"shards": 1}, "two": {"shards": 2}, "three": {"shards": 3}, "rolling": {"shard_size": 150}}


def attempt(url, numbers, port, layout, overwrite=False):
    """Returns whether the write was reported as done."""
    options = s3_servers.options(port, max_retries=0)
    try:
        write(url, numbered(numbers), overwrite=overwrite, storage_options=options, **LAYOUTS[layout])
    except RuntimeError:
        return False
    return True


def stored(url):
    try:
        return sorted(ids(url))
    except RuntimeError as error:
        assert "no such dataset" in str(error)
        return None


def is_sound(url):
    return subprocess.run([sys.executable, "-m", "mindrecord", "verify", url], capture_output=True).returncode == 0


def files(bucket, folder):
    return [name.split("/", 1)[1] for name in bucket.names() if name.startswith(f"{folder}/")]


def from_request(number, fault):
    """The fault for every request from this one on. Its `was_met` tells whether there were so many."""
    numbers = itertools.count()

    def choose(request):
        if next(numbers) >= number:
            choose.was_met.set()
            return fault

    choose.was_met = threading.Event()
    return choose


@pytest.fixture
def faulty(minio):
    with s3_servers.Proxy(minio[0]) as proxy:
        yield proxy


@pytest.mark.parametrize(("first", "second"), [("one", "one"), ("three", "two"), ("three", "one"), ("rolling", "two")])
def test_after_a_write_that_was_cut_off_the_next_leaves_a_prefix_that_opens(bucket, faulty, first, second):
    for number in itertools.count():
        faulty.fault = from_request(number, REFUSAL)
        url, folder = bucket.url(f"{number}/x"), bucket.url(f"{number}/")
        is_done = attempt(url, FIRST, faulty.port, first)
        found = stored(folder)
        assert found == FIRST or (found is None and not is_done)
        if found is None:
            assert attempt(url, SECOND, bucket.proxy.port, second) and stored(folder) == SECOND
            assert len([name for name in files(bucket, number) if name[0] != "."]) == 2 * LAYOUTS[second]["shards"]
        if not faulty.fault.was_met.is_set():
            break
    assert is_done and number > 8


def test_an_overwrite_that_is_cut_off_leaves_the_old_or_the_new_dataset_with_its_index(bucket, faulty, tmp_path):
    indexes, outcomes = {}, set()
    for numbers in (OLD, FIRST):
        write(tmp_path / "x", numbered(numbers), overwrite=True)
        indexes[tuple(numbers)] = (tmp_path / "x.db").read_bytes()
    for number in itertools.count():
        url = write(bucket.url(f"{number}/x"), numbered(OLD))
        faulty.fault = from_request(number, REFUSAL)
        is_done = attempt(url, FIRST, faulty.port, "one", overwrite=True)
        found = stored(url)
        assert found == FIRST or (found == OLD and not is_done)
        is_in_place = bucket.get(f"{number}/x.db") == indexes[tuple(found)]
        outcomes.add((found == FIRST, is_in_place))
        if not is_in_place:
            assert is_sound(url)
            subprocess.run([sys.executable, "-m", "mindrecord", "repair", url], check=True)
            assert bucket.get(f"{number}/x.db") == indexes[tuple(found)] and files(bucket, number) == ["x", "x.db"]
        if not faulty.fault.was_met.is_set():
            break
    assert outcomes == {(False, True), (True, False), (True, True)} and files(bucket, number) == ["x", "x.db"]


@pytest.mark.parametrize(
    ("first", "second", "kind"),
    [
        ("one", "one", "new"),
        ("two", "three", "new"),
        ("rolling", "two", "new"),
        ("two", "two", "failing"),
        ("one", "one", "overwrite"),
    ],
)
@pytest.mark.parametrize("has_conditions", [False, True])
def test_a_stalled_writer_never_harms_one_that_overtakes_it(
    bucket, faulty, tmp_path, first, second, kind, has_conditions
):
    def without_conditions(request):
        return NOT_IMPLEMENTED if request.is_conditional and not has_conditions else None

    bucket.proxy.fault, overwrite = without_conditions, kind == "overwrite"
    indexes = {}
    for numbers, layout in [(FIRST, first), (SECOND, second)]:
        (tmp_path / str(numbers)).mkdir()
        write(tmp_path / str(numbers) / "x", numbered(numbers), **LAYOUTS[layout])
        indexes[tuple(numbers)] = {path.name: path.read_bytes() for path in (tmp_path / str(numbers)).glob("*.db")}
    for number in itertools.count():
        url, go_on = bucket.url(f"{number}/x"), threading.Event()
        if overwrite:
            write(url, numbered(OLD))
        stall = from_request(number, go_on)
        faulty.hold = stall
        faulty.fault = lambda request: (
            REFUSAL if kind == "failing" and request.completes and request.name == "x0" else without_conditions(request)
        )
        with concurrent.futures.ThreadPoolExecutor() as threads:
            slow = threads.submit(attempt, url, FIRST, faulty.port, first, overwrite)
            assert support.soon(lambda: slow.done() or stall.was_met.is_set(), 60)  # noqa: B023
            fast_is_done = attempt(url, SECOND, bucket.proxy.port, second, overwrite)
            go_on.set()
        done = [numbers for numbers, is_done in [(FIRST, slow.result()), (SECOND, fast_is_done)] if is_done]
        found = stored(bucket.url(f"{number}/"))
        assert found in done if overwrite else done == [found] or (kind == "failing" and not done and not found)
        for name, contents in indexes.get(tuple(found or ()), {}).items():
            assert bucket.get(f"{number}/{name}") == contents
        if not stall.was_met.is_set():
            break
    assert number > 8


@pytest.mark.parametrize("overwrite", [False, True])
def test_an_object_that_another_program_stores_at_the_last_moment_is_not_replaced(bucket, faulty, overwrite):
    def intrude(request):
        if request.completes and request.name == "x":
            bucket.put("x", b"another program's")

    if overwrite:
        write(bucket.url("x"), numbered(OLD))
    faulty.arrival = intrude
    assert not attempt(bucket.url("x"), FIRST, faulty.port, "one", overwrite)
    assert bucket.get("x") == b"another program's" and not bucket.open_uploads()


def test_a_set_that_has_lost_its_first_shard_is_not_taken_for_the_remains_of_a_write(bucket):
    write(bucket.url("x"), numbered(FIRST), shards=3)
    bucket.delete("x0"), bucket.delete("x0.db")
    with pytest.raises(RuntimeError, match="this shard is missing"):
        read(bucket.url())
    with pytest.raises(RuntimeError, match="exists already"):
        write(bucket.url("x"), numbered(SECOND), shards=2)
    write(bucket.url("x"), numbered(SECOND), shards=2, overwrite=True)
    assert bucket.names() == ["x0", "x0.db", "x1", "x1.db"]


@pytest.mark.parametrize("options", [{}, {"shard_num": 2}, {"shard_size": "30MB"}, {"overwrite": True}])
def test_pages_grow_for_a_large_row(bucket, options):
    rows = [*numbered(range(40), 1_000_000), *numbered([40], 5 << 20), *numbered([41], 9 << 20), *numbered([42])]
    with mindrecord.FileWriter(bucket.url("数 据+x"), **options) as writer:
        writer.add_schema(support.NUMBERED)
        for row in rows:
            writer.write_raw_data([row])
    assert sorted(read(bucket.url("数 据+x")), key=lambda row: row["id"]) == rows and is_sound(bucket.url("数 据+x"))
    assert not any(os.path.dirname(name) for name in bucket.names()) and not bucket.open_uploads()
