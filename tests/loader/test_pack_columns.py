"""What packing adds to rows: one end token each, and no false target."""

import mindrecord
import mindrecord.dataset as ds
import numpy as np
import pytest

EOS = 9


def written(path, rows, **options):
    mindrecord.write(rows, path, durable=False, **options)
    return path


def packs_of(dataset):
    rows = dataset.create_dict_iterator(num_epochs=1, output_numpy=True)
    return [{name: value.tolist() for name, value in pack.items()} for pack in rows]


@pytest.mark.parametrize("eos", [EOS, {"input_ids": EOS, "labels": EOS}], ids=["token", "by column"])
@pytest.mark.parametrize("mode", ["cut", "whole"])
def test_a_row_that_has_its_end_token_gets_no_second(tmp_path, mode, eos):
    rows = [{"input_ids": ids, "labels": ids} for ids in ([1, 2, 3, EOS], [4, 5], [6, EOS])]
    packs = ds.MindDataset(written(tmp_path / "x", rows), shuffle=False).pack(["input_ids", "labels"], 9, mode, eos=eos)
    (pack,) = packs_of(packs)
    assert pack["input_ids"] == [1, 2, 3, EOS, 4, 5, EOS, 6, EOS]
    assert pack["labels"] == [-100, 2, 3, EOS, -100, 5, EOS, -100, EOS]
    assert pack["actual_seq_len"][:3] == [4, 7, 9]
    assert packs.describe()["tokens"] == 9


def documents(ended):
    """Long enough together that they are sampled first."""
    return [np.int32([*[10 + row] * (6000 + row), *[EOS] * is_ended]) for row, is_ended in enumerate(ended)]


@pytest.mark.parametrize(
    "files",
    [
        [[True] * 200],
        [[False] * 200],
        [[True] * 100, [False] * 100],
        [[True, False] * 100],
        [[False] * 100, [True, True, False] * 33],
        *([[row != odd for row in range(200)]] for odd in (57, 58, 59)),
    ],
    ids=["all", "none", "by file", "in turn", "in one file", "all but 57", "all but 58", "all but 59"],
)
@pytest.mark.parametrize("joined_by", ["list", "concat"])
def test_every_document_of_a_large_corpus_ends_in_one_end_token(tmp_path, files, joined_by):
    paths = [
        written(tmp_path / f"{number}.mindrecord", [{"input_ids": ids} for ids in documents(ended)])
        for number, ended in enumerate(files)
    ]
    first, *others = (ds.MindDataset(path, shuffle=False) for path in (paths if joined_by == "concat" else [paths]))
    packs = (first.concat(others) if others else first).pack("input_ids", 4096, eos=EOS)
    expected = np.concatenate([ids for ended in files for ids in documents([True] * len(ended))])
    assert packs.describe()["tokens"] == len(expected)
    found = np.concatenate([pack["input_ids"] for pack in packs.create_dict_iterator(1, output_numpy=True)])
    assert np.array_equal(found, expected[: len(expected) // 4096 * 4096])


@pytest.mark.parametrize("tokens", ["input_ids", "inputs"])
def test_targets_beside_tokens_are_labels(tmp_path, tokens):
    path = written(tmp_path / "x", [{tokens: ids, "targets": ids} for ids in ([1, 2, 3], [4, 5])])
    (pack,) = packs_of(ds.MindDataset(path, shuffle=False).pack(["targets", tokens], 8, "whole", eos=EOS))
    assert pack[tokens] == [1, 2, 3, EOS, 4, 5, EOS, 0]
    assert pack["targets"] == [-100, 2, 3, EOS, -100, 5, EOS, -100]


def test_targets_alone_are_the_tokens_and_floats_are_no_labels(tmp_path):
    path = written(tmp_path / "x", [{"targets": [1, 2], "tokens": [3, 4], "value_targets": [0.5, 1.5]}])
    assert packs_of(ds.MindDataset(path).pack("targets", 4, "whole", eos=EOS))[0]["targets"] == [1, 2, EOS, 0]
    (pack,) = packs_of(ds.MindDataset(path).pack(["tokens", "value_targets"], 3, "whole"))
    assert pack["value_targets"] == [0.5, 1.5, 0]
