"""Chats, a tiny model's folder, and templates of many builds."""

import itertools
import json
import warnings

import mindrecord

SPECIALS = ["<s>", "</s>", "<go>", "<end>", "<user>", "<bot>", "<result>", "<call>"]
MERGES = [("Ċ", "Ċ"), ("Ġ", "A"), ("h", "e")]


def _spellings():
    """How a byte-level tokenizer spells each byte."""
    shown = [*range(33, 127), *range(161, 173), *range(174, 256)]
    hidden = [byte for byte in range(256) if byte not in shown]
    return {**{byte: chr(byte) for byte in shown}, **{byte: chr(256 + n) for n, byte in enumerate(hidden)}}


SPELLINGS = _spellings()
VOCABULARY = [*(SPELLINGS[byte] for byte in range(256)), *map("".join, MERGES), *SPECIALS]


def model(folder, template, **config):
    """Writes a model's folder. Its tokenizer knows bytes, and puts a start token before plain text."""
    flags = {"single_word": False, "lstrip": False, "rstrip": False, "normalized": False, "special": True}
    level = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": False, "use_regex": True}
    single = [{"SpecialToken": {"id": "<s>", "type_id": 0}}, {"Sequence": {"id": "A", "type_id": 0}}]
    tokenizer = {
        "version": "1.0",
        **dict.fromkeys(["truncation", "padding", "normalizer"]),
        "added_tokens": [{"id": VOCABULARY.index(token), "content": token, **flags} for token in SPECIALS],
        "pre_tokenizer": level,
        "decoder": level,
        "post_processor": {
            "type": "TemplateProcessing",
            "single": single,
            "pair": [*single, {"Sequence": {"id": "B", "type_id": 0}}],
            "special_tokens": {"<s>": {"id": "<s>", "ids": [VOCABULARY.index("<s>")], "tokens": ["<s>"]}},
        },
        "model": {"type": "BPE", "vocab": {token: n for n, token in enumerate(VOCABULARY)}, "merges": MERGES},
    }
    config = {"bos_token": "<s>", "eos_token": {"content": "</s>", "__type": "AddedToken"}, **config}
    folder.mkdir(exist_ok=True)
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    (folder / "tokenizer_config.json").write_text(json.dumps({"chat_template": template, **config}))
    return folder


def shown(row, prefix=""):
    """A row's text, with what is learned in «»."""
    byte_of = {spelling: byte for byte, spelling in SPELLINGS.items()}
    text = ""
    pairs = zip(row[f"{prefix}input_ids"], row[f"{prefix}labels"])
    for is_learned, run in itertools.groupby(pairs, lambda pair: pair[1] != -100):
        ids, labels = zip(*run)
        assert not is_learned or ids == labels
        part = bytes(byte_of[c] for token in ids for c in VOCABULARY[token]).decode()
        text += f"«{part}»" if is_learned else part
    return text


def say(role, content, **more):
    return {"role": role, "content": content, **more}


def exchange(*texts):
    return [say(role, text) for role, text in zip(itertools.cycle(["user", "assistant"]), texts)]


def calling(content="", **arguments):
    return say(
        "assistant", content, tool_calls=[{"type": "function", "function": {"name": "f", "arguments": arguments}}]
    )


def each(body, after=""):
    return "{% for m in messages %}" + body + "{% endfor %}" + after


PROMPT = "{% if add_generation_prompt %}{{ '<go>assistant\\n' }}{% endif %}"
HEADED = "{{ bos_token }}" + each("{{ '<go>' + m.role + '\\n' + m.content + '<end>\\n' }}", PROMPT)


def write_short_ones(folder):
    """Writes twelve chats of 15 to 50 tokens to sft.mindrecord."""
    rows = [{"messages": exchange(f"Q{n}", "abcdefgh"[: n % 7 + 1], *["q", f"{n * n}"] * (n % 2))} for n in range(12)]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        tokenizer = model(folder / "model", each("<go>{{ m.role }}:{{ m.content }}<end>"))
        mindrecord.write(rows, folder / "sft.mindrecord", tokenizer=tokenizer, chat=True)


# It drops the reasoning of turns before the last question, and has tools.
REASONER = (
    """
{%- set ns = namespace(asked=0) %}
{%- for m in messages if true %}{% if m.role == 'user' %}{% set ns.asked = loop.index0 %}{% endif %}{% endfor %}
{%- if tools %}{{ '<go>tools\\n' ~ tools | tojson ~ '<end>\\n' }}{% endif %}
{%- for m in messages %}
    {{- '<go>' ~ m.role ~ '\\n' }}
    {%- if m.role == 'assistant' %}
        {%- set parts = (m.content or '').split('</think>') %}
        {%- set thought = m.reasoning_content or (parts[0].replace('<think>', '') if parts | length > 1 else '') %}
        {%- if loop.index0 > ns.asked %}<think>{{ thought.strip() }}</think>{% endif %}
        {{- parts[-1].lstrip() }}
        {%- for call in m.tool_calls %}<call>{{ call.function | tojson }}{% endfor %}
    {%- else %}{{ m.content }}{% endif %}
    {{- '<end>\\n' }}
{%- endfor %}"""
    + PROMPT
)

