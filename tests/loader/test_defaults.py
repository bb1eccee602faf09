"""Default settings give a model the right rows, labels and draws."""

import gc
import pickle

import mindrecord
import mindrecord.dataset as ds
import numpy as np
import pytest
from mindrecord.dataset import vision
from PIL import Image
from systems import needs_modes


@pytest.fixture
def path(tmp_path):
    mindrecord.write({"id": np.arange(100)}, tmp_path / "x", durable=False)
    return tmp_path / "x"


def items(dataset):
    return list(dataset.create_dict_iterator(num_epochs=1, output_numpy=True))


def ids(rows):
    rows = items(rows) if isinstance(rows, ds.Dataset) else rows
    return [number for row in rows for number in np.ravel(row["id"]).tolist()]


@pytest.mark.parametrize("source", [ds.MindDataset, lambda _, **how: ds.GeneratorDataset(range(100), "id", **how)])
def test_num_samples_is_a_limit_that_repeats_no_row(path, source):
    assert sorted(ids(source(path, num_samples=150))) == list(range(100))
    rows = source(path, num_samples=60).create_dict_iterator(output_numpy=True)
    first, second = set(ids(rows)), set(ids(rows))
    assert len(first) == len(second) == 60 and first != second


@pytest.mark.parametrize("batch", [1, 30])
def test_shard_loses_no_row(path, batch):
    ranks = [ds.MindDataset(path).batch(batch).shard(8, rank) for rank in range(8)]
    assert {number for rank in ranks for number in ids(rank)} == set(range(100))
    assert len({len(items(rank)) for rank in ranks} | set(map(len, ranks))) == 1


@pytest.mark.parametrize("sampler", [ds.SubsetSampler([100]), ds.SubsetRandomSampler([-101]), [100], [-101]], ids=str)
def test_an_index_past_the_end_is_an_error(path, sampler):
    with pytest.raises(RuntimeError, match="there are 100 rows"):
        items(ds.MindDataset(path, sampler=sampler))


def test_a_start_past_the_end_is_an_error(path):
    with pytest.raises(RuntimeError, match="starts at row 100"):
        len(ds.MindDataset(path, sampler=ds.SequentialSampler(100)))


@pytest.mark.parametrize("count", [3, 12])
def test_a_generator_must_agree_with_its_length(count):
    class Source:
        def __len__(self):
            return 8

        def __iter__(self):
            return iter(range(count))

    with pytest.raises(RuntimeError, match="__len__ says 8"):
        items(ds.GeneratorDataset(Source(), "id").batch(2))


HOLDOUTS = {
    "one source": lambda rows, _: (rows.take(80), rows.skip(80)),
    "opened twice": lambda rows, path: (rows.take(80), ds.MindDataset(path).skip(80)),
    "after steps": lambda rows, _: (rows.map(abs).batch(8).take(10), rows.skip(80).map(abs)),
    "two later parts": lambda rows, _: (rows.skip(80).take(10), rows.skip(90)),
    "a buffer": lambda _, path: ((rows := ds.MindDataset(path, shuffle=False).shuffle(50)).take(80), rows.skip(80)),
}


@pytest.mark.parametrize("name", HOLDOUTS)
def test_take_and_skip_of_shuffled_rows_are_stopped_before_they_overlap(path, name):
    train, held_out = HOLDOUTS[name](ds.MindDataset(path), path)
    with pytest.raises(ValueError, match="Use split"):
        items(train)
    with pytest.raises(ValueError, match="Use split"):
        held_out.save(path.with_name("y"))
    # Under a seed, the first epoch always has the same order.
    ds.config.set_seed(1)
    rows = train.create_dict_iterator(output_numpy=True)
    assert not set(ids(rows)) & set(ids(held_out))
    for read in (rows.__next__, train.create_dict_iterator(num_epochs=2).__next__, lambda: items(train.repeat(2))):
        with pytest.raises(ValueError, match="Use split"):
            read()


def test_rows_that_were_trained_on_cannot_be_held_out_afterwards(path):
    rows = ds.MindDataset(path)
    items(rows.take(80))
    with pytest.raises(ValueError, match="Use split"):
        items(rows.skip(80))


def test_nor_can_they_once_the_training_set_is_gone(path):
    items(ds.MindDataset(path).repeat(1).take(80))
    gc.collect()
    with pytest.raises(ValueError, match="Use split"):
        items(ds.MindDataset(path).skip(80))
    assert len(items(ds.MindDataset(path).skip(90))) == 10


def test_take_and_skip_stay_free_where_they_cannot_leak(path):
    fixed = ds.MindDataset(path, shuffle=False)
    train, held_out = fixed.take(80).shuffle(80), fixed.skip(80)
    assert sorted(ids(train.repeat(2)) + ids(held_out)) == sorted([*range(80), *range(100)])
    del fixed, train, held_out
    rows = ds.MindDataset(path)
    assert sorted(ids((rows.take(80) + rows.skip(80)).repeat(2))) == sorted([*range(100)] * 2)
    rows = ds.GeneratorDataset(range(100), "id")
    assert ids(rows.take(50)) != ids(rows.take(50)) and len(ids(rows.skip(20))) == 80


