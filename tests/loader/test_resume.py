import collections
import itertools
import json
import shutil

import mindrecord.dataset as ds
import numpy as np
import pytest
from support import exact, numbered, write
from worker_functions import jitter

ROWS = 37
SCHEMA = {"id": {"type": "int64"}, "image": {"type": "uint8", "shape": [4, 4, 3]}}


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    rows = [{"id": i, "image": np.arange(i, i + 48)} for i in range(ROWS)]
    return write(tmp_path_factory.mktemp("data") / "x", rows, SCHEMA, shards=3)


def augmented(dataset, workers=2):
    return dataset.map([ds.vision.RandomCrop(3), ds.vision.RandomHorizontalFlip()], "image", None, workers)


PIPELINES = {
    "plain": lambda path, n: augmented(ds.MindDataset(path), n).batch(5),
    "sharded": lambda path, n: augmented(ds.MindDataset(path, num_shards=3, shard_id=1), n).repeat(2).batch(4, True),
    "buffered": lambda path, n: (
        augmented(ds.MindDataset(path, where="id > 9").shuffle(7).repeat(2), n).take(40).batch(9)
    ),
    "filtered": lambda path, n: augmented(ds.MindDataset(path).filter(lambda i: i % 4, "id").shuffle(5), n).batch(8),
    "joined": lambda path, n: augmented(ds.MindDataset(path, num_samples=6) + ds.MindDataset(path).skip(30), n),
    "split": lambda path, n: augmented(ds.MindDataset(path).split([30, 7])[1], n),
    "processes": lambda path, n: ds.MindDataset(path).map(jitter, "id", None, n, python_multiprocessing=True).batch(16),
    "generator": lambda _, n: (
        ds.GeneratorDataset(lambda: iter(range(9)), "id").shuffle(4).batch(lambda i: 1 + i.get_batch_num())
    ),
}


def events(rows):
    """Rows, with None at the end of each epoch."""
    while True:
        yield from map(exact, rows)
        yield None


@pytest.mark.parametrize("name", PIPELINES)
def test_the_stream_goes_on_exactly_from_every_point(path, name):
    rows = PIPELINES[name](path, 1).create_dict_iterator(output_numpy=True)
    states, stream = [json.dumps(rows.state_dict())], []
    for event in events(rows):
        stream.append(event)
        states.append(json.dumps(rows.state_dict()))
        if stream.count(None) == 3:
            break
    assert max(map(len, states)) < 400
    for point, state in enumerate(states):
        resumed = PIPELINES[name](path, 2).create_dict_iterator(output_numpy=True)
        resumed.load_state_dict(json.loads(state))
        assert list(itertools.islice(events(resumed), len(stream) - point)) == stream[point:]


def test_resuming_reads_no_consumed_row():
    read = []

    class Source:
        def __len__(self):
            return 1000

        def __getitem__(self, index):
            read.append(index)
            return index

    def start():
        return ds.GeneratorDataset(Source(), "id").shuffle(50).batch(10).create_dict_iterator()

    rows = start()
    consumed = [i for _ in range(60) for i in next(rows)["id"].tolist()]
    state = rows.state_dict()
    rows.stop()
    read.clear()
    resumed = start()
    resumed.load_state_dict(state)
    assert sorted(consumed + [i for batch in resumed for i in batch["id"].tolist()]) == list(range(1000))
    assert sorted(consumed + read) == list(range(1000))


def ranks(path, count, state, shape=lambda dataset: dataset.batch(2), **options):
    sources = (ds.MindDataset(path, num_shards=count, shard_id=k, **options) for k in range(count))
    iterators = [shape(augmented(source)).create_dict_iterator(output_numpy=True) for source in sources]
    for rows in iterators if state else ():
        rows.load_state_dict(state)
    return iterators


def in_step(iterators, steps=None):
    """The ids and images of all ranks, in the order in which they were dealt out."""
    batches = [list(itertools.islice(rows, steps)) for rows in iterators]
    shares = [
        [(i, image.tobytes()) for batch in own for i, image in zip(batch["id"], batch["image"])] for own in batches
    ]
    return [row for turn in itertools.zip_longest(*shares) for row in turn if row]


@pytest.mark.parametrize("equal", [True, False])
@pytest.mark.parametrize("shuffle", [True, False, ds.Shuffle.FILES, ds.Shuffle.PARTIAL])
@pytest.mark.parametrize("counts", [(2, 3, 4), (4, 1, 4), (1, 5, 2)])
def test_other_numbers_of_ranks_finish_the_epoch_in_its_order(path, counts, shuffle, equal):
    ds.config.set_seed(9)
    options = {"shuffle": shuffle, "equal_shards": equal}
    whole = ranks(path, counts[0], None, **options)
    in_step(whole)
    state, expected = whole[0].state_dict(), in_step(whole)
    third_epoch, seen = in_step(ranks(path, counts[2], whole[0].state_dict(), **options)), []

    ds.config.set_seed(10)
    for count, steps in zip(counts, (2, 1, None)):
        iterators = ranks(path, count, state, **options)
        seen += in_step(iterators, steps)
        state = iterators[-1].state_dict()
    assert seen[:ROWS] == expected[:ROWS]
    assert {i for i, _ in seen} == set(range(ROWS))
    assert len(seen) == ROWS if not equal else len(seen) < len(expected) + counts[2]
    assert in_step(iterators) == third_epoch


@pytest.mark.parametrize(
    "shape", [lambda d: d.repeat(3).batch(4), lambda d: d.batch(4).repeat(3), lambda d: d.batch(4).repeat()]
)
@pytest.mark.parametrize("steps", [0, 5, 6, 10])
def test_ranks_can_change_within_a_repeat(path, shape, steps):
    options = {"shape": shape, "where": "id < 36", "equal_shards": False}
    before = ranks(path, 2, None, **options)
    seen = in_step(before, steps)
    after = ranks(path, 1, before[1].state_dict(), **options)
    seen += in_step(after, 40)
    assert collections.Counter(i for i, _ in seen[:108]) == dict.fromkeys(range(36), 3)


def test_a_state_of_something_else_is_refused(path, tmp_path):
    def load(dataset, state):
        dataset.create_dict_iterator().load_state_dict(state)

    first = write(tmp_path / "a", numbered(range(50)))
    state = ds.MindDataset(first).batch(2).create_dict_iterator().state_dict()
    load(ds.MindDataset(shutil.copy(first, tmp_path / "copy")).map(lambda x: x).batch(2), state)
    other = write(tmp_path / "b", numbered([*range(20), 77, *range(21, 50)]))
    begun = ranks(path, 2, None, lambda dataset: dataset.shuffle(4))[0]
    next(begun)
    buffered = begun.state_dict()
    for hint, call in {
        "other data": lambda: load(ds.MindDataset(other).batch(2), state),
        "other sampling": lambda: load(ds.MindDataset(first).skip(1).batch(2), state),
        "later version": lambda: load(ds.MindDataset(first).batch(2), {**state, "version": 99}),
        "not a loader's state": lambda: load(ds.MindDataset(first), {"step": 3}),
        "number of ranks": lambda: ranks(path, 3, buffered, lambda dataset: dataset.shuffle(4)),
    }.items():
        with pytest.raises(ValueError, match=hint):
            call()
