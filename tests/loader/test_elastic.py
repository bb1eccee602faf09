"""Sharding as a step, seeking, and resuming on other ranks and batch sizes."""

import itertools

import mindrecord.dataset as ds
import pytest
from support import numbered, write

ROWS = 96


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return write(tmp_path_factory.mktemp("data") / "x", numbered(range(ROWS)), shards=3)


def rows(path, **options):
    return ds.MindDataset(path, ["id"], **options)


def ids(batches):
    return [i for batch in batches for i in batch["id"].ravel().tolist()]


def with_sampler(dataset, count, rank):
    dataset.use_sampler(ds.DistributedSampler(count, rank))
    return dataset


def shifted(path, **options):
    return rows(path, **options).map(lambda i: i + ROWS)


SHARDED = {
    "source": lambda path, n, k: rows(path, num_shards=n, shard_id=k),
    "step": lambda path, n, k: rows(path).shuffle(9).skip(16).shard(n, k),
    "concat": lambda path, n, k: (rows(path) + shifted(path)).shard(n, k),
    "concat by sampler": lambda path, n, k: with_sampler(rows(path) + shifted(path), n, k),
    "concat of shards": lambda path, n, k: rows(path).shard(n, k) + shifted(path, num_shards=n, shard_id=k),
    "zip": lambda path, n, k: rows(path).shard(n, k).zip(rows(path).rename("id", "other").shard(n, k)),
    "split": lambda path, n, k: rows(path).split([80, 16])[0].shard(n, k),
    "split by sampler": lambda path, n, k: with_sampler(rows(path).split([80, 16])[0], n, k),
    "weighted": lambda path, n, k: rows(path, sampler=ds.WeightedRandomSampler(list(range(ROWS)))).shard(n, k),
}


@pytest.mark.parametrize("name", SHARDED)
@pytest.mark.parametrize(("before", "after"), [((8, 2), (4, 4)), ((2, 4), (8, 3))])
def test_a_state_resumes_on_other_ranks_and_batch_sizes(path, name, before, after):
    def ranks(count, size):
        return [SHARDED[name](path, count, k).batch(size).create_dict_iterator() for k in range(count)]

    ds.config.set_seed(3)
    old, new = ranks(*before), ranks(*after)
    seen = ids(batch for rank in old for batch in itertools.islice(rank, 3))
    for rank in new:
        rank.load_state_dict(old[-1].state_dict())
    assert sorted(seen + ids(itertools.chain(*new))) == sorted(ids(itertools.chain(*ranks(*before))))


def test_a_generator_that_shards_itself_is_refused_other_ranks():
    def rank(count):
        return ds.GeneratorDataset(lambda: iter(range(0, 64, count)), "id").batch(16 // count).create_dict_iterator()

    old = rank(8)
    next(old)
    with pytest.raises(ValueError, match="generator"):
        rank(4).load_state_dict(old.state_dict())


def test_shard_takes_every_nth_item_and_needs_a_stream_that_seeks(path):
    first = rows(path, shuffle=False).take(7)
    assert [ids(first.shard(3, k).create_dict_iterator()) for k in range(3)] == [[0, 3, 6], [1, 4, 0], [2, 5, 1]]
    assert ids(first.shard(3, 0, equal_shards=False).create_dict_iterator()) == [0, 3, 6]
    assert ids(first.batch(2).shard(2, 1).create_dict_iterator()) == [2, 3, 6]
    with pytest.raises(RuntimeError, match="shard before them"):
        list(first.filter(bool).shard(2, 0))


def test_seek_and_init_step_land_where_reading_does(path):
    ds.config.set_seed(1)
    dataset = rows(path).shuffle(20).filter(lambda i: i % 3).take(30).batch(4)
    read, sought = dataset.create_dict_iterator(), dataset.create_dict_iterator()
    epochs = [ids(read) for _ in range(3)]
    for epoch, step in [(2, 3), (0, 7), (1, 0), (1, 99)]:
        sought.seek(epoch, step)
        assert ids(sought) == epochs[epoch][4 * step :]
    dataset.set_init_step(18)
    assert ids(dataset.create_dict_iterator()) == epochs[2][8:]


def test_sizes_are_those_of_the_seed_and_are_arithmetic(path):
    for seed in range(4):
        ds.config.set_seed(seed)
        dataset = rows(path).take(20).filter(lambda i: i % 2)
        assert len(dataset) == sum(1 for _ in dataset)
    assert len(rows(path).repeat(10**12)) == ROWS * 10**12