def pairs():
    image = np.tile(np.arange(64, dtype=np.uint8).reshape(1, 8, 8, 1), (40, 1, 1, 3))
    return ds.NumpySlicesDataset({"image": image, "mask": image}, shuffle=False)


def agreeing(dataset):
    return [np.array_equal(row["image"], row["mask"]) for row in items(dataset)]


def moves():
    return [vision.RandomCrop(5), vision.RandomHorizontalFlip(), vision.RandomVerticalFlip()]


def test_two_maps_must_say_whether_they_draw_alike():
    unseeded = pairs().map(moves(), "image").map(vision.RandomHorizontalFlip(), "mask")
    assert len(items(unseeded)) == 40
    with pytest.raises(ValueError, match='draws="same"'):
        pairs().map(moves(), "image", draws="same").map(moves(), "mask")
    ds.config.set_seed(1)
    zipped = ds.zip([pairs().project(column).map(moves()) for column in ("image", "mask")])
    for dataset in (unseeded, zipped):
        with pytest.raises(ValueError, match=r"\['image'\] and to \['mask'\]"):
            items(dataset)
    assert not all(agreeing(pairs().map(moves(), "image").map(moves(), "mask", draws="independent")))
    twice = pairs().map(moves()[1:], "image", "flipped").rename("flipped", "image").map(moves()[1:], "image")
    assert len(items(twice)) == 40
    assert len(items(pairs().map(moves(), "image") + pairs().map(moves(), "mask"))) == 80


# It draws, and changes nothing.
IDLE = ds.transforms.RandomApply([vision.Invert()], 0)
SAME = {
    "in turn": lambda image, mask: pairs().map(image, "image", draws="same").map(mask, "mask", draws="same"),
    "zipped": lambda image, mask: ds.zip(
        [pairs().project("image").map(image, draws="same"), pairs().project("mask").map(mask, draws="same")]
    ),
}


@pytest.mark.parametrize("name", SAME)
@pytest.mark.parametrize("before", [[], [IDLE], [np.copy, IDLE]], ids=len)
def test_maps_with_the_same_draws_keep_an_image_and_its_mask_together(name, before):
    dataset = SAME[name]([*before, *moves()], moves())
    assert all(agreeing(dataset)) and all(agreeing(pickle.loads(pickle.dumps(dataset))))
    assert len({row["image"].tobytes() for row in items(dataset.repeat(2))}) > 30


def test_they_do_so_however_the_transforms_are_spread_over_maps():
    flip = vision.RandomHorizontalFlip()
    dataset = pairs().map(flip, "image", draws="same").map(flip, "image", draws="same")
    assert all(agreeing(dataset.map([flip, flip], "mask", draws="same")))
    assert len({row["image"].tobytes() for row in items(dataset)}) == 2


def test_boxes_are_not_moved_like_a_picture():
    with pytest.raises(ValueError, match="as if they were a picture"):
        pairs().rename("mask", "boxes").map(vision.RandomHorizontalFlip(), "boxes", draws="same")


def labelled(path, classes):
    mindrecord.write({"label": np.arange(len(classes), dtype=np.int32)}, path, classes={"label": classes})
    return ds.MindDataset(path)


def test_class_names_survive_save_unless_the_labels_were_changed(tmp_path):
    def saved(dataset, column="label"):
        dataset.save(tmp_path / "saved", overwrite=True)
        return mindrecord.open(tmp_path / "saved").class_names(column)

    rows = labelled(tmp_path / "a", ["cat", "dog"])
    assert saved(rows.filter(bool).map(ds.transforms.TypeCast("int64")).rename("label", "y"), "y") == ["cat", "dog"]
    assert saved(rows + labelled(tmp_path / "b", ["cat", "dog", "eel"])) == ["cat", "dog", "eel"]
    assert not saved(rows.map(lambda label: 1 - label))
    for name in ("ant", "bee"):
        (tmp_path / "photos" / name).mkdir(parents=True)
        Image.new("RGB", (4, 4)).save(tmp_path / "photos" / name / "1.png")
    assert saved(ds.ImageFolderDataset(tmp_path / "photos")) == ["ant", "bee"]


def with_two_columns(rows):
    doubled = ds.zip([rows, rows.rename("label", "other")])
    return doubled.map(lambda other, label: (other, label), ["other", "label"])


