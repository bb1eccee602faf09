import collections
import copy
import os
import pickle
import traceback

import mindrecord as mr
import mindrecord.dataset as ds
import numpy as np
import pytest
from support import exact, numbered, read, write
from worker_functions import exit_with_3, noisy, picky


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return write(tmp_path_factory.mktemp("data") / "x", numbered(range(10)), shards=2)


def epochs(dataset, count=1, column="id"):
    rows = dataset.create_dict_iterator(num_epochs=count, output_numpy=True)
    found = [[row[column].tolist() for row in rows] for _ in range(count)]
    assert dataset.get_dataset_size() == len(found[0])
    return found


def ids(dataset):
    return epochs(dataset)[0]


def test_a_seed_gives_mindspores_order(path):
    ds.config.set_seed(1)
    assert epochs(ds.MindDataset(path), 2) == [[8, 0, 4, 7, 1, 9, 6, 5, 2, 3], [7, 1, 6, 3, 4, 2, 9, 8, 5, 0]]
    assert int(ds.MindDataset(path, ["id"])[2][0]) == 4


def test_shards_wrap_unless_told_not_to(path):
    def shards(**options):
        return [ids(ds.MindDataset(path, shuffle=False, num_shards=4, shard_id=k, **options)) for k in range(4)]

    assert shards() == [[0, 4, 8], [1, 5, 9], [2, 6, 0], [3, 7, 1]]
    assert shards(equal_shards=False) == [[0, 4, 8], [1, 5, 9], [2, 6], [3, 7]]
    assert shards(where="label != 0 and id > 1") == [[2, 8], [4, 2], [5, 4], [7, 5]]


def test_values_have_their_fields_types(tmp_path):
    schema = {
        "名 字": {"type": "string"},
        "mask": {"type": "bool", "shape": [-1]},
        "half": {"type": "float16"},
        "data": {"type": "bytes"},
    }
    path = write(tmp_path / "x", [{"名 字": "猫", "mask": [], "half": 0.1, "data": b""}], schema)
    data, half, mask, name = next(iter(ds.MindDataset(path)))
    assert (data.shape, data.tobytes(), name.item()) == ((1,), b"", "猫")
    assert exact([half.asnumpy(), mask.asnumpy()]) == exact([np.array(0.1, np.float16), np.zeros(0, bool)])
    assert half.flags.writeable


def test_loops_are_epochs(path):
    rows = ds.MindDataset(path, ["id"], shuffle=False).create_tuple_iterator(num_epochs=2)
    for _ in rows:
        break
    assert [len(list(rows)), len(list(rows))] == [9, 10]
    with pytest.raises(RuntimeError, match="num_epochs"):
        next(rows)


def test_sizes_equal_counts(path):
    source = ds.MindDataset(path, shuffle=False)
    assert ids(ds.MindDataset(path, sampler=ds.SubsetSampler([-1, 2]))) == [9, 2]
    assert ids(source.take(1) + source.take(2)) == [0, 0, 1]
    assert len(ids(source.repeat().batch(3).take(25))) == 25
    assert ids(source.skip(99).repeat()) == []
    assert source.repeat(2).repeat().get_dataset_size() == 20
    assert ids(source.repeat().zip(source.take(3).project("id").rename("id", "other"))) == [0, 1, 2]


def test_every_epoch_draws_afresh(path):
    ds.config.set_seed(0)
    for sampler in (ds.RandomSampler(True, 4), ds.RandomSampler(False, 4)):
        assert {row for epoch in epochs(ds.MindDataset(path, sampler=sampler), 40)[20:] for row in epoch} == set(
            range(10)
        )


def test_class_and_weighted_samplers(path):
    ds.config.set_seed(0)
    assert ids(ds.MindDataset(path, sampler=ds.PKSampler(4))) == [0, 3, 6, 9, 1, 4, 7, 1, 2, 5, 8, 2]
    assert [i % 3 for i in ids(ds.MindDataset(path, sampler=ds.PKSampler(2, shuffle=True)))] == [0, 0, 1, 1, 2, 2]
    counts = collections.Counter(ids(ds.MindDataset(path, sampler=ds.WeightedRandomSampler([1, 0, 3], 4000))))
    assert set(counts) == {0, 2}
    assert 2900 < counts[2] < 3100
    firsts = epochs(ds.MindDataset(path, sampler=ds.WeightedRandomSampler([1, 0, 3], replacement=False)), 400)
    assert 260 < firsts.count([2, 0]) == 400 - firsts.count([0, 2]) < 340


