"""Turns chat JSON Lines into packed fine-tuning batches: convert, tokenise and mask, save, and pack whole."""

import json
from pathlib import Path

import mindrecord
import mindrecord.dataset as ds
import numpy as np

IGNORED, END = -100, 256


def chat(number):
    question, answer = f"Count to {number}.", " ".join(map(str, range(1, number + 1)))
    return {"messages": [{"role": "user", "content": question}, {"role": "assistant", "content": answer}]}


def tokenise(messages):
    """Bytes stand in for a real tokenizer's ids. Only what the assistant says is learned."""
    input_ids, labels = [], []
    for message in json.loads(messages.item()):
        prompt, said = list(f"<{message['role']}>".encode()), [*message["content"].encode(), END]
        input_ids += prompt + said
        labels += [IGNORED] * len(prompt) + (said if message["role"] == "assistant" else [IGNORED] * len(said))
    return np.int32(input_ids), np.int32(labels)


Path("chats.jsonl").write_text("".join(json.dumps(chat(1 + number % 97)) + "\n" for number in range(1000)))
mindrecord.write("chats.jsonl", "chats.mindrecord", overwrite=True)
chats = ds.MindDataset("chats.mindrecord", shuffle=False)
chats.map(tokenise, "messages", ["input_ids", "labels"]).save("tokens.mindrecord", overwrite=True)

packs = ds.MindDataset("tokens.mindrecord").pack(["input_ids", "labels"], 1024, mode="whole")
answers = sum((batch["labels"] == END).sum() for batch in packs.batch(8).create_dict_iterator(output_numpy=True))
counts = packs.describe()
print(f"{answers} answers in {counts['packs']} packs, {counts['tokens'] / counts['packs'] / 1024:.1%} full")
