"""Language-model jobs for jobs.py: mixing and cutting corpora, packing whole examples, and tokenising."""

import importlib
import itertools
import json
import os
import subprocess
import sys
from unittest import mock

import numpy as np
from clock import fresh, warm
from jobs_tables import converter, words
from workloads import SEED, chunks

LENGTH, BATCH, VOCABULARY = 4097, 8, 150_000
WEIGHTS = {"web": 0.7, "code": 0.2, "books": 0.1}


def documents(count, seed, longest):
    """Log-normal lengths with a median of 400 tokens. Token 0 ends each document, and is used nowhere else."""
    rng = np.random.default_rng(seed)
    ends = np.cumsum(rng.lognormal(6, 1, count).clip(8, longest).astype(np.int64))
    tokens = rng.integers(1, VOCABULARY, ends[-1], np.int32)
    tokens[ends - 1] = 0
    return tokens, ends


def store(path, columns):
    if not path.exists():
        writer = importlib.import_module("mindrecord").FileWriter(str(path))
        writer.add_schema({name: {"type": "int32", "shape": [-1]} for name in columns})
        writer.write_raw_data([dict(zip(columns, row)) for row in zip(*columns.values())])
        writer.commit()
    return str(path)


def iterate(dataset):
    return (batch["input_ids"] for batch in dataset.create_dict_iterator(num_epochs=1, output_numpy=True))


