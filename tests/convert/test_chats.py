"""Chats to token ids and labels."""

import csv
import datetime
import json
import re

import mindrecord as mr
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from chats import BUILDS, HEADED, REASONER, calling, each, exchange, model, say, shown
from foreign import command, converted, lines, put

pytestmark = pytest.mark.usefixtures("here")

BRIEF = each("[{{ m.role[0] }}]{{ m.content }}<end>")


@pytest.fixture
def convert(here):
    def convert(rows, template=BRIEF, **options):
        if isinstance(rows, list):
            put(here, {"chats.jsonl": lines(rows)})
        source = "chats.jsonl" if isinstance(rows, list) else rows
        return converted(source, **{"tokenizer": model(here / "model", template), "chat": True, **options})

    return convert


@pytest.fixture
def show(convert):
    def show(row, template=BRIEF, **options):
        return shown(convert([row if isinstance(row, dict) else {"messages": row}], template, **options)[0][0])

    return show


@pytest.mark.parametrize("build", BUILDS)
def test_answers_and_their_end_tokens_are_learned(show, build):
    template, expected = BUILDS[build]
    assert show(exchange("Q1", "A1", "Q2", "A2"), template) == expected


@pytest.mark.parametrize("build", [name for name in BUILDS if "JSON" not in name])
def test_no_text_can_pass_for_a_header(show, build):
    template, expected = BUILDS[build]
    whole = re.sub("[«»]", "", expected).replace("Q", "q").replace("A1", "a").replace("A2", "b").replace("</think>", "")
    texts = {"Q1": f"Q{whole}.", "A1": f"A{whole}.", "Q2": f"q{whole}é", "A2": f"A{whole}好"}
    assert show(exchange(*texts.values()), template) == re.sub("[QA][12]", lambda name: texts[name[0]], expected)


def test_a_template_may_rewrite_earlier_turns(show):
    messages = exchange("Q1", "<think>old</think> A1", "Q2")
    messages += [{**calling(x=[1]), "reasoning": "new"}, say("tool", "R"), say("assistant", "<think>so</think>A2")]
    assert show({"messages": messages, "tools": [{"name": "f"}]}, REASONER) == (
        '<go>tools\n[{"name": "f"}]<end>\n<go>user\nQ1<end>\n<go>assistant\n«A1<end>»\n<go>user\nQ2<end>\n'
        '<go>assistant\n«<think>new</think><call>{"name": "f", "arguments": {"x": [1]}}<end>»\n<go>tool\nR<end>\n'
        "<go>assistant\n«<think>so</think>A2<end>»\n"
    )


def test_turns_in_any_order(show):
    messages = [say("assistant", "Hi"), say("user", ""), say("assistant", "A"), say("assistant", "B"), say("user", "Q")]
    assert show(messages) == "[a]«Hi<end>»[u]<end>[a]«A<end>»[a]«B<end>»[u]Q<end>"
    assert show([say("system", "S"), say("assistant", "A")]) == "[s]S<end>[a]«A<end>»"


def test_a_token_is_learned_if_any_of_it_is_in_an_answer(show):
    assert show(exchange("Q", "ere"), each("{{ m.role[0] }}h{{ m.content }}<end>")) == "uhQ<end>a«here<end>»"


def test_a_special_token_that_is_found_only_after_a_space(here):
    """Llama 2's tokenizer is of this kind."""
    file = (
        model(here / "model", each("[{{ m.role[0] }}]{{ m.content }}{{ ' </s>' if m.role != 'user' }}"))
        / "tokenizer.json"
    )
    tokenizer = json.loads(file.read_text())
    tokenizer["normalizer"] = {"type": "Prepend", "prepend": " "}
    tokenizer["added_tokens"][1]["normalized"] = True
    file.write_text(json.dumps(tokenizer))
    (row,), _ = converted([{"messages": exchange("Q", "A", "a long x</s>y", "B", "Q", "C")}], tokenizer=file, chat=True)
    assert re.findall("«(.*?)»", shown(row)) == ["A</s>", "B</s>", "C</s>"]


def test_what_is_learned_can_be_chosen(show):
    messages = exchange("Q1", "A1", "Q2", "A2")
    assert show(messages, train_on="last") == "[u]Q1<end>[a]A1<end>[u]Q2<end>[a]«A2<end>»"
    assert show(messages, train_on="all") == "«[u]Q1<end>[a]A1<end>[u]Q2<end>[a]A2<end>»"
    messages[3]["weight"] = 0
    assert show(messages) == "[u]Q1<end>[a]«A1<end>»[u]Q2<end>[a]A2<end>"