@pytest.mark.parametrize("join", [lambda a, b: a + b, lambda a, b: ds.mix([a, b], [1, 1])], ids=["concat", "mix"])
def test_other_class_lists_are_not_joined_by_number(tmp_path, join):
    first, second = labelled(tmp_path / "a", ["cat", "dog"]), labelled(tmp_path / "b", ["ant", "cat"])
    with pytest.raises(ValueError, match='0 is "ant" there, and "cat" before'):
        items(join(first.batch(1), second.batch(1)))
    for changed in (lambda rows: rows.map(ds.transforms.OneHot(2)), with_two_columns):
        with pytest.raises(ValueError, match="renumber the labels"):
            items(join(changed(first), changed(second)))
    assert len(items(join(first, second.map(lambda label: np.int32([2, 0])[label])))) == 4


def packed(tmp_path, rows, length, mode="whole", **settings):
    mindrecord.write(rows, tmp_path / "chats", overwrite=True, durable=False)
    packs = ds.MindDataset(tmp_path / "chats", shuffle=False).pack(list(rows[0]), length, mode, **settings)
    return [{name: value.tolist() for name, value in pack.items()} for pack in items(packs)]


def chat(tokens, learned):
    tokens, learned = np.int32(tokens), np.int32(learned)
    labels = np.where(learned, tokens, -100)
    return {"input_ids": tokens, "labels": labels, "attention_mask": np.ones_like(tokens), "loss_mask": learned}


def test_packing_makes_no_false_target(tmp_path):
    rows = [chat([1, 2, 3], [1, 1, 1]), chat([4, 5], [1, 0])]
    (pack,) = packed(tmp_path, rows, 9, eos=9, pad=8)
    assert pack["input_ids"] == [1, 2, 3, 9, 4, 5, 9, 8, 8]
    assert pack["labels"] == [-100, 2, 3, 9, -100, -100, -100, -100, -100]
    assert pack["attention_mask"] == [1, 1, 1, 1, 1, 1, 1, 0, 0]
    assert pack["loss_mask"] == [0, 1, 1, 1, 0, 0, 0, 0, 0]
    (pack,) = packed(tmp_path, rows, 7, "cut", eos=9)
    assert pack["labels"] == [-100, 2, 3, 9, -100, -100, -100]
    windows = packed(tmp_path, rows, 3, "cut", eos=9, mask_first=[])
    assert [pack["labels"] for pack in windows] == [[1, 2, 3], [9, 4, -100]]


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.uint32])
def test_unsigned_labels_are_widened_to_hold_the_ignored_one(tmp_path, dtype):
    (pack,) = packed(tmp_path, [{"input_ids": dtype([1, 200, 3]), "labels": dtype([1, 200, 3])}], 5, eos=7)
    assert pack["labels"] == [-100, 200, 3, 7, -100]


def test_a_token_is_not_put_into_a_column_of_unknown_meaning(tmp_path):
    rows = [{"input_ids": np.int32([1, 2]), "tags": np.int32([3, 4])}]
    with pytest.raises(RuntimeError, match='whether column "tags" holds tokens'):
        packed(tmp_path, rows, 3, eos=9)
    assert packed(tmp_path, rows, 3, eos={"input_ids": 9, "tags": 0})[0]["tags"] == [3, 4, 0]


@pytest.mark.parametrize("mode", ["cut", "whole"])
def test_every_document_has_its_own_positions_and_border(tmp_path, mode):
    lengths = [2000, *[2] * 1000, *[1] * 96]
    (pack,) = packed(tmp_path, [{"input_ids": np.ones(length, np.int32)} for length in lengths], 4096, mode)
    assert pack["position_ids"] == [position for length in lengths for position in range(length)]
    assert pack["actual_seq_len"] == [*np.cumsum(lengths), *[4096] * (1152 - len(lengths))]


@needs_modes
def test_what_is_saved_of_a_private_dataset_is_private(path):
    path.chmod(0o600)
    ds.MindDataset(path).map(abs).save(path.with_name("y"), durable=False)
    assert [file.stat().st_mode & 0o077 for file in path.parent.glob("y*")] == [0, 0]


def test_callbacks_are_refused_since_they_would_never_be_called(path):
    with pytest.raises(ValueError, match="callbacks"):
        ds.MindDataset(path).map(abs, callbacks=[object()])


def test_an_iterable_may_grow_between_iterators():
    class Growing:
        count = 2

        def __len__(self):
            return self.count

        def __iter__(self):
            return iter(range(self.count))

    source = Growing()
    dataset = ds.GeneratorDataset(source, "n")
    for source.count in (2, 5):
        assert [int(n) for (n,) in dataset] == list(range(source.count))


def test_two_datasets_of_the_same_arrays_cannot_be_cut_into_sets_that_overlap():
    numbers = np.arange(10)
    train = ds.NumpySlicesDataset({"n": numbers}).take(8)
    held_out = ds.NumpySlicesDataset({"n": numbers}).skip(8)
    with pytest.raises(ValueError, match="would overlap"):
        list(train), list(held_out)
