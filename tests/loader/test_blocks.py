"""`shuffle_block`: long reads, whose rows are mixed."""

import json

import mindrecord
import mindrecord.dataset as ds
import numpy as np
import pytest

ROWS = 12_000
CLASSES = 100


@pytest.fixture(scope="module")
def by_class(tmp_path_factory):
    path = tmp_path_factory.mktemp("blocks") / "rows"
    rows = ({"id": row, "label": row * CLASSES // ROWS, "data": bytes([row % 251]) * 3000} for row in range(ROWS))
    mindrecord.write(rows, path, shards=3)
    return path


@pytest.fixture(autouse=True)
def seed():
    ds.config.set_seed(2)


def iterator(dataset, size=256):
    return dataset.batch(size).create_dict_iterator(output_numpy=True)


def ids(batches):
    rows = []
    for batch in batches:
        assert (batch["data"].view(np.uint8)[:, -1] == batch["id"] % 251).all()
        rows += batch["id"].tolist()
    return rows


@pytest.mark.parametrize("block", [True, 7, 256, 5000])
def test_a_batch_has_nearly_the_classes_of_a_global_shuffle(by_class, block):
    def classes(**options):
        return np.mean([len(set(batch["label"])) for batch in iterator(ds.MindDataset(by_class, **options))])

    assert classes(shuffle_block=block) > 0.9 * classes()


@pytest.mark.parametrize("ranks", [1, 7])
def test_ranks_share_all_rows_in_another_order_in_each_epoch(by_class, ranks):
    shares = [
        ds.MindDataset(by_class, shuffle_block=True, num_shards=ranks, shard_id=rank, equal_shards=False)
        for rank in range(ranks)
    ]
    iterators = [iterator(share) for share in shares]
    first, second = ([ids(batches) for batches in iterators] for _ in range(2))
    assert [len(rows) for rows in first] == [len(share) for share in shares]
    assert first != second
    assert sorted(np.concatenate(first)) == sorted(np.concatenate(second)) == list(range(ROWS))


def test_a_state_goes_on_with_the_same_or_other_ranks(by_class):
    def rank(count, number):
        return iterator(ds.MindDataset(by_class, shuffle_block=50, num_shards=count, shard_id=number), 100)

    before = [rank(2, number) for number in range(2)]
    seen = [row for batches in before for _ in range(9) for row in ids([next(batches)])]
    state = json.loads(json.dumps(before[0].state_dict()))

    def rest(count, number):
        batches = rank(count, number)
        batches.load_state_dict(state)
        return ids(batches)

    assert rest(2, 1) == ids(before[1])
    assert sorted(seen + [row for number in range(3) for row in rest(3, number)]) == list(range(ROWS))


def test_a_damaged_row_is_named_or_skipped_and_its_neighbours_are_read(tmp_path):
    path = tmp_path / "rows"
    mindrecord.write([{"id": row, "data": b"row %03d" % row} for row in range(100)], path)
    with open(path, "r+b") as file:
        file.seek(file.read().index(b"row 042"))
        file.write(b"R")
    with pytest.raises(RuntimeError, match="row 42"):
        list(ds.MindDataset(path, shuffle_block=10))
    intact = ds.MindDataset(path, shuffle_block=10, on_damage="skip")
    with pytest.warns(UserWarning, match="row 42"):
        assert sorted(int(row) for _, row in intact) == [*range(42), *range(43, 100)]