def test_users_samplers(path):
    class Backwards(ds.Sampler):
        def __iter__(self):
            return reversed(range(self.dataset_size))

    assert ids(ds.MindDataset(path, sampler=Backwards(num_samples=3))) == [9, 8, 7]
    assert epochs(ds.MindDataset(path, sampler=iter([4, 2])), 2) == [[4, 2], [4, 2]]
    with pytest.raises(RuntimeError, match="row 10"):
        ids(ds.MindDataset(path, sampler=[10]))


def test_a_huge_source_is_shuffled_globally_without_a_table():
    first = ds.GeneratorDataset(range(10**12), "id").batch(1000).take(1)
    (rows,) = ids(first)
    assert len(set(rows)) == 1000
    assert {row // 10**11 for row in rows} == set(range(10))


def test_splits_share_no_row_in_any_epoch(path):
    train, test = ds.MindDataset(path).map(lambda x: x).split([0.75, 0.25])
    (a, b, c), (d, e) = epochs(train, 3), epochs(test, 2)
    assert sorted(a + d) == sorted(b + e) == list(range(10))
    assert len(a) == 8
    assert not a == b == c
    shares = []
    for rank in range(3):
        train.use_sampler(ds.DistributedSampler(3, rank))
        shares.append(ids(train))
    assert ([len(share) for share in shares], {row for share in shares for row in share}) == ([3, 3, 3], set(a))
    assert [ids(part) for part in ds.MindDataset(path, shuffle=False).split([7, 3], False)] == [
        list(range(7)),
        [7, 8, 9],
    ]


def test_a_sharded_concatenation_repeats_no_row(path):
    shares = []
    for rank in range(4):
        padding = ds.PaddedDataset([{"id": np.array(-1)}] * 2)
        joined = ds.MindDataset(path, ["id"]) + ds.MindDataset(path, ["id"]).map(lambda i: i + 10).take(8) + padding
        joined.use_sampler(ds.DistributedSampler(4, rank, False))
        shares.append(ids(joined))
    assert [len(share) for share in shares] == [5] * 4
    assert len({row for share in shares for row in share}) == 19


def test_worker_processes_are_seeded_for_each_row(path):
    ds.config.set_seed(4)
    one, two = (
        np.array(epochs(ds.MindDataset(path).map(noisy, "id", num_parallel_workers=n, python_multiprocessing=True), 2))
        for n in (1, 2)
    )
    assert np.array_equal(one[..., :3], two[..., :3])
    assert len(np.unique(one[..., 1:3])) == 40
    assert os.getpid() not in one[..., 3]


def test_a_dead_worker_is_an_error(path):
    with pytest.raises(RuntimeError, match="ended with code 3"):
        list(ds.MindDataset(path).map(exit_with_3, python_multiprocessing=True))


@pytest.mark.parametrize("in_processes", [False, True])
def test_an_error_names_stage_file_and_row_and_keeps_the_traceback(path, in_processes):
    with pytest.raises(RuntimeError, match=r"map\(picky\) failed on .*x1, row 2: KeyError") as caught:
        list(ds.MindDataset(path).map(picky, "id", python_multiprocessing=in_processes).batch(4))
    assert isinstance(caught.value.__cause__, KeyError)
    assert '"seven"' in "".join(traceback.format_exception(RuntimeError, caught.value, None))


def test_one_worker_sees_rows_in_order_and_may_reuse_its_array():
    seen, buffer = [], np.zeros(1, int)

    def note(value):
        seen.append(int(value))
        buffer[0] = value
        return buffer

    source = ds.GeneratorDataset(range(3000), "id", shuffle=False, num_parallel_workers=2, python_multiprocessing=False)
    assert ids(source.map(note, num_parallel_workers=1)) == [[i] for i in range(3000)]
    assert seen == list(range(3000))


def test_generators():
    assert epochs(ds.GeneratorDataset((i for i in range(3)), "id"), 2) == [[0, 1, 2]] * 2
    assert ids(ds.GeneratorDataset(lambda: iter(range(9)), "id", num_samples=2)) == [0, 1]
    assert ids(ds.GeneratorDataset([5, 6, 7], "id", batch_sampler=[[2, 0], [1]])) == [[7, 5], [6]]
    (batch,) = next(iter(ds.GeneratorDataset(lambda: ({"k": i} for i in range(3)), "id").batch(2)))
    assert batch["k"].tolist() == [0, 1]


def test_strings_and_bytes_batch_to_the_widest():
    rows = [(["a", "bcd"], b"x"), (["e"], b"yz\0")]
    padded = ds.GeneratorDataset(rows, ["s", "b"], shuffle=False).padded_batch(2, pad_info={"s": ([3], "<pad>")})
    words, data = next(iter(padded))
    assert (words.tolist(), data.tobytes()) == ([["a", "bcd", "<pad>"], ["e", "<pad>", "<pad>"]], b"x\0\0yz\0")


def test_damaged_rows_are_skipped_and_reported(tmp_path):
    path = write(tmp_path / "x", numbered(range(10), 100))
    (tmp_path / "x").write_bytes((tmp_path / "x").read_bytes().replace(b"\4" * 100, b"\4" * 99 + b"?")[:-50])
    with pytest.raises(RuntimeError, match="x, row 3, is damaged"):
        ds.MindDataset(path)
    dataset = ds.MindDataset(path, shuffle=False, on_damage="skip").batch(4)
    rows = dataset.create_dict_iterator()
    with pytest.warns(UserWarning, match="2 damaged rows were skipped: .*x, row 3; .*x, row 9"):
        assert [batch["id"].tolist() for batch in rows] == [[0, 1, 2, 4], [5, 6, 7, 8]]
    assert ([skipped.row for skipped in rows.skipped], dataset.get_dataset_size()) == ([3, 9], 3)


def test_save_widens_or_keeps_types_and_keeps_the_order(tmp_path):
    images = np.arange(42, dtype=np.uint8).reshape(7, 3, 2)
    source = ds.NumpySlicesDataset({"a/b": images, "n": list("abcdefg")}, shuffle=False)
    source.save(tmp_path / "wide", 3)
    source.save(tmp_path / "kept", keep_types=True)
    assert exact(read(tmp_path / "wide0")) == exact(
        [{"n": n, "a_b": i.astype(np.int32)} for i, n in zip(images, "abcdefg")]
    )
    assert mr.open(tmp_path / "kept").schema == {"a/b": {"type": "uint8", "shape": [-1, 2]}, "n": {"type": "string"}}


@pytest.mark.parametrize(
    "rows",
    [
        [],
        [np.int32(1), np.float32(1.5)],
        [np.uint64(2**63)],
        [np.zeros((2, 2)), np.zeros((4, 1))],
        [np.array(["a", "b"])],
    ],
)
def test_save_refuses_what_it_would_alter(tmp_path, rows):
    with pytest.raises(RuntimeError):
        ds.GeneratorDataset(lambda: iter(rows), "v").save(tmp_path / "x")
    assert os.listdir(tmp_path) == []


def test_a_pipeline_can_be_copied_and_pickled(path):
    dataset = ds.MindDataset(path, shuffle=False).map(ds.transforms.TypeCast("float32"), "id").batch(5)
    assert ids(dataset) == ids(copy.deepcopy(dataset)) == ids(pickle.loads(pickle.dumps(dataset)))


WRONG_AT_ONCE = [
    (TypeError, {"shuffle": 1}),
    (TypeError, {"columns_list": "id"}),
    (TypeError, {"dataset_files": 3}),
    (ValueError, {"dataset_files": "no-such-file"}),
    (ValueError, {"num_shards": 2, "shard_id": 2}),
    (ValueError, {"num_parallel_workers": 0}),
    (ValueError, {"num_samples": -1}),
    (ValueError, {"num_samples": 1, "shuffle": ds.Shuffle.FILES}),
    (ValueError, {"padded_sample": {}, "num_padded": 1, "columns_list": ["id"]}),
    (ValueError, {"where": "id ="}),
    (RuntimeError, {"num_shards": 2}),
    (RuntimeError, {"sampler": ds.RandomSampler(), "shuffle": False}),
    (RuntimeError, {"num_padded": 1}),
]
WRONG_ON_USE = [
    lambda path: ds.MindDataset([]),
    lambda path: ds.MindDataset(path, ["other"]),
    lambda path: ds.MindDataset(path, ["id", "id"]),
    lambda path: ds.MindDataset(path, ["id"], padded_sample={"id": 1}, num_padded=1, num_shards=2, shard_id=0),
    lambda path: ds.MindDataset(path, ["id"], padded_sample={"id": 1.5}, num_padded=1),
    lambda path: ds.MindDataset(path).map(lambda x: None),
    lambda path: ds.MindDataset(path).map(lambda x: (x, x)),
    lambda path: ds.MindDataset(path).map(lambda i: np.zeros(i), "id").batch(4),
    lambda path: ds.MindDataset(path).batch(lambda info: 0),
    lambda path: ds.MindDataset(path).rename("id", "label"),
    lambda path: ds.MindDataset(path) + ds.MindDataset(path, ["id"]),
    lambda path: ds.MindDataset(path).zip(ds.MindDataset(path, ["id"])),
    lambda path: ds.MindDataset(path).map(ds.vision.Decode(), "data"),
    lambda path: ds.GeneratorDataset([1], "id", [np.float32]),
]


@pytest.mark.parametrize(("expected", "options"), WRONG_AT_ONCE)
def test_wrong_arguments(path, expected, options):
    with pytest.raises(expected) as caught:
        ds.MindDataset(**{"dataset_files": path, **options})
    assert type(caught.value) is expected


@pytest.mark.parametrize("build", WRONG_ON_USE)
def test_what_depends_on_the_data_fails_on_use(path, build):
    dataset = build(path)
    with pytest.raises(RuntimeError):
        list(dataset)


def test_older_names_work_and_missing_ones_are_explained(path):
    older = ds.engine.MindDataset(dataset_file=path, num_parallel_workers=64)
    assert older.map(abs, "id", column_order=["label", "id"]).batch(2, pad_info={}).get_col_names() == ["label", "id"]
    advice = [(ds, "CocoDataset", "convert"), (older, "flat_map", "Yield"), (ds.vision, "Perspective", "in map")]
    for owner, name, hint in advice:
        with pytest.raises(AttributeError, match=hint):
            getattr(owner, name)


def test_dictionaries_are_batched_to_arrays_unless_a_function_makes_the_batch():
    def first(dataset):
        return next(dataset.create_tuple_iterator(output_numpy=True))[0]

    rows = ds.GeneratorDataset(lambda: ({"n": n, "ragged": [0] * n, "raw": b"\0"} for n in range(4)), "d")
    batch = first(rows.batch(2).batch(2))
    assert (batch["n"].tolist(), batch["ragged"][1], batch["raw"][0]) == (
        [[0, 1], [2, 3]],
        [[0] * 2, [0] * 3],
        [b"\0"] * 2,
    )
    assert first(rows.batch(2, per_batch_map=lambda dicts, _: {"count": len(dicts)})) == {"count": 2}
    assert first(rows.batch(2, per_batch_map=lambda dicts, _: [{"n": one["n"]} for one in dicts])) == {"n": [0, 1]}


def test_bytes_can_pad_and_a_column_may_have_no_type():
    rows = ds.GeneratorDataset([(np.array([b"a"] * n), n) for n in (1, 2)], ["b", "n"], [None, np.int64], shuffle=False)
    padded, _ = next(iter(rows.padded_batch(2, pad_info={"b": (None, b"\xff\xfe")})))
    assert padded.tolist() == [[b"a", b"\xff\xfe"], [b"a", b"a"]]