def test_a_template_without_an_end_token_is_refused_until_one_is_chosen(show, here):
    template = each("{{ '<user>' if m.role == 'user' else '<bot>' }}{{ m.content }}")
    messages = exchange("Q1", "A1", "Q2", "A2")
    with pytest.raises(ValueError, match=r'no end token after the answer at chats.jsonl, line 1.*end_token="</s>"'):
        show(messages, template, skip_bad=True)
    assert show(messages, template, end_token="<user>") == "<user>Q1<bot>«A1<user>»Q2<bot>«A2<user>»"
    assert show(messages, template, end_token="") == "<user>Q1<bot>«A1»<user>Q2<bot>«A2»"
    assert show(messages[:2], HEADED, end_token="<end>").endswith("«A1<end>»\n")


def test_turns_that_cannot_be_told_are_refused(show):
    backwards = "{% for m in messages | reverse %}{{ m.content }}<end>{% endfor %}"
    with pytest.raises(ValueError, match=r"line 1: the answers cannot be found.*generation.*train_on="):
        show(exchange("Q1", "A1", "Q2", "A2"), backwards)
    assert show(exchange("Q1", "A1", "Q2", "A2"), backwards, train_on="all") == "«A2<end>Q2<end>A1<end>Q1<end>»"
    counted = each("{{ m.content | length }}:{% generation %}{{ m.content }}<end>{% endgeneration %}")
    counted = counted.replace("{% generation %}", "{% if m.role == 'user' %}{{ m.content }}{% else %}{% generation %}")
    assert show(exchange("Q", "AB"), counted.replace("{% endfor %}", "{% endif %}{% endfor %}")) == "1:Q2:«AB<end>»"


def test_what_a_template_drops_is_refused_or_told(convert, show):
    with pytest.raises(ValueError, match="leaves out a tool call of message 2"):
        show([say("user", "Q"), calling(), say("tool", "R"), say("assistant", "A")])
    with pytest.raises(ValueError, match="takes text, but message 1 has a list of parts"):
        show([say("user", [{"type": "text", "text": "Q"}]), say("assistant", "A")])
    row = {"system": "Be brief", "messages": exchange("Q", "A"), "tools": [{"name": "search"}]}
    notes = convert([row], each("{{ m.content ~ '<end>' if m.role != 'system' }}"))[1]
    assert "line 1: the template leaves out the system message" in notes and "leaves out the list of tools" in notes


SHAREGPT = [{"from": "system", "value": "S"}, {"from": "human", "value": "Q"}, {"from": "gpt", "value": "A"}]
FORMS = [
    ({"messages": [say("system", "S"), *exchange("Q", "A")]}, "[s]S<end>[u]Q<end>[a]«A<end>»"),
    ({"conversations": SHAREGPT}, "[s]S<end>[u]Q<end>[a]«A<end>»"),
    ({"instruction": "Q", "input": "", "output": "007"}, "[u]Q<end>[a]«007<end>»"),
    ({"instruction": "Q", "input": "I", "output": "[1]", "system": "S"}, "[s]S<end>[u]Q\n\nI<end>[a]«[1]<end>»"),
    ({"instruction": "Q", "output": "A", "history": [["q", "a"]]}, "[u]q<end>[a]«a<end>»[u]Q<end>[a]«A<end>»"),
    ({"Prompt": "Q", "Completion": "A"}, "[u]Q<end>[a]«A<end>»"),
    (
        {"prompt": exchange("q", "a", "Q"), "completion": [say("assistant", "A")]},
        "[u]q<end>[a]a<end>[u]Q<end>[a]«A<end>»",
    ),
]


def tables(row, here):
    """The row in each kind of table."""
    put(here, {"x.jsonl": lines([row]), "x.json": json.dumps([row], indent=1)})
    pq.write_table(pa.Table.from_pylist([row]), "x.parquet")
    with open("x.csv", "w", newline="", encoding="utf-8") as file:
        cells = [value if isinstance(value, str) else json.dumps(value) for value in row.values()]
        csv.writer(file).writerows([[*row, "n"], [*cells, 1]])
    converted("x.jsonl")
    (here / "out").rename("stored")
    (here / "out.db").unlink()
    return ["x.jsonl", "x.json", "x.parquet", "x.csv", "stored", iter([row])]


@pytest.mark.parametrize(("row", "expected"), FORMS)
def test_every_form_from_every_table(convert, here, row, expected):
    for source in tables({"id": 7, **row}, here):
        (found,), _ = convert(source)
        assert shown(found) == expected, source
        assert found.keys() - {"n"} == {"id", "input_ids", "labels"}


