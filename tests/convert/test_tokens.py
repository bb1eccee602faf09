"""Token ids, from text or from Megatron's files."""

import struct

import foreign
import numpy as np
import pytest
from foreign import converted, lines, put

pytestmark = pytest.mark.usefixtures("here")


def test_text_becomes_ids(here):
    rows = [{"id": 1, "text": "a b ?", "title": "b"}, {"id": 2, "text": "", "title": "a"}]
    put(here, {"tokenizer.json": foreign.tokenizer(["a", "b", "12"]), "x.jsonl": lines(rows), "x.txt": "12\n\nb a\r\n"})
    for source in (rows, "x.jsonl"):
        assert converted(source, tokenizer="tokenizer.json", columns=["id"])[0] == [
            {"id": 1, "input_ids": [2, 3, 0]},
            {"id": 2, "input_ids": []},
        ]
    titles = converted(rows, tokenizer=here, text_column="title", end_token="</s>", where="id == 2")[0]
    assert titles == [{"id": 2, "text": "", "input_ids": [2, 1]}]
    assert converted("x.txt", tokenizer=here)[0] == [{"input_ids": [4]}, {"input_ids": [3, 2]}]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, r'no column "text".*text_column'),
        ({"text_column": "chat"}, "no plain text"),
        ({"text_column": "body", "end_token": "<eos>"}, "not one token"),
        ({"tokenizer": "config.json"}, "no tokenizer"),
    ],
)
def test_what_cannot_be_tokenized_is_explained(here, options, message):
    put(here, {"tokenizer.json": foreign.tokenizer(["a"]), "config.json": "{}"})
    with pytest.raises(ValueError, match=message):
        converted([{"body": "a", "chat": ["a"]}], **{"tokenizer": here, **options})


@pytest.mark.parametrize("source", ["in/train.bin", "in/train.idx", "in/train", "in", ["in/train.bin", "in/train.idx"]])
def test_megatron_has_a_row_for_each_document(here, source):
    index = b"MMIDIDX\0\0" + struct.pack("<QBQQ3i3q4q", 1, 8, 3, 4, 2, 1, 1, 0, 4, 6, 0, 2, 2, 3)
    tokens = np.uint16([1, 2, 65535, 4]).tobytes()
    put(here / "in", {"train.idx": index, "train.bin": tokens})
    assert converted(source)[0] == [{"input_ids": ids} for ids in ([1, 2, 65535], [], [4])]
    put(here / "in", {"train.bin": tokens[:-1]})
    with pytest.raises(ValueError, match="past the end"):
        converted(source)
