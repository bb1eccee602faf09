"""Mixing, against a plain model, and resuming a mix of packs on other ranks."""

import itertools

import mindrecord.dataset as ds
import numpy as np
import pytest
from documents import corpus, epoch, iterate
from hypothesis import assume, given, settings
from hypothesis import strategies as st


def numbers(count, shuffle=True):
    return ds.NumpySlicesDataset({"n": np.arange(count)}, shuffle=shuffle)


@settings(max_examples=40)
@given(st.lists(st.tuples(st.integers(1, 50), st.integers(0, 9)), min_size=1, max_size=4), st.integers(40, 2500))
def test_each_source_gives_its_quota_in_its_own_order(sources, size):
    counts, weights = zip(*sources)
    assume(any(weights))
    ds.config.set_seed(size)
    parts = [numbers(count) for count in counts]
    mixed = ds.mix(parts, weights, size, source_column="from")
    quotas = [part["items"] for part in mixed.describe().values()]
    assert sum(quotas) == len(mixed) == size
    assert all(abs(quota - size * weight / sum(weights)) < 1 for quota, weight in zip(quotas, weights))
    iterator = iterate(mixed)
    epochs = [epoch(iterator) for _ in range(2)]
    for number, (count, quota) in enumerate(zip(counts, quotas)):
        drawn = [[item["n"] for item in items if item["from"] == number] for items in epochs]
        assert list(map(len, drawn)) == [quota, quota]
        stream, own = drawn[0] + drawn[1], iterate(parts[number])
        passes = [stream[start : start + count] for start in range(0, len(stream), count)]
        assert all(len(set(one)) == len(one) for one in passes)
        assert passes[:3] == [[item["n"] for item in epoch(own)][: len(one)] for one in passes[:3]]


def test_the_default_size_repeats_nothing_and_every_rank_sees_every_source():
    mixed = ds.mix({"a": numbers(3000), "b": numbers(500)}, {"b": 1, "a": 3}, source_column="from")
    assert mixed.describe() == {
        "a": {"share": 0.75, "items": 1500, "size": 3000, "passes": 0.5},
        "b": {"share": 0.25, "items": 500, "size": 500, "passes": 1.0},
    }
    for rank in range(8):
        assert 35 < sum(item["from"] for item in epoch(iterate(mixed.shard(8, rank)))) < 90


def test_what_cannot_be_mixed_is_refused_at_once():
    def mix(other, weight=1.0):
        return ds.mix({"web": numbers(10), "code": other}, {"web": 1, "code": weight}, 100)

    for other, weight, message in [
        (numbers(5), 1e-4, "'code'.*gives none of 100"),
        (numbers(5), -1, "'code'.*weight"),
        (numbers(5).filter(bool), 1, "'code'.*cannot seek"),
        (numbers(5).shard(2, 0), 1, "'code'.*mix first"),
        (numbers(5).rename("n", "m"), 1, "columns"),
    ]:
        with pytest.raises(RuntimeError, match=message):
            mix(other, weight)
    with pytest.raises(ValueError, match="one weight"):
        ds.mix({"web": numbers(5)}, {"code": 1})


@pytest.fixture(scope="module")
def corpora(tmp_path_factory):
    folder, random = tmp_path_factory.mktemp("corpora"), np.random.default_rng(0)
    return [corpus(folder / name, random.integers(1, 16, 90), 2, 100 * at) for at, name in enumerate("abc")]


def stream(corpora, size):
    parts = [
        ds.MindDataset(path).pack("x", 17, mode, overlap=1) for path, mode in zip(corpora, ["cut", "whole", "cut"])
    ]
    return ds.mix(parts, [7, 2, 1], size)


def steps(ranks, count=None):
    """The sequences of each step, over all ranks."""
    return [sorted(x for batch in step for x in batch["x"].tolist()) for step in itertools.islice(zip(*ranks), count)]


@settings(max_examples=20)
@given(st.sampled_from([1, 4, 8]), st.sampled_from([1, 4, 8]), st.integers(0, 24))
def test_each_step_is_the_same_on_any_ranks_and_after_resuming(corpora, before, after, taken):
    def ranks(count):
        return [iterate(stream(corpora, 200).shard(count, rank).batch(8 // count)) for rank in range(count)]

    ds.config.set_seed(taken)
    alone, old, new = ranks(1), ranks(before), ranks(after)
    expected, seen = steps(alone) + steps(alone), steps(old, taken)
    for rank in new:
        rank.load_state_dict(old[-1].state_dict())
    seen += steps([list(rank) for rank in new]) + steps(new)
    assert seen == expected and len(seen) == 50


def test_any_step_of_ten_billion_items_is_reached_without_reading_up_to_it(corpora):
    def batches(count, rank):
        return stream(corpora, 10**10).shard(count, rank).batch(8 // count)

    ds.config.set_seed(1)
    late, first = batches(1, 0), iterate(batches(4, 0))
    assert len(late) == 10**10 // 8
    late.set_init_step(10**9)
    first.seek(0, 10**9)
    ranks = [iterate(batches(8, rank)) for rank in range(8)]
    for rank in ranks:
        rank.load_state_dict(first.state_dict())
    assert steps(ranks, 3) == steps([iterate(late)], 3)


def test_rows_that_are_not_packed_are_reached_as_quickly(corpora):
    mixed = ds.mix([ds.MindDataset(corpora[0], ["id"]), numbers(3).rename("n", "id")], [1, 1], 10**10)
    mixed.set_init_step(10**10 - 4)
    assert len(epoch(iterate(mixed))) == 4
