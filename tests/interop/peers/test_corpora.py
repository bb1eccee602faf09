"""What Hugging Face's libraries and Megatron write, and the ids that `tokenizers` gives."""

import importlib.util
import json
import sys
from types import SimpleNamespace

import datasets
import foreign
import mindrecord as mr
import numpy as np
import pytest
import tokenizers
from foreign import converted

JPEG = foreign.encoded(foreign.pictures(1, (8, 8, 3))[0])


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("form", ["object", "saved", "parquet"])
def test_parts_class_names_and_encoded_media_are_kept(tmp_path, form):
    (tmp_path / "a.jpg").write_bytes(JPEG)
    features = datasets.Features(image=datasets.Image(), label=datasets.ClassLabel(names=["tabby", "beagle"]))
    rows = datasets.Dataset.from_dict({"image": [str(tmp_path / "a.jpg")] * 3, "label": [1, 1, 0]}, features)
    source = datasets.DatasetDict(train=rows.select([2, 0]), unsupervised=rows.select([1]))
    if form == "saved":
        source.save_to_disk("in")
    elif form == "parquet":
        for name, part in source.items():
            embedded = part.with_format("arrow").map(datasets.table.embed_table_storage, batched=True)
            embedded.to_parquet(f"in/data/{name}-00000-of-00001.parquet")
    found, _ = converted(source if form == "object" else "in")
    assert ([row["label"] for row in found], [row["label"] for row in mr.open("out.unsupervised")]) == ([0, 1], [1])
    found, _ = converted(source if form == "object" else "in", split="all")
    assert [(row["split"], row["label"]) for row in found] == [("train", 0), ("train", 1), ("unsupervised", 1)]
    assert ([row["image.bytes"] for row in found], mr.open("out").class_names()) == ([JPEG] * 3, ["tabby", "beagle"])
    assert converted(source["train"], columns=["label"])[0] == [{"label": 0}, {"label": 1}]


@pytest.mark.parametrize("dtype", [np.uint16, np.int32])
def test_files_of_megatron(dtype, monkeypatch):
    # The package's own start-up loads its models, which need a torch of their time. The writer needs none of them.
    bare = importlib.util.module_from_spec(importlib.util.find_spec("megatron.core"))
    monkeypatch.setitem(sys.modules, "megatron.core", bare)
    monkeypatch.setitem(sys.modules, "megatron.core.utils", SimpleNamespace(log_single_rank=print))
    indexed = importlib.import_module("megatron.core.datasets.indexed_dataset")
    documents = [[[1, 2, 3], [65535]], [[7]], [[8, 9], [10], [11]]]
    builder = indexed.IndexedDatasetBuilder("corpus.bin", dtype)
    for sentences in documents:
        builder.add_document(np.concatenate(sentences), [len(sentence) for sentence in sentences])
    builder.finalize("corpus.idx")
    assert converted("corpus.idx")[0] == [{"input_ids": np.concatenate(sentences).tolist()} for sentences in documents]


BYTE_LEVEL = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True, "use_regex": True}
BYTES = [*map(chr, [*range(33, 127), *range(161, 173), *range(174, 324)])]
PAIRS = {
    "pre_tokenizer": BYTE_LEVEL,
    "added_tokens": [],
    "model": {
        "type": "BPE",
        "vocab": {token: number for number, token in enumerate([*BYTES, "ab", "Ġab"])},
        "merges": ["a b", "Ġ ab"],
    },
}
FRAMED = {
    "normalizer": {"type": "Lowercase"},
    "post_processor": {"type": "BertProcessing", "sep": ["</s>", 1], "cls": ["<unk>", 0]},
    "truncation": {"direction": "Right", "max_length": 4, "strategy": "LongestFirst", "stride": 0},
}


@pytest.mark.parametrize("parts", [PAIRS, FRAMED])
def test_ids_are_those_of_tokenizers(tmp_path, parts):
    # None ends with the end token, which we would not double. An unknown word has the id of the start token.
    texts = ["ab ab  abab\n", "", "AB 数据 it's</s> ab", "😀 ab"]
    foreign.put(tmp_path, {"tokenizer.json": foreign.tokenizer(["ab", "数据"], **parts)})
    (tmp_path / "x.json").write_text(json.dumps([{"text": text} for text in texts]))
    # A truncation in the file would lose text, so it is ignored, as transformers ignores it.
    foreign.put(tmp_path, {"whole.json": foreign.tokenizer(["ab", "数据"], **{**parts, "truncation": None})})
    theirs = tokenizers.Tokenizer.from_file("whole.json").compile().encode_batch(texts)
    assert converted("x.json", tokenizer="tokenizer.json")[0] == [{"input_ids": list(one.ids)} for one in theirs]
