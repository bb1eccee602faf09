"""Turns chats into packed batches for fine-tuning. It takes a model's folder, which has the tokenizer and template."""

import json
import sys
from pathlib import Path

import mindrecord
import mindrecord.dataset as ds

chats = ({"prompt": f"Count to {n}.", "completion": " ".join(map(str, range(1, n + 1)))} for n in [*range(1, 101)] * 10)
Path("chats.jsonl").write_text("".join(json.dumps(chat) + "\n" for chat in chats))

mindrecord.write("chats.jsonl", "sft.mindrecord", tokenizer=sys.argv[1], chat=True, overwrite=True)
packs = ds.MindDataset("sft.mindrecord").pack(["input_ids", "labels"], 1024, mode="whole")
learned = sum((batch["labels"] != -100).sum() for batch in packs.batch(8).create_dict_iterator(output_numpy=True))
print(f"{learned} tokens to learn in {len(packs)} packs")
