"""A pipeline shows its steps, and an iterator where its time goes."""

import time

import mindrecord.dataset as ds
import numpy as np


def test_a_pipeline_prints_as_its_steps_without_running_them():
    source = ds.NumpySlicesDataset({"id": np.arange(2000)}, shuffle=False)
    text = repr((source.take(5) + source).map(ds.transforms.TypeCast("int8")).batch(10).filter(lambda _: 1 / 0))
    assert [line.rsplit(": ", 1)[1] for line in text.splitlines()] == [
        *("2,000 rows", "5 rows", "2,000 rows", "2,005 rows", "2,005 rows", "201 batches", "size unknown")
    ]
    assert all(part in text for part in ("take(5)", "concat", "TypeCast(data_type='int8')", "batch(10)"))


def test_the_statistics_count_items_and_name_the_step_that_waits():
    def nap(value):
        time.sleep(0.02)
        return value

    dataset = ds.NumpySlicesDataset({"id": np.arange(30)}).map(nap, num_parallel_workers=1).batch(4)
    rows = dataset.create_tuple_iterator()
    assert len(list(rows)) == 8
    stats = rows.stats()
    assert [(step.name, step.items) for step in stats.steps[1:]] == [("read", 30), ("map(nap)", 30), ("batch", 8)]
    assert stats.steps[2].busy_time >= 0.6 > stats.steps[2].cpu_time
    assert np.isclose(sum(step.share for step in stats.steps), 1)
    assert 0 < stats.wait_time <= stats.elapsed_time
    assert str(stats).splitlines()[-1].startswith("Bottleneck: map(nap); ")
    assert "num_parallel_workers" in stats.advice