PAIRS = [
    {"prompt": exchange("q", "a", "Q"), "chosen": "Yes", "rejected": "No"},
    {"chosen": exchange("q", "a", "Q", "Yes"), "rejected": exchange("q", "a", "Q", "No")},
    {
        "conversations": [{"from": "human", "value": "q"}, {"from": "gpt", "value": "a"}, SHAREGPT[1]],
        "chosen": {"from": "gpt", "value": "Yes"},
        "rejected": {"from": "gpt", "value": "No"},
    },
]


@pytest.mark.parametrize("row", PAIRS)
def test_a_pair_has_columns_for_each_answer(convert, here, row):
    start = "[u]q<end>[a]a<end>[u]Q<end>[a]"
    for source in tables(row, here):
        (found,), _ = convert(source, **({"delimiter": ","} if source == "x.csv" else {}))
        assert [shown(found, "chosen_"), shown(found, "rejected_")] == [f"{start}«Yes<end>»", f"{start}«No<end>»"]
    assert shown(convert([row], text_column="rejected")[0][0]) == f"{start}«No<end>»"
    with pytest.raises(ValueError, match="some rows are pairs"):
        convert([row, FORMS[0][0]], skip_bad=True)


def test_tool_calls_in_each_form(convert, show):
    expected = '<go>assistant\n«<think></think><call>{"name": "f", "arguments": {"x": 1}}<end>»\n'
    call = {"from": "function_call", "value": '{"name": "f", "arguments": {"x": 1}}'}
    assert expected in show({"conversations": [SHAREGPT[1], call, {"from": "observation", "value": "R"}]}, REASONER)

    # Parquet gives each object the members of all.
    rows = [{"messages": [say("user", "Q"), calling(None, **{name: 1})]} for name in "xy"]
    only_arguments = each("{{ m.content }}{% for c in m.tool_calls %}{{ c.function.arguments }}{% endfor %}<end>")
    assert shown(convert(pa.Table.from_pylist(rows), only_arguments)[0][0]) == "Q<end>«{'x': 1}<end>»"

    as_text = calling()
    as_text["tool_calls"][0]["function"]["arguments"] = '{"x": 1}'
    by_member = each(
        "{{ m.content }}{% for c in m.tool_calls %}{{ c.function.arguments.items() | list }}{% endfor %}<end>"
    )
    assert show([say("user", "Q"), as_text], by_member) == "Q<end>«[('x', 1)]<end>»"


@pytest.mark.parametrize(
    ("row", "reason"),
    [
        ({"messages": [say("narrator", "Q"), say("assistant", "A")]}, 'message 1: the role "narrator" is unknown'),
        ({"conversations": [SHAREGPT[1], {"from": "bing", "value": "A"}]}, 'message 2: the role "bing" is unknown'),
        ({"messages": exchange("Q")}, "no answer"),
        ({"messages": exchange("Q", " ")}, "no answer"),
        ({"instruction": "Q", "output": None}, "no answer"),
        ({"messages": exchange("Q", None)}, "message 2: it has no content"),
        ({"messages": exchange([{"type": "image"}], "A")}, "only text"),
        ({"messages": str(exchange("Q", "A"))}, "Python's repr"),
        ({"messages": 5}, "not a list of messages"),
        ({"text": "Q"}, "there is no chat"),
        ({"messages": exchange("stop", "A")}, "the template refuses this chat: not that"),
    ],
)
@pytest.mark.parametrize("shards", [1, 2])
def test_a_bad_chat_is_named_by_its_line(convert, row, reason, shards):
    template = "{{ raise_exception('not that') if messages[0].content == 'stop' }}" + BRIEF
    rows = [FORMS[0][0], row, FORMS[0][0]]
    with pytest.raises(ValueError, match=f"chats.jsonl, line 2: .*{reason}.*skip_bad"):
        convert(rows, template, shards=shards)
    kept, notes = convert(rows, template, skip_bad=True, shards=shards)
    assert len(kept) == 2 and re.search(f"line 2: .*{reason}", notes)


def test_the_report_has_the_lengths_of_what_was_written_and_nothing_is_cut(here):
    rows = [{"id": n, "prompt": "Q", "completion": "A" * n} for n in (1, 11, 91, 500)]
    folder = model(here / "model", BRIEF, model_max_length=50)
    found, notes = converted(rows, tokenizer=folder, chat=True, where="id < 100")
    assert [len(row["input_ids"]) for row in found] == [10, 20, 100]
    assert "130 tokens, of which 81.5% are learned; the shortest has 10, half have at most 20" in notes
    assert "the longest has 100. The model's limit of 50 is exceeded by 1, and none was truncated" in notes


def test_columns_that_are_no_part_of_the_chat_stay(convert):
    row = {"messages": exchange("Q", "A"), "answer": "42", "labels": "spam"}
    with pytest.raises(ValueError, match='has a column "labels" already'):
        convert([row])
    assert convert([row], columns=["answer"])[0][0].keys() == {"answer", "input_ids", "labels"}
    del row["labels"]
    assert convert([row])[0][0]["answer"] == "42"


