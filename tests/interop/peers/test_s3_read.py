"""Reading from a bucket: what is read, and what it costs."""

import json
import os
import pickle
import select
import signal
import subprocess
import time

import mindrecord
import mindrecord.dataset as ds
import pytest
import s3_servers
import support
from documents import corpus, epoch, iterate
from support import ids, numbered, read, write


def order(dataset):
    return [int(row["id"]) for row in dataset.create_dict_iterator(num_epochs=1, output_numpy=True)]


def stored(bucket, rows, **options):
    """Writes a dataset called ``x``, and clears the log."""
    first = write(bucket.url("x"), rows, page_size=1 << 20, **options)
    bucket.proxy.log.clear()
    return first


def test_every_way_to_name_a_dataset(bucket):
    write(bucket.url("a/训 练+%x"), numbered(range(6)), shards=3)
    write(bucket.url("b/y"), numbered(range(6, 9)))
    bucket.put("a/notes.txt", b"no data")
    bucket.put("a/empty", b"")
    for name in ("a/训 练+%x1", "a/训 练+%x", "a", "a/", "a/训*"):
        assert ids(bucket.url(name)) == list(range(6)), name
    assert ids(bucket.url("*/*")) == list(range(9))
    assert ids([bucket.url("b/y"), bucket.url("a/训 练+%x2")]) == [6, 7, 8, 4, 5]
    assert [row["id"] for row in mindrecord.open(bucket.url("a"), where="label == 1")] == [1, 4]
    with pytest.raises(FileNotFoundError, match="no such dataset"):
        mindrecord.open(bucket.url("c"))


def test_opening_takes_two_small_requests_for_each_shard_and_no_padding(bucket):
    stored(bucket, numbered(range(120)), shards=12)
    bucket.proxy.delay, bucket.proxy.most_active = 0.2, 0
    assert len(mindrecord.open(bucket.url("x03"))) == 120
    header_ends = {name: 8 + int.from_bytes(bucket.get(name)[:8], "little") for name in bucket.names()}
    assert len(bucket.proxy.log) == 24 and bucket.proxy.most_active >= 8
    assert all(request.range.stop <= header_ends[request.name] for request in bucket.proxy.log)


def test_a_rank_fetches_its_own_rows_at_once_in_the_local_order(bucket, tmp_path):
    rows = numbered(range(400), 50_000)
    remote, local = stored(bucket, rows, shards=2), write(tmp_path / "x", rows, shards=2, page_size=1 << 20)
    bucket.proxy.delay = 0.05
    ds.config.set_seed(5)
    batches = [
        [(batch["id"].tolist(), batch["data"].tobytes()) for batch in pipeline.create_dict_iterator(1, True)]
        for pipeline in (ds.MindDataset(path, num_shards=4, shard_id=1).batch(25) for path in (remote, local))
    ]
    assert batches[0] == batches[1] and len(batches[0]) == 4
    assert bucket.proxy.fetched < 1.2 * 100 * 50_000 and bucket.proxy.most_active >= 15


def test_neighbours_share_a_request(bucket):
    rows = mindrecord.open(stored(bucket, numbered(range(1000), 100)))
    wanted = [7, 3, 900, 5, 4, 901, 3]
    assert rows.__getitems__(wanted) == numbered(wanted, 100)
    # Two for the header, one each for the offsets and the numbers, and two for the blobs.
    assert len(bucket.proxy.log) <= 7


def test_a_block_shuffle_needs_few_requests_and_ranks_share_the_rows(bucket, tmp_path):
    rows = numbered(range(20_001), 200)
    remote, local = stored(bucket, rows), write(tmp_path / "x", rows)
    ds.config.set_seed(1)

    def rank(path, number):
        return ds.MindDataset(path, num_shards=2, shard_id=number, shuffle_block=500, equal_shards=False)

    shares = [order(rank(remote, number)) for number in (0, 1)]
    assert len(bucket.proxy.log) < 400
    assert shares == [order(rank(local, number)) for number in (0, 1)]
    assert sorted(shares[0] + shares[1]) == list(range(20_001))
    epochs = order(ds.MindDataset(local, shuffle_block=500).repeat(2))
    assert epochs[:20_001] != epochs[20_001:] and sorted(epochs) == sorted(2 * list(range(20_001)))


