"""Token ids, from text or from Megatron's files."""

import struct

import foreign
import mindrecord as mr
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
        ({"tokenizer": "config.json"}, "not a usable tokenizer"),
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


def test_an_index_must_cover_its_tokens(here):
    megatron(here, "x", [[1, 2], [3]])
    put(here, {"x.bin": np.int32([1, 2, 3, 4]).tobytes()})
    with pytest.raises(ValueError, match="covers only 12 of the 16 bytes"):
        converted("x.bin")


def megatron(root, stem, documents):
    lengths, count = np.int32([len(document) for document in documents]), len(documents)
    offsets = 4 * (np.cumsum(lengths, dtype=np.int64) - lengths)
    index = [
        b"MMIDIDX\0\0",
        struct.pack("<QBQQ", 1, 4, count, count + 1),
        lengths,
        offsets,
        np.arange(count + 1, dtype="i8"),
    ]
    put(
        root,
        {f"{stem}.idx": b"".join(map(bytes, index)), f"{stem}.bin": np.concatenate(documents).astype("i4").tobytes()},
    )


def test_megatrons_files_of_one_corpus_are_columns(here):
    columns = {"input_ids": [[5, 6], [7]], "labels": [[-100, 6], [7]], "attention_mask": [[1, 1], [1]]}
    for corpus in ("a", "b"):
        for name, documents in columns.items():
            megatron(here / "in", f"{corpus}_packed_{name}_document", documents)
    assert converted("in")[0] == [dict(zip(columns, row)) for row in zip(*columns.values())] * 2
    megatron(here / "in", "b_packed_labels_document", [[1]])
    with pytest.raises(ValueError, match=r"labels_document\.bin: it has 1 documents"):
        converted("in")


def ids_of(here, texts, settings, **options):
    put(here, {"tokenizer.json": foreign.tokenizer(["a", "<s>", "<sop>"], **settings)})
    return [row["input_ids"] for row in converted({"text": texts}, tokenizer=here, **options)[0]]


def test_truncation_and_padding_left_in_a_tokenizer_are_ignored(here):
    truncation = {"direction": "Right", "max_length": 4, "strategy": "LongestFirst", "stride": 0}
    padding = {"strategy": {"Fixed": 4}, "direction": "Right", "pad_to_multiple_of": None}
    padding |= {"pad_id": 0, "pad_type_id": 0, "pad_token": "<unk>"}
    found = ids_of(here, ["a", "a " * 9], {"truncation": truncation, "padding": padding}, end_token="</s>")
    assert found == [[2, 1], [2] * 9 + [1]]


@pytest.mark.parametrize("start", [[], ["<s>"], ["<s>", "<sop>"]])
@pytest.mark.parametrize("end_token", [None, "</s>"])
def test_start_and_end_tokens_are_never_doubled(here, start, end_token):
    ids = {"</s>": 1, "<s>": 3, "<sop>": 4}
    single = [{"SpecialToken": {"id": token, "type_id": 0}} for token in [*start, "</s>"]]
    single.insert(-1, {"Sequence": {"id": "A", "type_id": 0}})
    template = {
        "type": "TemplateProcessing",
        "single": single,
        "pair": [*single, {"Sequence": {"id": "B", "type_id": 0}}],
    }
    template["special_tokens"] = {token: {"id": token, "ids": [ids[token]], "tokens": [token]} for token in ids}
    texts = ["a a", " ".join([*start, "a a"]), " ".join([*start, "a a </s>"])]
    found = ids_of(here, texts, {"post_processor": template}, end_token=end_token)
    assert found == [[*map(ids.get, start), 2, 2, 1]] * 3
    assert ids_of(here, ["a </s>"], {}, end_token="</s>") == [[2, 1]]


def test_stored_json_is_no_prose(here):
    put(here, {"tokenizer.json": foreign.tokenizer(["a"]), "x.csv": "text\n\"[{'role': 'user'}]\"\n"})
    with pytest.warns(UserWarning, match="JSON text"):
        mr.write({"text": [[{"role": "user"}], None]}, "chats")
    for source in ("chats", "x.csv"):
        with pytest.raises(ValueError, match="holds JSON"):
            converted(source, tokenizer=here)
    assert len(converted("chats", tokenizer=here, types={"text": "string"})[0]) == 2
    assert len(converted({"text": ['{"a": 1}', "[INST] a [/INST]"]}, tokenizer=here)[0]) == 2


@pytest.mark.parametrize("kind", ["uint16", "uint16[-1]"])
def test_the_type_of_the_ids_can_be_chosen(here, kind):
    assert ids_of(here, ["a a"], {}, types={"input_ids": kind}) == [[2, 2]]
    assert mr.open("out")[0]["input_ids"].dtype == np.uint16
    put(here, {"tokenizer.json": foreign.tokenizer(map(str, range(300)))})
    with pytest.raises(ValueError, match="301 does not fit uint8"):
        converted({"text": ["299"]}, tokenizer=here, types={"input_ids": "uint8[-1]"})
