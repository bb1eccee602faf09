"""Ray Data as a source and as a destination, on a cluster of this one machine."""

import json
import os
import pickle
import runpy
import shutil
import signal
import sys
import tempfile
import threading
from fractions import Fraction
from pathlib import Path

import mindrecord
import numpy as np
import pyarrow as pa
import pytest
import ray
import support
from mindrecord._integrations.ray.datasets import _MindRecord
from mindrecord.ray import read_mindrecord, write_mindrecord
from ray.data.extensions import ArrowTensorArray
from support import ids, numbered, read, write


@pytest.fixture(scope="module", autouse=True)
def cluster(minio):
    # The paths of Ray's sockets must be short.
    folder = tempfile.mkdtemp(prefix="ray", dir="/tmp")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HOME", folder)
        patch.setenv("RAY_USAGE_STATS_ENABLED", "0")
        # Or Ray looks for the machine's address by the route to a public one. It read the variable on import.
        patch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
        patch.setattr("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False)
        patch.setenv("PYTHONPATH", os.pathsep.join(map(os.path.abspath, sys.path)))
        ray.init(
            address="local",
            num_cpus=2,
            num_gpus=0,
            object_store_memory=300 << 20,
            include_dashboard=False,
            _node_ip_address="127.0.0.1",
            _temp_dir=folder,
        )
        context = ray.data.DataContext.get_current()
        context.enable_progress_bars, context.execution_options.preserve_order = False, True
        yield
        ray.shutdown()
    shutil.rmtree(folder, ignore_errors=True)


def blocks(*lists_of_rows):
    return ray.data.from_arrow([pa.Table.from_pylist(rows) for rows in lists_of_rows])


def test_one_shard_spreads_over_tasks(tmp_path):
    rows = numbered(range(300), 1000)
    dataset = read_mindrecord(write(tmp_path / "x", rows), override_num_blocks=4).materialize()
    sizes = [len(block) for block in ray.get(dataset.to_arrow_refs())]
    assert len(sizes) == 4 and max(sizes) < 100
    assert dataset.take_all() == rows


def test_columns_and_a_condition_from_a_bucket(bucket):
    path = write(bucket.url("x"), numbered(range(300), 10_000), shards=3, page_size=1 << 18)
    dataset = read_mindrecord(path, ["id"], "label == 1", storage_options=bucket.options, override_num_blocks=5)
    assert dataset.take_all() == [{"id": number} for number in range(1, 300, 3)]
    assert bucket.proxy.fetched < 1_000_000
    assert bucket.options["secret_access_key"] not in repr(dataset) + dataset.stats()
    source = _MindRecord(path, None, None, bucket.options)
    assert bucket.options["secret_access_key"].encode() not in pickle.dumps(source)
    with pytest.raises(ValueError, match="nope"):
        read_mindrecord(path, where="nope == 1")


def test_a_dataset_takes_its_credentials_to_a_task(bucket):
    rows = mindrecord.open(write(bucket.url("x"), numbered(range(9))), storage_options=bucket.options)
    as_argument, in_closure = ray.remote(lambda given: len(given)), ray.remote(lambda: len(rows))
    assert ray.get([as_argument.remote(rows), in_closure.remote()]) == [9, 9]


def test_an_empty_dataset_and_one_that_has_changed(tmp_path):
    assert read_mindrecord(write(tmp_path / "empty", [])).take_all() == []
    assert write_mindrecord(ray.data.from_arrow(pa.table({"id": pa.array([], "int64")})), tmp_path / "none") == 0
    assert mindrecord.open(tmp_path / "none").schema == {"id": {"type": "int64"}}
    dataset = read_mindrecord(write(tmp_path / "x", numbered(range(5))))
    write(tmp_path / "x", numbered(range(5, 10)), overwrite=True)
    with pytest.raises(RuntimeError, match="has changed"):
        dataset.take_all()


def test_tasks_write_one_set_that_mindspore_opens_by_any_name(tmp_path, bucket, in_mindspore):
    rows = numbered(range(100))
    dataset = blocks(rows[:7], rows[7:90], rows[90:])
    (tmp_path / "local").mkdir()
    write(tmp_path / "local/x", numbered([0]), shards=11)
    assert write_mindrecord(dataset, tmp_path / "local/x", shards=3, overwrite=True) == 100
    assert write_mindrecord(dataset, bucket.url("x"), shards=3, storage_options=bucket.options) == 100
    assert sorted(os.listdir(tmp_path / "local")) == bucket.names() == ["x0", "x0.db", "x1", "x1.db", "x2", "x2.db"]
    assert [request.name for request in bucket.proxy.log if request.completes][5:] == ["x0"]
    assert read(tmp_path / "local/x2") == read(bucket.url("x1")) == rows
    script = """
        from mindspore.mindrecord import FileReader
        print([[row["id"] for row in FileReader(path).get_next()] for path in sys.argv[1:]])
    """
    found = in_mindspore(script, tmp_path / "local/x2", bucket.download(tmp_path / "copy") / "x1")
    assert json.loads(found) == [list(range(100))] * 2


def test_a_round_trip_keeps_the_schema(tmp_path):
    data = {"label": np.arange(6, dtype="uint8") % 2, "box": np.arange(48, dtype="float32").reshape(6, 2, 4)}
    mindrecord.write(data, tmp_path / "x", classes={"label": ["cat", "dog"]})
    write_mindrecord(read_mindrecord(tmp_path / "x"), tmp_path / "y", shards=2)
    assert support.exact(read(tmp_path / "y")) == support.exact(read(tmp_path / "x"))
    assert mindrecord.open(tmp_path / "y").class_names() == ["cat", "dog"]


def test_shards_agree_on_shapes_index_and_pages(bucket):
    small = [{"ids": [1, 2], "text": "a", "data": b"x"}] * 2
    large = [{"ids": [1, 2, 3], "text": "b" * 5000, "data": b"y" * (5 << 20)}] * 2
    write_mindrecord(blocks(small, large), bucket.url("x"), shards=2, storage_options=bucket.options)
    assert [{**row, "ids": row["ids"].tolist()} for row in read(bucket.url("x"))] == small + large
    assert not bucket.open_uploads()


def test_tensors_keep_their_shapes(tmp_path):
    def row(number):
        return {"fixed": np.full((2, 3), number, "uint8"), "free": np.arange(2 * number + 2, dtype="f4").reshape(-1, 2)}

    rows = [row(number) for number in range(6)]
    write_mindrecord(ray.data.from_items(rows, override_num_blocks=2), tmp_path / "x", shards=3)
    assert support.exact(read(tmp_path / "x")) == support.exact(rows)


ARRAYS = {
    "image": {"type": "uint8", "shape": [4, 4, 3]},
    "vector": {"type": "float32", "shape": [5]},
    "tokens": {"type": "int32", "shape": [-1]},
    "boxes": {"type": "float16", "shape": [-1, 4]},
    "masks": {"type": "bool", "shape": [2, -1, 3]},
}


def arrays(path):
    def array(field, number):
        shape = [number % 4 if axis == -1 else axis for axis in field["shape"]]
        return (np.arange(np.prod(shape)).reshape(shape) % 3 * number).astype(field["type"])

    rows = [{"id": n, **{name: array(field, n) for name, field in ARRAYS.items()}} for n in range(9)]
    return write(path, rows, {"id": {"type": "int64"}, **ARRAYS}, shards=3)


STEPS = {
    "nothing": lambda rows: rows,
    "map": lambda rows: rows.map(lambda row: row),
    "numpy": lambda rows: rows.map_batches(lambda batch: batch, batch_size=2),
    "pandas": lambda rows: rows.map_batches(lambda batch: batch, batch_format="pandas", batch_size=4),
}


@pytest.mark.parametrize("step", STEPS)
def test_types_and_shapes_survive_a_function(tmp_path, step):
    path = arrays(tmp_path / "x")
    write_mindrecord(STEPS[step](read_mindrecord(path)), tmp_path / "y", shards=5)
    assert mindrecord.open(tmp_path / "y").schema == mindrecord.open(path).schema
    assert support.exact(read(tmp_path / "y")) == support.exact(read(path))


def test_a_read_that_matches_nothing_is_written_with_its_schema(tmp_path):
    path = arrays(tmp_path / "x")
    assert write_mindrecord(read_mindrecord(path, where="id < 0"), tmp_path / "none") == 0
    assert write_mindrecord(read_mindrecord(path, where="id == 5"), tmp_path / "one") == 1
    assert mindrecord.open(tmp_path / "none").schema == mindrecord.open(tmp_path / "one").schema
    assert mindrecord.open(tmp_path / "none").schema == mindrecord.open(path).schema


def test_a_pickle_is_stored_only_on_request(tmp_path):
    dataset = ray.data.range(2).map(lambda row: {"share": Fraction(row["id"], 3)}).materialize()
    with pytest.raises(ValueError, match="column 'share' holds Python objects"):
        write_mindrecord(dataset, tmp_path / "x")
    assert os.listdir(tmp_path) == []
    write_mindrecord(dataset, tmp_path / "x", types={"share": bytes})
    assert [pickle.loads(row["share"]) for row in read(tmp_path / "x")] == [0, Fraction(1, 3)]


def test_tensors_in_structs_missing_ones_and_ones_that_fit_no_field(tmp_path):
    tensors = ArrowTensorArray.from_numpy(np.ones((2, 2, 3), "int16"))
    write_mindrecord(ray.data.from_arrow(pa.table({"a": pa.StructArray.from_arrays([tensors], ["b"])})), tmp_path / "x")
    assert mindrecord.open(tmp_path / "x").schema == {"a.b": {"type": "int16", "shape": [2, 3]}}

    def column(*values):
        return ray.data.from_items([{"a": value} for value in values], override_num_blocks=1)

    with pytest.raises(ValueError, match="one axis only"):
        write_mindrecord(column(np.ones((1, 2)), np.ones((2, 1))), tmp_path / "y")
    with pytest.warns(UserWarning, match="1 missing value"):
        write_mindrecord(column(np.ones(2, "i4"), None, np.zeros(2, "i4")), tmp_path / "y")
    assert [row["a"].tolist() for row in read(tmp_path / "y")] == [[1, 1], [], [0, 0]]


def test_only_unfinished_tasks_are_cancelled(tmp_path, bucket, monkeypatch):
    cancel, were_finished = ray.cancel, []

    def watched(task, **options):
        were_finished.append(bool(ray.wait([task], timeout=0)[0]))
        cancel(task, **options)

    monkeypatch.setattr(ray, "cancel", watched)
    bucket.proxy.fault = lambda request: "hang" if request.method == "PUT" and request.name == "x0" else None
    dataset = blocks([{"n": 1}], [{"n": 300}])
    with pytest.raises(ValueError, match="300"):
        write_mindrecord(dataset, bucket.url("x"), shards=2, types={"n": "uint8"}, storage_options=bucket.options)
    assert were_finished == [False] and bucket.names() == []


@pytest.mark.parametrize("remote", [False, True])
def test_a_task_that_fails_leaves_nothing(tmp_path, bucket, remote):
    path, options = bucket.url("x") if remote else tmp_path / "x", {"shards": 2, "storage_options": bucket.options}
    dataset = blocks([{"n": 1}] * 2, [{"n": 1}, {"n": 300}])
    with pytest.raises(ValueError, match="300"):
        write_mindrecord(dataset, path, types={"n": "uint8"}, **options)
    assert os.listdir(tmp_path) == bucket.names() == [] and not bucket.open_uploads()


def test_shards_of_different_types_are_refused(tmp_path):
    with pytest.raises(ValueError, match="'n' is float64 and int64 in different shards"):
        write_mindrecord(blocks([{"n": 1}] * 2, [{"n": 1}, {"n": None}]), tmp_path / "x", shards=2)
    assert os.listdir(tmp_path) == []


def writing_workers():
    """The workers of this cluster that are in a writing task."""
    import psutil

    def is_writing(process):
        try:
            return "_write_shard" in " ".join(process.cmdline())
        except psutil.Error:
            return False

    return [process.pid for process in psutil.Process().children(recursive=True) if is_writing(process)]


def test_a_task_killed_in_its_upload_is_run_again(bucket):
    rows, killed = numbered(range(300), 100_000), []

    def kill_once(request):
        if request.name == "x1" and "partNumber=1&" in request.target and not killed:
            killed.extend(writing_workers())
            for worker in killed:
                os.kill(worker, signal.SIGKILL)

    bucket.proxy.fault = kill_once
    write_mindrecord(blocks(rows), bucket.url("x"), shards=2, storage_options=bucket.options)
    assert killed and read(bucket.url("x")) == rows
    assert bucket.names() == ["x0", "x0.db", "x1", "x1.db"] and not bucket.open_uploads()


def test_a_task_killed_in_its_local_write_is_run_again(tmp_path):
    killed, done = [], threading.Event()

    def kill_once():
        while not killed and not done.wait(0.002):
            for file in tmp_path.glob(".x.staging/*/*-x1"):
                if os.path.getsize(file) if file.exists() else 0:
                    killed.extend(writing_workers())
        for worker in killed:
            os.kill(worker, signal.SIGKILL)

    killer = threading.Thread(target=kill_once)
    killer.start()
    try:
        write_mindrecord(ray.data.range(200_000, override_num_blocks=3), tmp_path / "x", shards=2)
    finally:
        done.set()
        killer.join()
    assert killed and pa.table(mindrecord.open(tmp_path / "x"))["id"].to_pylist() == list(range(200_000))
    assert sorted(os.listdir(tmp_path)) == ["x0", "x0.db", "x1", "x1.db"]


def test_the_number_of_shards(tmp_path):
    dataset = blocks(numbered(range(2000), 1000))
    for options in ({"shards": 1001}, {"shard_size": 1000}):
        with pytest.raises(ValueError, match="at most 1,000; give a larger shard_size"):
            write_mindrecord(dataset, tmp_path / "x", **options)
    write_mindrecord(dataset, tmp_path / "x", shard_size="800KB")
    write_mindrecord(blocks(numbered(range(2))), tmp_path / "y", shards=5)
    assert sorted(path.name for path in tmp_path.glob("*[0-9]")) == ["x0", "x1", "x2", "y0", "y1"]
    assert ids(tmp_path / "x") == list(range(2000))
    with pytest.raises(RuntimeError, match="exists already"):
        write_mindrecord(dataset, tmp_path / "x", shards=3)


def test_the_example_converts_an_image_folder(tmp_path):
    expected = {
        f"{name}/{n}.jpg": (label, os.urandom(50)) for label, name in enumerate(["cat", "dog"]) for n in range(5)
    }
    for name, (_, image) in expected.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(image)
    convert = runpy.run_path(str(Path(__file__).parents[3] / "examples/ray_convert.py"))["convert"]
    assert convert(tmp_path, tmp_path / "x", 2) == 10
    rows = mindrecord.open(tmp_path / "x")
    assert {row["file_name"]: (row["label"], row["image"]) for row in rows} == expected
    assert rows.class_names() == ["cat", "dog"]
