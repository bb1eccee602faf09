"""Large arrays pass between processes through unnamed shared memory."""

import os

import mindrecord.dataset as ds
import numpy as np
import pytest
from systems import needs_linux

pytestmark = needs_linux


def large(i, rows=100):
    return np.full((rows, 200), i, np.float32).T


def slabs():
    with open("/proc/self/maps") as maps:
        spans = [line.split()[0].split("-") for line in maps if "memfd:mindrecord" in line]
    return [range(int(start, 16), int(end, 16)) for start, end in spans]


def numbers(count):
    return ds.GeneratorDataset(range(count), "x", shuffle=False)


class Large:
    def __len__(self):
        return 400

    def __getitem__(self, i):
        return large(i)


PROCESSES = {"num_parallel_workers": 2, "python_multiprocessing": True}
PIPELINES = {
    "map": lambda: numbers(400).map(large).map(lambda x: x + 0, **PROCESSES).batch(20),
    "map of batches": lambda: numbers(400).map(large).batch(20).map(lambda x: x + 0, **PROCESSES),
    "batch": lambda: numbers(400).batch(20, per_batch_map=lambda xs, _: [large(x) for x in xs], **PROCESSES),
    "source": lambda: ds.GeneratorDataset(Large(), "x", shuffle=False, **PROCESSES).batch(20),
}


@pytest.mark.parametrize("name", PIPELINES)
def test_a_batch_is_the_shared_memory_and_stays_whole_while_it_is_kept(name):
    named = os.listdir("/dev/shm")
    kept, shared, counts = [], 0, []
    ds.config.set_prefetch_size(1)
    batches = PIPELINES[name]().create_tuple_iterator(output_numpy=True)
    for _ in range(5):
        for number, (batch,) in enumerate(batches):
            shared += any(batch.ctypes.data in slab for slab in slabs())
            kept += [batch] if number == 3 else []
            counts.append(len(slabs()))
    batches.stop()
    assert all(np.array_equal(batch, [large(i) for i in range(60, 80)]) for batch in kept)
    # Workers that are slow share a batch, which is then copied together. So for the others, time decides.
    assert shared > 0 or name in ("map", "source")
    assert (min(counts[-20:]) < 35, os.listdir("/dev/shm")) == (True, named)


def test_rows_of_any_size_and_a_function_that_keeps_its_input():
    earlier = []

    def last_one(x):
        earlier.append(x)
        return earlier[max(len(earlier) - 2, 0)]

    sizes = np.random.default_rng(0).choice([1, 50, 900], 700)
    rows = numbers(700).map(lambda i: large(i, sizes[i])).map(last_one, None, None, 1, python_multiprocessing=True)
    found = [row[0] for row in rows.create_tuple_iterator(output_numpy=True)]
    assert all(np.array_equal(row, large(i, sizes[i])) for i, row in zip([0, *range(699)], found))


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_keeps_the_batch_that_its_parent_drops():
    batches = PIPELINES["source"]().create_tuple_iterator(output_numpy=True)
    (batch,), (wait, wake) = next(batches), os.pipe()
    if not (child := os.fork()):
        os.read(wait, 1)
        os._exit(int(batch.max()))
    del batch
    assert sum(1 for _ in batches) == 19
    os.write(wake, b"!")
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 19
