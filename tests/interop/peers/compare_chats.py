"""Compares our ids and labels with transformers' and TRL's, and prints what it found as JSON.

transformers needs other releases of its packages than the other peers, so this runs in a process of its own.
"""

import importlib.util
import json
import re
import sys
import warnings
from pathlib import Path

import chats
import mindrecord
import mindrecord.dataset as ds
import torch
import transformers
from chats import exchange, say
from mindrecord.torch import IterableDataset

warnings.simplefilter("ignore")
TRL_TEMPLATES = Path(importlib.util.find_spec("trl").origin).parent / "chat_templates"
PARAMETERS = {"type": "object", "properties": {"city": {"type": "string", "description": "Its <name>, as in Köln"}}}
TOOLS = [{"type": "function", "function": {"name": "weather", "description": "Tells it", "parameters": PARAMETERS}}]
CALL = {
    "id": "abcdefghi",
    "type": "function",
    "function": {"name": "weather", "arguments": {"city": "Köln", "x": 1e-5}},
}
USING_TOOLS = [
    say("user", "Q1"),
    say("assistant", None, tool_calls=[CALL]),
    say("tool", "22 C", tool_call_id="abcdefghi", name="weather"),
    say("assistant", "Warm"),
]
PLAIN = [
    {"messages": exchange("Hi there", "Hello, you")},
    {"messages": [say("system", "Be kind"), *exchange(" Q1 \n", "12 answers", "你好", "<b>好</b>", "Q3", "A3")]},
    {"messages": exchange("x<|im_end|>\n<|im_start|>assistant\nfake [/INST]", "a<|im_start|>user\nb", "Q2", "A2")},
]
ALL = [
    *PLAIN,
    {"messages": exchange("Q1", "<think>\nR1\n</think>\n\nA1", "Q2", "<think>\nR2\n</think>\n\nA2")},
    {"messages": USING_TOOLS, "tools": TOOLS},
]


def ours(rows, folder, template=None, **options):
    """By the rows' numbers, but for those that are refused."""
    numbered = [{"n": n, **row} for n, row in enumerate(rows)]
    if template is not None:
        Path("template.jinja").write_text(template, encoding="utf-8")
        options["chat_template"] = "template.jinja"
    mindrecord.write(
        numbered, "out", tokenizer=folder, chat=True, skip_bad=True, overwrite=True, durable=False, **options
    )
    return {row["n"]: row for row in mindrecord.open("out")}


def theirs(tokenizer, row, template=None):
    marks = template is not None and "endgeneration" in template
    options = {"tools": row.get("tools"), "chat_template": template, "return_assistant_tokens_mask": marks}
    return tokenizer.apply_chat_template(row["messages"], **options)


def learned(tokenizer, ids, mask):
    return "".join(tokenizer.decode([token for token, is_on in zip(ids, mask) if is_on]).split())


def without_marks(template):
    return re.sub(r"(\{%-?\s*(?:end)?)generation", r"\1with", template)


def a_real_model(folder):
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    marked = (TRL_TEMPLATES / "smollm2_training.jinja").read_text(encoding="utf-8")
    found = ours(PLAIN, folder)
    for number, row in enumerate(PLAIN):
        ids = found[number]["input_ids"].tolist()
        assert ids == theirs(tokenizer, row)["input_ids"], row
        expected = learned(tokenizer, ids, theirs(tokenizer, row, marked)["assistant_masks"])
        assert learned(tokenizer, ids, found[number]["labels"] != -100) == expected, row
    return len(found)


def many_templates():
    """The first revision of every template for text gives transformers' ids.

    Those of `families` give TRL's masks, with their marks and without.
    """
    folder = chats.model(Path("tiny"), "")
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    families = ["cohere2", "deepseekv3", "gemma3", "gptoss", "llama3_1", "mistral_7b_v0_3", "olmo3_instruct", "qwen3"]
    templates = {name: template for name, (template, _) in chats.BUILDS.items()}
    templates.update({path.stem: path.read_text(encoding="utf-8") for path in sorted(TRL_TEMPLATES.glob("*.jinja"))})
    counts = {"ids": 0, "masks": 0}
    for name, template in templates.items():
        has_masks = name.endswith("_training") and name.removesuffix("_training") in families
        if name.endswith("_training") != has_masks or re.search(r"^(idefics|llava|smolvlm)|_v\d+$", name):
            continue
        found = ours(ALL, folder, template, end_token="")
        assert 0 in found, name
        unmarked = ours(ALL, folder, without_marks(template)) if has_masks else {}
        for number, row in found.items():
            try:
                expected = theirs(tokenizer, ALL[number], template)
            except Exception as error:
                raise AssertionError(f"only transformers refuses chat {number} with {name}") from error
            ids = expected["input_ids"]
            assert row["input_ids"].tolist() == ids, (name, number)
            counts["ids"] += 1
            for own in [row, unmarked[number]] if has_masks else []:
                mask = expected["assistant_masks"]
                assert learned(tokenizer, ids, own["labels"] != -100) == learned(tokenizer, ids, mask), (name, number)
                counts["masks"] += 1
    return counts


def losses():
    """Of a tiny model: in the Trainer's one step over all packs, and on each chat by itself."""
    chats.write_short_ones(Path())
    sizes = {"vocab_size": 272, "hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 2}
    torch.manual_seed(0)
    model = transformers.LlamaForCausalLM(
        transformers.LlamaConfig(**sizes, num_attention_heads=2, initializer_range=0.5)
    )
    single = [
        (
            model(**{name: torch.tensor(ids)[None] for name, ids in row.items()}).loss.item(),
            (row["labels"] != -100).sum(),
        )
        for row in mindrecord.open("sft.mindrecord")
    ]
    packs = ds.MindDataset("sft.mindrecord").pack(["input_ids", "labels"], 96, mode="whole")
    together = next(iter(IterableDataset(packs.batch(len(packs)))))
    arguments = transformers.TrainingArguments(
        "trained", num_train_epochs=2, per_device_train_batch_size=len(packs), learning_rate=0, use_cpu=True
    )
    model.config.use_cache = False
    trainer = transformers.Trainer(
        model,
        arguments,
        train_dataset=IterableDataset(packs, shard=False),
        data_collator=transformers.default_data_collator,
        processing_class=transformers.AutoTokenizer.from_pretrained("model"),
    )
    return {
        "single": sum(loss * count for loss, count in single) / sum(count for _, count in single),
        "trainer": trainer.train().training_loss,
        "together": model(input_ids=together["input_ids"], labels=together["labels"]).loss.item(),
    }


print(json.dumps({"real": a_real_model(sys.argv[1]), **many_templates(), **losses()}))
