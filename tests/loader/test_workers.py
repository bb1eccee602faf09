"""How the work of a pipeline is spread over threads and processes."""

import os
import sqlite3
import threading

import mindrecord.dataset as ds
import numpy as np
import pytest
from support import run
from systems import needs_fork

PATIENCE = 60


@pytest.mark.parametrize("in_processes", [False, pytest.param(True, marks=needs_fork)])
def test_all_workers_of_two_steps_run_at_once(in_processes):
    script = f"""
        import multiprocessing
        import mindrecord.dataset as ds
        barrier = multiprocessing.Barrier(8)
        def meeting(rows):
            return lambda i: (i in rows and barrier.wait({PATIENCE}), i)[1]
        dataset = ds.GeneratorDataset(range(8), "id", shuffle=False)
        for rows in (range(4, 8), range(4)):
            dataset = dataset.map(meeting(rows), num_parallel_workers=4, python_multiprocessing={in_processes})
        print(next(iter(dataset.batch(8)))[0].tolist())
    """
    assert run(script) == f"{list(range(8))}\n"


def test_a_source_with_one_worker_can_keep_a_connection_through_the_epochs():
    class Table:
        connection = None

        def __len__(self):
            return 300

        def __getitem__(self, index):
            self.connection = self.connection or sqlite3.connect(":memory:")
            return self.connection.execute("select ?", [int(index)]).fetchone()

    rows = ds.GeneratorDataset(Table(), "id").map(abs, num_parallel_workers=4).batch(7).create_tuple_iterator()
    assert [sum(batch.sum() for (batch,) in rows) for _ in range(3)] == [sum(range(300))] * 3


def test_a_function_that_is_changed_between_epochs_is_changed_for_all_of_the_next(tmp_path):
    ds.NumpySlicesDataset({"id": np.arange(50)}).save(tmp_path / "x", durable=False)
    setting = [0]
    rows = ds.MindDataset(tmp_path / "x").map(lambda _: setting[0]).batch(5).create_tuple_iterator()
    for epoch in range(4):
        setting[0] = epoch
        assert {int(value) for (batch,) in rows for value in batch} == {epoch}
        threading.Event().wait(0.05)


@pytest.mark.parametrize("variable", ["LOCAL_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_SIZE", "MS_WORKER_NUM"])
def test_ranks_share_the_cores_of_their_host(monkeypatch, variable):
    def default_workers():
        threads = set()
        list(ds.GeneratorDataset(range(20), "id").map(lambda i: threads.add(threading.get_ident()) or i).batch(20))
        return len(threads)

    if (os.cpu_count() or 1) > 8 and variable == "MS_WORKER_NUM":
        pytest.skip("msrun starts at most eight ranks on a host")
    monkeypatch.setenv(variable, str(os.cpu_count()))
    assert default_workers() == 1
