"""Padding holds the value that was asked for, or is refused."""

import mindrecord.dataset as ds
import numpy as np
import pytest

WAYS = {
    "padded_batch": lambda rows, value: rows.padded_batch(1, pad_info={"labels": ([3], value)}),
    "buckets": lambda rows, value: rows.bucket_batch_by_length("labels", [9], [1, 1], None, {"labels": ([3], value)}),
    "PadEnd": lambda rows, value: rows.map(ds.transforms.PadEnd([3], value)).batch(1),
}


def padded(way, row, value):
    batches = WAYS[way](ds.GeneratorDataset([row], "labels"), value)
    return next(batches.create_tuple_iterator(output_numpy=True))[0][0].tolist()


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize(
    ("dtype", "value"), [("uint16", -100), ("uint64", -1), ("uint8", 256), ("int32", 2**31), ("int64", float("-inf"))]
)
def test_a_value_that_would_wrap_is_refused(way, dtype, value):
    with pytest.raises(RuntimeError, match=f"{dtype} has no value {value}"):
        padded(way, np.ones(2, dtype), value)


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize(
    ("dtype", "value"), [("uint8", 255), ("int8", -100), ("int64", -100.0), ("float16", float("-inf")), ("bool", True)]
)
def test_a_value_that_fits_is_used(way, dtype, value):
    assert padded(way, np.ones(2, dtype), value) == [1, 1, value]