@pytest.mark.parametrize("block", [None, 16])
def test_a_run_resumes_from_the_bucket_or_from_a_local_copy(bucket, tmp_path, block):
    remote = stored(bucket, numbered(range(200)), shards=2)

    def start(path):
        ds.config.set_seed(3)
        dataset = ds.MindDataset(path, shuffle_block=block, storage_options=bucket.options).batch(8)
        return dataset.create_dict_iterator(num_epochs=1, output_numpy=True)

    first = start(remote)
    [next(first) for _ in range(7)]
    state = json.dumps(first.state_dict())
    assert s3_servers.KEY not in state and s3_servers.SECRET not in state
    rest = [batch["id"].tolist() for batch in first]
    for path in (remote, bucket.download(tmp_path / "copy")):
        again = start(path)
        again.load_state_dict(json.loads(state))
        assert [batch["id"].tolist() for batch in again] == rest and len(rest) == 18


def test_files_of_mindspore_stream(bucket, tmp_path, in_mindspore):
    script = """
        from mindspore.mindrecord import FileWriter
        writer = FileWriter(sys.argv[1], 2)
        writer.set_header_size(1 << 20)
        writer.set_page_size(8 << 20)
        writer.add_schema({"id": {"type": "int64"}, "data": {"type": "bytes"}}, "")
        writer.write_raw_data([{"id": i, "data": bytes([i % 251]) * (40_000 + i)} for i in range(500)])
        writer.commit()
    """
    in_mindspore(script, tmp_path / "x")
    for file in tmp_path.iterdir():
        bucket.put(file.name, file.read_bytes())
    rows, local = mindrecord.open(bucket.url("x0")), mindrecord.open(tmp_path / "x0")
    assert rows.__getitems__([3, 240, 499]) == local.__getitems__([3, 240, 499])
    assert bucket.proxy.fetched < 500_000
    assert list(rows) == list(local)
    bucket.delete("x1.db")
    assert read(bucket.url("x0")) == list(local)


def test_a_listing_goes_past_a_thousand_keys(bucket, minio):
    write(bucket.url("z"), numbered(range(3)))
    # The server keeps each object in a folder, so one small object can be multiplied quickly.
    bucket.put("other.db", b"")
    folder = minio[1] / bucket.url()[len("s3://") :]
    for number in range(1100):
        (folder / f"{number}.db").mkdir()
        os.link(folder / "other.db" / "xl.meta", folder / f"{number}.db" / "xl.meta")
    assert ids(bucket.url()) == [0, 1, 2]
    assert any("continuation-token" in request.target for request in bucket.proxy.log)


def test_an_object_that_is_replaced_or_removed_is_an_error(bucket):
    rows = mindrecord.open(stored(bucket, numbered(range(100))))
    stored(bucket, numbered(range(100, 200)), overwrite=True)
    with pytest.raises(RuntimeError, match="x: the object was replaced"):
        rows[5]
    rows = mindrecord.open(bucket.url("x"))
    bucket.delete("x")
    with pytest.raises(RuntimeError, match="replaced or removed"):
        rows[5]


def test_the_cache_serves_a_second_reader_but_no_stale_rows(bucket, tmp_path):
    rows, options = numbered(range(300), 9_000), {"cache_dir": tmp_path / "cache"}
    path = stored(bucket, rows)
    assert read(path, storage_options=options) == rows
    bucket.proxy.log.clear()
    assert mindrecord.open(path, storage_options=options)[::-7] == rows[::-7]
    assert len(bucket.proxy.log) == 1
    stored(bucket, rows[::-1], overwrite=True)
    assert read(path, storage_options=options) == rows[::-1]
    assert [file.name for file in (tmp_path / "cache").iterdir()] == ["mindrecord-cache"]