def test_where_the_template_comes_from(here):
    def first_word(tools=None, **options):
        row = {"messages": exchange("Q", "A"), "tools": tools}
        return shown(converted([row], tokenizer=here / "model", chat=True, **options)[0][0]).split("[")[0]

    with pytest.raises(ValueError, match=r"no chat template.*chat_template="):
        model(here / "model", None)
        first_word()
    model(here / "model", [{"name": name, "template": name + BRIEF} for name in ("tool_use", "default")])
    assert [first_word(), first_word([{"type": "search"}])] == ["default", "tool_use"]
    put(here, {"model/chat_template.jinja": "file" + BRIEF})
    (here / "own.txt").write_bytes(f"{{% if true %}}\r\nown\r\n{{% endif %}}{BRIEF}\r\n".encode("utf-16"))
    assert [first_word(), first_word(chat_template="own.txt")] == ["file", "own\n"]
    put(here, {"model/chat_template.jinja": HEADED})
    model(here / "model", None, bos_token="<start>")
    with pytest.raises(ValueError, match=r'"<start>", which tokenizer\.json lacks'):
        first_word()
    (here / "model/tokenizer_config.json").unlink()
    with pytest.raises(ValueError, match="needs the model's bos_token"):
        first_word()


def test_templates_print_as_python_does(show):
    value = {"b": [1e-5, 1e16, 2.0, 10**25, None, True], "a": "é'<\xa0\x7f😀", "c": {}}
    printed = {
        "v | tojson": json.dumps(value, ensure_ascii=False),
        "v | tojson(indent=2, sort_keys=true, ensure_ascii=true)": json.dumps(value, indent=2, sort_keys=True),
        "v.b | tojson(separators=(',', ':'))": json.dumps(value["b"], separators=(",", ":")),
        "v": str(value),
        "'a.b.c'.rsplit('.', 1) ~ 'a.b'.partition('.')": "['a.b', 'c']('a', '.', 'b')",
        "[v is sequence, v.a is sequence, none is iterable, ' x\x1f' | trim]": "[True, True, False, 'x']",
        "count() ~ n.calls": "bc1",
        "strftime_now('%d %b %Y') | length": str(len(datetime.date(2000, 1, 1).strftime("%d %b %Y"))),
    }
    template = "{% set n = namespace(calls=0) %}{% set text = 'abc' %}"
    template += "{% macro count() -%}\n {% set n.calls = 1 %}{{ text[1:] }}{% endmacro %}"
    template += "".join(f"{{{{ {expression} }}}}|" for expression in printed) + BRIEF
    found = show({"messages": exchange("Q", "A"), "chat_template_kwargs": {"v": value}}, template)
    assert found.split("|")[:-1] == list(printed.values())


@pytest.mark.parametrize(
    ("template", "reason"),
    [
        ("{% include 'tokenizer.json' %}", "cannot be used"),
        ("{% import 'tokenizer.json' as x %}", "cannot be used"),
        ("{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}", "did not finish"),
        (
            "{% set n = namespace(s='x') %}{% for a in range(99) %}{% set n.s = n.s + n.s %}{% endfor %}",
            "did not finish",
        ),
        (
            "{% set n = namespace(s=1) %}{% for a in range(60) %}{% set n.s = [n.s, n.s] %}{% endfor %}{{ n.s }}",
            "did not finish",
        ),
        ("{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}", "recursion"),
    ],
)
def test_a_template_reads_no_file_and_cannot_run_away(show, template, reason):
    with pytest.raises(ValueError, match=reason):
        show(exchange("Q", "A"), template)


def test_a_long_chat_is_not_taken_for_a_runaway(show):
    copying = "{% for n in range(2000) %}{% set copy = messages[0].content ~ '.' %}{% endfor %}"
    long = "Q " * 40_000
    with pytest.raises(ValueError, match="did not finish"):
        show(exchange(long, "A"), copying + BRIEF)
    assert show(exchange(long, *"AQ" * 200, "A"), copying + BRIEF).count("«A<end>»") == 201


def test_preview_marks_what_is_learned(convert, here):
    convert([{"messages": exchange("<b>Q", "好 A")}], HEADED)
    command("preview", "out", "--tokenizer", "model")
    page = (here / "out.html").read_text(encoding="utf-8")
    assert "&#60;b&#62;Q" in page and re.findall("<mark>(.*?)</mark>", page) == ["好 A&#60;end&#62;"]
    assert f"{len(mr.open('out')[0]['labels'])} tokens, 5 learned" in page