# Each with what it makes of the exchange Q1, A1, Q2, A2.
BUILDS = {
    "headers": (
        HEADED,
        "<s><go>user\nQ1<end>\n<go>assistant\n«A1<end>»\n<go>user\nQ2<end>\n<go>assistant\n«A2<end>»\n",
    ),
    "no prompt for an answer": (
        each("{{ m.role | upper }}: {{ m.content | trim }}{{ eos_token }}"),
        "USER: Q1</s>ASSISTANT:« A1</s>»USER: Q2</s>ASSISTANT:« A2</s>»",
    ),
    "no header for an answer": (
        each(
            "{{ '<s>[Q] ' ~ m.content.strip() ~ ' [/Q]' if m.role == 'user' else ' ' ~ m.content.strip() ~ ' </s>' }}"
        ),
        "<s>[Q] Q1 [/Q]« A1 </s>»<s>[Q] Q2 [/Q]« A2 </s>»",
    ),
    "a header that comes with the question": (
        each("{{ '<user>' ~ m.content ~ '<bot>' if m.role == 'user' else m.content ~ '<end>' }}"),
        "<user>Q1<bot>«A1<end>»<user>Q2<bot>«A2<end>»",
    ),
    "numbered turns": (
        each("{{ '#%d %s\\n\\n' | format(loop.index, m.role) ~ m.content }}<end>")
        + "{{ '#%d assistant\\n\\n' | format(messages | length + 1) if add_generation_prompt }}",
        "#1 user\n\nQ1<end>#2 assistant\n\n«A1<end>»#3 user\n\nQ2<end>#4 assistant\n\n«A2<end>»",
    ),
    "another end for the last turn": (
        each("<go>{{ m.role }}:{{ m.content }}{{ '</s>' if loop.last and m.role != 'user' else '<end>' }}")
        + "{{ '<go>assistant:' if add_generation_prompt }}",
        "<go>user:Q1<end><go>assistant:«A1<end>»<go>user:Q2<end><go>assistant:«A2</s>»",
    ),
    "an end for the last turn alone": (
        each("{{ '<user>' if m.role == 'user' else '<bot>' }}{{ m.content }}")
        + "{{ '<bot>' if add_generation_prompt else eos_token }}",
        "<user>Q1<bot>«A1»<user>Q2<bot>«A2</s>»",
    ),
    "always a further header": (
        each("<go>{{ m.role }}:{{ m.content }}<end>", "<go>assistant:"),
        "<go>user:Q1<end><go>assistant:«A1<end>»<go>user:Q2<end><go>assistant:«A2<end>»<go>assistant:",
    ),
    "a reminder before the last question": (
        each(
            "{{ '<go>note:brief<end>' if m.role == 'user' and loop.revindex <= 2 }}"
            "<go>{{ m.role }}:{{ m.content }}<end>",
            "{{ '<go>assistant:' if add_generation_prompt }}",
        ),
        "<go>user:Q1<end><go>assistant:«A1<end>»<go>note:brief<end><go>user:Q2<end><go>assistant:«A2<end>»",
    ),
    "turns as JSON, gathered first": (
        "{% set all = namespace(text='') %}"
        + each("{% set all.text = all.text ~ m.role[0] ~ '=' ~ m.content | tojson(ensure_ascii=true) ~ '<end>' %}")
        + "{{ all.text }}{{ 'a=' if add_generation_prompt }}",
        'u="Q1"<end>a=«"A1"<end>»u="Q2"<end>a=«"A2"<end>»',
    ),
    "old reasoning dropped": (
        REASONER,
        "<go>user\nQ1<end>\n<go>assistant\n«A1<end>»\n<go>user\nQ2<end>\n<go>assistant\n«<think></think>A2<end>»\n",
    ),
    "generation blocks that lack the end token": (
        each(
            "<go>{{ m.role }}:{% if m.role == 'user' %}{{ m.content }}{% else %}"
            "{%- generation -%} {{ m.content }} {%- endgeneration %}{% endif %}<end>"
        ),
        "<go>user:Q1<end><go>assistant:«A1<end>»<go>user:Q2<end><go>assistant:«A2<end>»",
    ),
}