def traffic(bucket, dataset, rows):
    """The requests and the bytes of an epoch."""
    bucket.proxy.log.clear()
    assert sorted(order(dataset)) == list(range(rows))
    return len(bucket.proxy.log), bucket.proxy.fetched


@pytest.mark.parametrize(("size", "rows", "saving"), [(3000, 8000, 100), (100_000, 800, 10)])
def test_blocks_take_a_small_share_of_the_requests_also_before_a_shuffle(bucket, size, rows, saving):
    path = bucket.url("x")
    mindrecord.write(numbered(range(rows), size), path, storage_options=bucket.options)
    blocks = ds.MindDataset(path, shuffle_block=True)
    for dataset in (blocks, blocks.shuffle(rows // 2), ds.MindDataset(path, shuffle=False).shuffle(rows // 2)):
        requests, fetched = traffic(bucket, dataset, rows)
        assert requests < rows / saving and fetched < 1.05 * rows * size


@pytest.mark.parametrize("block", [None, 4])
def test_a_cache_of_half_the_data_saves_half_of_the_bytes_and_requests(bucket, tmp_path, block):
    path = stored(bucket, numbered(range(300), 100_000))
    ds.config.set_seed(0)
    without = traffic(bucket, ds.MindDataset(path, shuffle_block=block), 300)
    for seed in (1, 2):
        ds.config.set_seed(seed)
        options = {"cache_dir": tmp_path / "cache", "cache_size": "15MB"}
        cached = traffic(bucket, ds.MindDataset(path, shuffle_block=block, storage_options=options), 300)
    assert cached[0] < 0.56 * without[0] and cached[1] < 0.56 * without[1]


def test_the_statistics_name_a_slow_bucket_and_what_would_help(bucket):
    path = stored(bucket, numbered(range(64), 5000))
    bucket.proxy.delay = 0.05
    for block, advice in ((None, "shuffle_block"), (True, "cache_dir")):
        rows = ds.MindDataset(path, shuffle_block=block).batch(8).create_tuple_iterator(num_epochs=1)
        assert len(list(rows)) == 8
        assert rows.stats().bottleneck == "read" and "bucket" in rows.stats().advice and advice in rows.stats().advice


def test_a_small_cache_is_shared_by_processes_that_get_killed(bucket, tmp_path):
    rows, cache = numbered(range(300), 20_000), tmp_path / "cache"
    path = stored(bucket, rows)
    script = """
        import mindrecord, support
        while True:
            found = support.read(sys.argv[1], storage_options={"cache_dir": sys.argv[2], "cache_size": "3MB"})
            assert found == support.numbered(range(300), 20_000)
            print(flush=True)
    """
    others = [subprocess.Popen(support.command(script, path, cache), stdout=subprocess.PIPE) for _ in range(2)]
    try:
        assert all(other.stdout.readline() for other in others for _ in range(2))
    finally:
        for other in others:
            other.kill()
            other.communicate()
    assert [other.returncode for other in others] == [-signal.SIGKILL] * 2
    assert read(path, storage_options={"cache_dir": cache, "cache_size": "3MB"}) == rows
    assert 0 < sum(file.stat().st_blocks * 512 for file in cache.glob("*/*")) <= 3_050_000


def test_forked_workers_and_pickles_read_on(bucket):
    path = stored(bucket, numbered(range(64)))
    script = """
        import mindrecord, torch
        rows = mindrecord.open(sys.argv[1], ["id", "data"])
        assert rows[0]["id"] == 0
        loader = torch.utils.data.DataLoader(rows, 8, num_workers=2, multiprocessing_context="fork")
        assert [int(number) for batch in loader for number in batch["id"]] == list(range(64))
        assert rows[63]["id"] == 63
    """
    support.run(script, path)
    rows = mindrecord.open(path, storage_options=bucket.options)
    assert pickle.loads(pickle.dumps(rows))[9]["id"] == 9 and s3_servers.SECRET not in repr(rows)


@pytest.mark.parametrize("opener", ["mindrecord.open", "mindrecord.dataset.MindDataset"])
def test_credentials_reach_spawned_workers_and_no_other_pickle(bucket, monkeypatch, opener):
    script = f"""
        import copy, multiprocessing, pickle, mindrecord.dataset, s3_servers
        dataset = {opener}(sys.argv[1], storage_options={bucket.options})
        pickled = pickle.dumps(dataset)
        assert s3_servers.SECRET.encode() not in pickled and s3_servers.KEY.encode() not in pickled
        assert len(pickle.loads(pickled)) == len(copy.deepcopy(dataset)) == 9
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            assert pool.apply(len, [dataset]) == 9
            load = "len(__import__('pickle').loads(pickled))"
            pool.apply_async(eval, [load, dict(pickled=pickled)], error_callback=print).wait()
    """
    path = stored(bucket, numbered(range(9)))
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
    assert "refused the credentials" in support.run(script, path)


def test_no_thread_or_descriptor_stays(bucket):
    script = """
        import os, mindrecord.dataset as ds, support
        used = lambda: [len(os.listdir(f"/proc/self/{what}")) for what in ("task", "fd")]
        before = used()
        for number in range(3):
            path = support.write(sys.argv[1] + "abc"[number], support.numbered(range(100)), shards=3)
            next(ds.MindDataset(path).batch(10).create_dict_iterator(1, True))
        assert support.soon(lambda: used() == before, 5), (before, used())
    """
    support.run(script, bucket.url())


@pytest.mark.parametrize(
    ("call", "stalls"),
    [
        ("mindrecord.open(path)", lambda request: request.name == "x1"),
        ("support.read(path)", lambda request: request.range.start > 1 << 16),
        ("rows = mindrecord.open(path); [0 for row in rows]", lambda request: request.range.start > 4 << 20),
        ("list(ds.MindDataset(path).create_dict_iterator(1, True))", lambda request: request.range.start > 1 << 16),
        ("support.write(path + 'y', support.numbered(range(9)))", lambda request: request.method == "PUT"),
        (
            "with mindrecord.FileWriter(path + 'y') as writer: writer.add_schema(support.NUMBERED); "
            "writer.write_raw_data(support.numbered(range(30), 1_000_000)); signal.pause()",
            lambda request: request.method == "PUT",
        ),
    ],
)
def test_ctrl_c_ends_a_wait_for_the_server(bucket, call, stalls):
    path = stored(bucket, numbered(range(300), 50_000), shards=3)
    bucket.proxy.fault = lambda request: "hang" if stalls(request) else None
    script = f"""
        import mindrecord, mindrecord.dataset as ds, signal, support
        signal.signal(signal.SIGINT, signal.default_int_handler)
        path = sys.argv[1]
        try:
            {call}
        except KeyboardInterrupt:
            pass
        print("stopped", flush=True)
    """
    with subprocess.Popen(support.command(script, path), stdout=subprocess.PIPE) as process:
        try:
            while not any(map(stalls, bucket.proxy.log)):
                assert process.poll() is None
                time.sleep(0.05)
            time.sleep(0.3)
            process.send_signal(signal.SIGINT)
            assert select.select([process.stdout], [], [], 1)[0] and process.stdout.readline() == b"stopped\n"
            assert process.wait(5) == 0
        finally:
            process.kill()
    assert not bucket.open_uploads()


@pytest.mark.parametrize("mode", ["cut", "whole"])
def test_packs_are_those_of_local_files(bucket, tmp_path, mode):
    ds.config.set_seed(1)
    paths = [corpus(path, list(range(40)) * 3, 2) for path in (bucket.url("x"), tmp_path / "x")]
    remote, local = (epoch(iterate(ds.MindDataset(path).pack(["x", "y"], 64, mode).batch(4))) for path in paths)
    assert remote == local != []


def test_a_search_fetches_little_of_the_index_and_no_row(bucket):
    path = stored(bucket, numbered(range(20_000)), index=["id"])
    assert len(mindrecord.open(path, where="15 <= id < 20")) == 5
    assert len(bucket.proxy.log) <= 7