class Pretrain:
    """Open three corpora of 150,000 documents, mix them 7:2:1, and cut 16,000 shuffled sequences of 4,097 tokens.
    `mindspore` cannot: it reads sequences that were cut beforehand. `litdata` gives no positions."""

    unit, systems = "million tokens", ("mindspore", "mindrecord", "megatron", "litdata")

    def __init__(self, name, folder, scale):
        self.count, self.n = round(150_000 * scale), max(1, round(16_000 * scale / BATCH)) * BATCH
        self.folder = folder / f"corpora-{self.count}"
        self.folder.mkdir(exist_ok=True)

    def corpus(self, name):
        return documents(self.count, list(WEIGHTS).index(name), 30_000)

    def split(self, name):
        tokens, ends = self.corpus(name)
        return np.split(tokens, ends[:-1])

    def amount(self, result):
        return self.n * (LENGTH - 1) / 1e6

    def check(self, system, result):
        return result["rows"] == self.n and abs(result["mean"] / VOCABULARY - 0.5) < 0.05

    def prepare(self, system):
        batches = getattr(self, system)()
        warm(self.folder)  # each run reads other parts of the files

        def run():
            last = [batch[:, LENGTH - 2].copy() for batch in itertools.islice(batches(), self.n // BATCH)]
            return {"rows": sum(map(len, last)), "mean": round(np.mean(last))}

        return run

    def mindrecord(self):
        import mindrecord.dataset as ds

        paths = {name: self.folder / f"{name}.mindrecord" for name in WEIGHTS}
        for name, path in paths.items():
            path.exists() or store(path, {"input_ids": self.split(name)})

        def batches():
            parts = {
                name: ds.MindDataset(path).pack("input_ids", LENGTH, mode="cut", overlap=1)
                for name, path in paths.items()
            }
            return iterate(ds.mix(parts, WEIGHTS, size=self.n).batch(BATCH))

        return batches

    def mindspore(self):
        import mindspore.dataset as ds

        rows = np.resize(self.corpus("web")[0], (self.n, LENGTH))
        path = store(self.folder / "cut.mindrecord", {"input_ids": rows})
        return lambda: iterate(ds.MindDataset(path, num_parallel_workers=2).batch(BATCH))

    def megatron(self):
        """Megatron Core's GPTDataset and BlendedDataset, in this process, building their indexes."""
        from types import SimpleNamespace

        import torch

        torch.jit.script = lambda function: function  # its models ask for this on import, and new releases lack it
        from megatron.core.datasets.blended_megatron_dataset_builder import BlendedMegatronDatasetBuilder
        from megatron.core.datasets.gpt_dataset import GPTDataset, GPTDatasetConfig
        from megatron.core.datasets.indexed_dataset import IndexedDatasetBuilder

        for name in WEIGHTS:
            if not (self.folder / f"{name}.idx").exists():
                builder = IndexedDatasetBuilder(str(self.folder / f"{name}.bin"), np.int32)
                for document in self.split(name):
                    builder.add_document(document, [len(document)])
                builder.finalize(str(self.folder / f"{name}.idx"))
        fresh(self.folder / "index")
        torch.distributed.get_rank = lambda: 0  # there is no process group
        config = GPTDatasetConfig(
            random_seed=SEED,
            sequence_length=LENGTH - 1,
            split="1,0,0",
            path_to_cache=str(self.folder / "index"),
            blend=([str(self.folder / name) for name in WEIGHTS], list(WEIGHTS.values())),
            tokenizer=SimpleNamespace(eod=0, vocab_size=VOCABULARY, unique_identifiers={}),
            reset_position_ids=True,
            reset_attention_mask=False,
            eod_mask_loss=False,
            create_attention_mask=False,
        )

        def batches():
            dataset = BlendedMegatronDatasetBuilder(GPTDataset, [self.n, 0, 0], lambda: True, config).build()[0]
            return (batch["tokens"].numpy() for batch in torch.utils.data.DataLoader(dataset, BATCH))

        return batches

    def litdata(self):
        import litdata
        import torch
        from litdata.streaming import Cache, TokensLoader

        for name in WEIGHTS:
            if not (self.folder / name / "index.json").exists():
                cache = Cache(str(self.folder / name), chunk_bytes="64MB", item_loader=TokensLoader())
                for i, document in enumerate(self.split(name)):
                    cache[i] = torch.from_numpy(document)
                cache.done()
                cache.merge()

        def batches():
            parts = [
                litdata.StreamingDataset(str(self.folder / name), item_loader=TokensLoader(LENGTH), shuffle=True)
                for name in WEIGHTS
            ]
            mixed = litdata.CombinedStreamingDataset(parts, weights=list(WEIGHTS.values()), iterate_over_all=False)
            return (batch.numpy() for batch in torch.utils.data.DataLoader(mixed, BATCH))

        return batches


class Finetune:
    """Pack 100,000 examples, with their labels, whole into sequences of 4,096, and read one shuffled epoch."""

    unit, systems = "million tokens", ("mindrecord", "trl")

    def __init__(self, name, folder, scale):
        self.n, self.folder = round(100_000 * scale), folder
        self.tokens, self.ends = documents(self.n, SEED, 4096)
        self.rows = np.split(self.tokens, self.ends[:-1])

    def amount(self, result):
        return len(self.tokens) / 1e6

    def check(self, system, result):
        return result["checksum"] == int(self.tokens.sum(dtype=np.uint32))

    def prepare(self, system):
        batches = getattr(self, system)()

        def run():
            sums = [(len(batch), int(batch.sum(dtype=np.uint32))) for batch in batches()]
            rows, checksum = map(sum, zip(*sums))
            return {"fill": round(len(self.tokens) / rows / 4096, 4), "checksum": checksum % 2**32}

        return run

    def mindrecord(self):
        import mindrecord.dataset as ds

        path = store(self.folder / f"examples-{self.n}.mindrecord", {"input_ids": self.rows, "labels": self.rows})
        return lambda: iterate(
            ds.MindDataset(path).pack(["input_ids", "labels"], 4096, mode="whole", pad={"labels": -100}).batch(BATCH)
        )

    def trl(self):
        import datasets
        import pyarrow

        # Packing uses nothing of transformers, which refuses the release of tokenizers that `tokenize` needs.
        with mock.patch.dict(sys.modules, transformers=mock.MagicMock()):
            from trl import pack_dataset

        column = pyarrow.ListArray.from_arrays(np.append(0, self.ends), self.tokens)
        source = datasets.Dataset(pyarrow.table({"input_ids": column, "labels": column}), fingerprint="examples")

        def batches():
            for batch in pack_dataset(source, 4096).shuffle(SEED).with_format("numpy", dtype=np.int32).iter(BATCH):
                padded = np.zeros((2, len(batch["labels"]), 4096), np.int32)
                for out, name in zip(padded, ("input_ids", "labels")):
                    for row, values in zip(out, batch[name]):
                        row[: len(values)] = values
                yield padded[0]

        return batches


def fetched(model, folder, *names):
    """A folder with these files of a model. Those that are not there yet are downloaded."""
    fetch = "import huggingface_hub as hub, sys; hub.hf_hub_download(*sys.argv[1:3], local_dir=sys.argv[3])"
    for name in (name for name in names if not (folder / name).exists()):
        line = [sys.executable, "-c", fetch, model, name, folder]
        subprocess.run(line, env={**os.environ, "HF_HUB_OFFLINE": "0"}, check=True)
    return folder


class Tokenize:
    """100 MB of JSON Lines to token arrays on disk. `raw` only encodes texts held in memory.
    Needs tokenizers 1.0. The tokenizer is GPT-2's, which is fetched unless DIR has a `tokenizer.json`."""

    unit, systems = "MB", ("mindrecord", "hf", "raw")

    def __init__(self, name, folder, scale):
        import tokenizers

        self.texts = words(np.random.default_rng(SEED), round(40_000 * scale), 50, 750)
        self.out, self.path = folder / "out" / "tokens", folder / f"texts-{len(self.texts)}.jsonl"
        self.path.write_text("".join(json.dumps({"text": text}) + "\n" for text in self.texts))
        self.file = fetched("openai-community/gpt2", folder, "tokenizer.json") / "tokenizer.json"
        self.tokenizer = tokenizers.Tokenizer.from_file(str(self.file)).compile()

    def amount(self, result):
        return self.path.stat().st_size / 1e6

    def encode(self, texts):
        return [encoding.ids for encoding in self.tokenizer.encode_batch(texts)]

    def check(self, system, result):
        if system == "mindrecord":
            import mindrecord

            return [row["input_ids"].tolist() for row in mindrecord.open(self.out)] == self.encode(self.texts)
        return result["rows"] == len(self.texts)

    def prepare(self, system):
        if system == "mindrecord":
            return converter(self.path, self.out, "--tokenizer", self.file)
        if system == "raw":
            return lambda: {"rows": sum(len(self.tokenizer.encode_batch(part)) for part in chunks(self.texts, 1000))}
        import datasets

        def run():
            source = datasets.Dataset.from_json(str(self.path), cache_dir=str(self.out))
            return {
                "rows": len(
                    source.map(
                        lambda batch: {"input_ids": self.encode(batch["text"])},
                        batched=True,
                        remove_columns=["text"],
                        new_fingerprint="tokens",
                    )
                )
            }

        return run


class Chats:
    """100,000 chats of one to three exchanges, from JSON Lines to ids and labels on disk, with SmolLM2's tokenizer.
    TRL prepares them in two processes, as its SFTTrainer does. It needs the folder in MINDRECORD_TEST_TRANSFORMERS."""

    unit, systems = "chats", ("mindrecord", "trl")

    def __init__(self, name, folder, scale):
        rng = np.random.default_rng(SEED)
        self.n, self.out = round(100_000 * scale), folder / "out" / "chats"
        self.path = folder / f"chats-{self.n}.jsonl"
        files = ("config.json", "tokenizer.json", "tokenizer_config.json")
        self.model = fetched("HuggingFaceTB/SmolLM2-135M-Instruct", folder / "smollm2", *files)
        if not self.path.exists():
            turns = zip(words(rng, 3 * self.n, 5, 30), words(rng, 3 * self.n, 10, 90))
            said = (
                {"role": role, "content": text} for pair in turns for role, text in zip(("user", "assistant"), pair)
            )
            chats = ({"messages": list(itertools.islice(said, 2 * count))} for count in rng.integers(1, 4, self.n))
            self.path.write_text("".join(json.dumps(chat) + "\n" for chat in chats))

    def amount(self, result):
        return self.n

    def check(self, system, result):
        """The last chat's answers are learned, with their end tokens. TRL also learns the line break after those."""
        import mindrecord
        import tokenizers

        rows = mindrecord.open(self.out) if system == "mindrecord" else self.prepared
        tokenizer = tokenizers.Tokenizer.from_file(str(self.model / "tokenizer.json"))
        tokenizer = tokenizer.compile() if system == "mindrecord" else tokenizer  # TRL has the release before 1.0
        learned = tokenizer.decode(
            [int(label) for label in rows[-1]["labels"] if label != -100], skip_special_tokens=False
        )
        answers = json.loads(self.path.read_text().splitlines()[-1])["messages"][1::2]
        expected = "".join(answer["content"] + "<|im_end|>" for answer in answers)
        return len(rows) == self.n and learned.replace("\n", "") == expected

    def prepare(self, system):
        if system == "mindrecord":
            return converter(self.path, self.out, "--tokenizer", self.model, "--chat")
        sys.path.insert(0, os.environ.get("MINDRECORD_TEST_TRANSFORMERS", ""))
        import datasets
        import transformers
        from trl import SFTConfig, SFTTrainer
        from trl.chat_template_utils import get_training_chat_template

        settings = SFTConfig(str(self.out), assistant_only_loss=True, dataset_num_proc=2, max_length=None, use_cpu=True)

        def run():
            tokenizer = transformers.AutoTokenizer.from_pretrained(self.model)
            trainer = SFTTrainer.__new__(SFTTrainer)  # it needs no model to prepare data
            trainer._tokenizer, trainer.completion_only_loss = tokenizer, False
            trainer.chat_template = get_training_chat_template(tokenizer)
            source = datasets.Dataset.from_json(str(self.path), cache_dir=str(self.out))
            self.prepared = trainer._prepare_dataset(source, tokenizer, settings, False, None, "train")

        return run


JOBS = {"pretrain": Pretrain, "finetune": Finetune, "tokenize": Tokenize, "chats": Chats}
