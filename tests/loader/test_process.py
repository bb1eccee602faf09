"""The process stays well: its exit, its threads, Ctrl-C and memory."""

import gc
import os
import subprocess
import sys
import threading
import time
import weakref
from concurrent.futures import ThreadPoolExecutor

import mindrecord
import mindrecord.dataset as ds
import numpy as np
import pytest
from support import numbered, run, soon, write
from systems import CTRL_C, needs_linux

PRELUDE = """
import threading, time
import mindrecord.dataset as ds

def busy(value):
    for _ in range(0 if value == 0 else 3000):
        time.sleep(0.001)
    return value

def forever(dataset):
    threading.Thread(target=lambda: [None for _ in dataset.repeat()], daemon=True).start()
    time.sleep(0.2)

numbers = ds.GeneratorDataset(range(9), "id", shuffle=False)
"""
LEFT_RUNNING = {
    "generator": "next(iter(ds.GeneratorDataset(lambda: map(busy, range(9)), 'id')))",
    "map": "rows = iter(numbers.map(busy)); next(rows)",
    "filter": "rows = iter(numbers.filter(lambda i: busy(i) == 0)); next(rows)",
    "processes": "rows = iter(numbers.map(busy, python_multiprocessing=True)); next(rows)",
    "daemon": "forever(numbers.map(abs).batch(2))",
    "daemon with processes": "forever(numbers.map(abs, python_multiprocessing=True))",
}


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return write(tmp_path_factory.mktemp("data") / "x", numbered(range(200)))


@pytest.mark.parametrize("name", LEFT_RUNNING)
def test_the_interpreter_exits_cleanly(tmp_path, name):
    (tmp_path / "train.py").write_text(f"{PRELUDE}\nif __name__ == '__main__':\n    {LEFT_RUNNING[name]}")
    done = subprocess.run([sys.executable, tmp_path / "train.py"], capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stderr) == (0, "")


def test_another_thread_can_save_and_stop_a_waiting_iterator():
    entered, released = threading.Event(), threading.Event()
    slow = ds.GeneratorDataset(range(9), "id").map(lambda i: entered.set() or released.wait(60))
    rows = slow.create_dict_iterator()
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(next, rows)
        entered.wait(60)
        assert rows.state_dict()["position"] == 0
        rows.stop()
        released.set()
        with pytest.raises(RuntimeError, match="stopped"):
            waiting.result(60)


def test_threads_share_a_dataset_an_iterator_and_a_reader(path):
    dataset = ds.MindDataset(path, ["id"], shuffle=False)
    rows, reader, stored = dataset.create_tuple_iterator(), mindrecord.FileReader(path), iter(mindrecord.open(path))
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda i: int(dataset[i][0]), range(200))) == list(range(200))
        assert sorted(pool.map(lambda _: int(next(rows)[0]), range(200))) == list(range(200))
        assert sorted(pool.map(lambda _: next(stored)["id"], range(200))) == list(range(200))
        shares = pool.map(lambda _: [row["id"] for row in reader.get_next()], range(8))
        assert sorted(i for share in shares for i in share) == list(range(200))


@pytest.mark.parametrize("step", ["map", "filter", "source"])
def test_an_iterator_in_a_reference_cycle_is_collected(path, step):
    class Trainer:
        def __init__(self):
            source = ds.MindDataset(path).repeat()
            dataset = (
                ds.GeneratorDataset(self.rows, "id") if step == "source" else getattr(source, step)(self.keep, "id")
            )
            self.iterator = iter(dataset)

        def keep(self, value):
            return value + 1

        def rows(self):
            return range(10**9)

    trainer = Trainer()
    next(trainer.iterator)
    alive, deadline = weakref.ref(trainer), time.monotonic() + 60
    del trainer
    while alive() is not None and time.monotonic() < deadline:
        gc.collect()
    assert alive() is None


@pytest.mark.parametrize("use", ["next(iter(slow))", "len(slow.filter(bool))"])
def test_ctrl_c_stays_a_keyboard_interrupt(use):
    script = f"""
        import os, signal, time
        import mindrecord.dataset as ds
        signal.signal(signal.SIGINT, signal.default_int_handler)
        slow = ds.GeneratorDataset(range(1), "id").map(lambda i: {CTRL_C} or time.sleep(60))
        try:
            {use}
        except KeyboardInterrupt:
            print("interrupted")
    """
    assert run(script) == "interrupted\n"


@needs_linux
@pytest.mark.parametrize("step", ["padded_batch(4, pad_info={'v': ([10**9], 0)})", "repeat().batch(2**31 - 1)"])
def test_a_batch_that_cannot_be_allocated_is_a_memory_error(step, monkeypatch):
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "1")
    script = f"""
        import resource
        import numpy as np
        import mindrecord.dataset as ds
        resource.setrlimit(resource.RLIMIT_AS, (2**31, 2**31))
        try:
            next(iter(ds.NumpySlicesDataset({{"v": np.ones((4, 4), np.int32)}}, shuffle=False).{step}))
        except MemoryError as error:
            print(error)
    """
    assert "smaller batches" in run(script)


@needs_linux
def test_a_split_takes_under_16_bytes_a_row():
    script = """
        import mindrecord.dataset as ds
        def peak():
            return 1024 * int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
        source = ds.GeneratorDataset(range(3_000_000), "id")
        next(iter(source))
        before = peak()
        next(iter(source.split([0.9, 0.1])[0]))
        print(peak() - before)
    """
    assert int(run(script)) < 16 * 3_000_000


@needs_linux
def test_stopping_ends_the_threads(path):
    before = len(os.listdir("/proc/self/task"))
    rows = iter(ds.MindDataset(path).repeat().map(lambda i: np.array(i), "id"))
    next(rows)
    rows.stop()
    assert soon(lambda: len(os.listdir("/proc/self/task")) <= before, 10)


def test_collecting_a_cycle_closes_each_pipe_once(path):
    script = """
        import gc, mindrecord.dataset as ds
        cycle = [iter(ds.MindDataset(sys.argv[1]).map(abs, "id", num_parallel_workers=2, python_multiprocessing=True))]
        cycle.append(cycle)
        del cycle
        gc.set_debug(gc.DEBUG_SAVEALL)
        gc.collect()
        print(*{type(one).__name__ for one in gc.garbage})
    """
    collected = run(script, path).split()
    # The collector would close one itself, in no fixed order with the iterator.
    assert "Channel" in collected and not {"Connection", "PipeConnection"} & set(collected)
