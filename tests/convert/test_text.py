"""Encodings, headers, the advice in messages, and limits."""

import ast
import inspect
import json
import re
import shlex
import subprocess
import sys

import foreign
import mindrecord as mr
import numpy as np
import pyarrow as pa
import pytest
from foreign import command, converted, put

pytestmark = pytest.mark.usefixtures("here")


@pytest.mark.parametrize(
    ("labels", "encoding"),
    [
        (["是", "否"], "gbk"),
        (["高", "中", "低"], "gbk"),
        (["はい", "いいえ"], "shift_jis"),
        (["Renée", "Zoë"], "cp1252"),
    ],
)
def test_a_few_words_do_not_tell_an_encoding(here, labels, encoding):
    put(
        here,
        {"x.csv": ("id,label\n" + "".join(f"{i},{label}\n" for i, label in enumerate(labels * 500))).encode(encoding)},
    )
    with pytest.raises(ValueError, match=r'would give ".*0,.*encoding="'):
        converted("x.csv")
    assert {row["label"] for row in converted("x.csv", encoding=encoding)[0]} == set(labels)


def test_varied_text_tells_its_encoding_even_after_many_equal_lines(here):
    text = "今天上海的天气很好，我们打算下午去公园散步，晚上再和朋友一起吃饭看电影，然后坐地铁回家休息。"
    put(here, {"x.csv": ("id,text\n" + "1,是\n" * 60_000 + f"2,{text}\n").encode("gbk")})
    with pytest.warns(UserWarning, match="read as GBK"):
        mr.write("x.csv", "x")
    assert [mr.open("x")[row]["text"] for row in (0, -1)] == ["是", text]


@pytest.mark.parametrize(
    "text",
    [
        "ham\tSee you\nspam\tWin now\nham\tOk\n",
        "positive,Great\nnegative,Bad film\nneutral,It was ok\nnegative,No good\n",
        "Hello\nhow are you\nfine thanks\nsee you\n",
        "Ann,,x y\nBob,3,y\nCy,4,z\n",
        "Ann,NA\nBob,3\nCy,4\n",
        "Ann,$5\nBob,3\nCy,4\n",
        "cat,unknown\ndog,3\ncat,4\n",
    ],
)
def test_a_first_line_like_the_others_is_never_lost(here, text):
    put(here, {"x.csv": text})
    with pytest.raises(ValueError, match=r"line 1: .*header_line=1.*no_header=True"):
        converted("x.csv")
    assert len(converted("x.csv", no_header=True)[0]) == text.count("\n")
    assert len(converted("x.csv", header_line=1)[0]) == text.count("\n") - 1


@pytest.mark.parametrize(
    "text",
    [
        "label\ttext\nham\tOk\n",
        "src,tgt\nA b,C d\nE f,G h\nI j,K l\n",
        "x,y\na,1\n",
        ",w\n0,a\n",
        "姓名,籍贯\n张三,上海\n",
    ],
)
def test_a_header_that_stands_out_needs_no_option(here, text):
    assert len(converted(put(here, {"x.csv": text}) / "x.csv")[0]) == text.count("\n") - 1


@pytest.mark.parametrize("delimiter", [" ", ",", "\t"])
@pytest.mark.parametrize("header", [True, False])
@pytest.mark.parametrize("is_given", [True, False])
def test_spaces_at_the_end_of_a_line_add_no_column(here, delimiter, header, is_given):
    rows = [["path", "label"]] * header + [["a.jpg", "0"], ["b.jpg", "1"]]
    options = {"no_header": not header, "delimiter": delimiter if is_given else None}
    found = []
    for end in ("", " ", "   ", delimiter + " "):
        put(here, {"x.txt": "".join(delimiter.join(row) + end + "\n" for row in rows)})
        found.append(converted("x.txt", **options)[0])
    assert found == [found[0]] * 4
    assert [list(row.values()) for row in found[0]] in ([[0, "a.jpg"], [1, "b.jpg"]], [["a.jpg", 0], ["b.jpg", 1]])


@pytest.mark.parametrize(
    ("data", "last"),
    [
        ({"x": np.uint64([1, 2**63 + 5])}, 2.0**63),
        (pa.table({"x": pa.array([1, 2**63 + 5], pa.uint64())}), 2.0**63),
        ("x\n1\n007\n", 7),
        ("x\n1.5\n007\n", 7.0),
        ("x\n1\n2\n007\n99999999999999999999\n", 1e20),
    ],
)
def test_the_advice_on_numbers_that_stay_text_works(here, data, last):
    data = put(here, {"x.csv": data}) / "x.csv" if isinstance(data, str) else data
    types = ast.literal_eval(re.search(r"types=(\{.*?\})", converted(data)[1])[1])
    assert repr(converted(data, types=types)[0][-1]["x"]) == repr(last)


def test_the_advice_on_classes_keeps_commas_in_their_names():
    for name, classes in [("a", ["tench, Tinca", "it's"]), ("b", ["it's"])]:
        mr.write({"label": [0]}, name, classes={"label": classes})
    advice = command("convert", "a", "b", "c", code=1).stderr.rpartition(" with ")[2]
    command("convert", "a", "b", "c", *shlex.split(advice))
    assert mr.open("c").class_names() == ["it's", "tench, Tinca"]


def test_big_endian_arrow_is_refused(here):
    # A stream's first message, for one int32 column "x", with its byte order set to big.
    schema = bytes.fromhex(
        "ffffffff880000001000000000000a000c000600050008000a000000000104000c0000000800080000000400acffffff0400"
        "00000100000014000000100014000800060007000c00000010001000000000000102100000001c0000000400000000000000"
        "010000007800000008000c000800070008000000000000012000000008005e005c0004000100000000000000"
    )
    put(here, {"x.arrows": schema, "x.arrow": b"ARROW1\0\0" + schema})
    assert pa.ipc.open_stream(schema).schema.names == ["x"]
    for name in ("x.arrows", "x.arrow"):
        with pytest.raises(ValueError, match="big-endian"):
            converted(name)


def convert_within_2_gb(source):
    """Only Linux applies the limit."""

    def limit():
        import resource

        resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))

    arguments = [*foreign.COMMAND, "convert", source, "out"]
    return subprocess.run(
        arguments, preexec_fn=limit if sys.platform == "linux" else None, capture_output=True, text=True, timeout=120
    )


def test_what_is_past_a_limit_is_refused_in_little_memory(here, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", mr.__path__[0] + "/..")
    with open("line.csv", "wb") as file:
        file.writelines([b"text\n", *[b"a" * 1_000_000] * 300, b"\n"])
    put(here, {"key.jsonl": json.dumps({"k" * 100_000: {f"c{i}": 1 for i in range(10_000)}})})
    for name, cause in [("line.csv", "line 2: the row is over 256 MiB"), ("key.jsonl", "4,096 bytes")]:
        done = convert_within_2_gb(name)
        assert (done.returncode, cause in done.stderr) == (1, True), done.stderr
        (here / name).unlink()


def test_python_takes_every_option_of_the_command(here, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", mr.__path__[0] + "/..")
    flags = set(re.findall(r"^ +(?:-\w, )?--([a-z0-9-]+)", command("convert", "--help").stdout, re.MULTILINE))
    keywords = {name.replace("_", "-") for name in inspect.signature(mr.write).parameters}
    assert flags - keywords == {"help", "json", "key-file", "type"}
    put(here, {"x.csv": "Title\na|b\nkg|m\n1.234|?\n"})
    options = {"delimiter": "|", "decimal": ",", "header_line": 2, "drop_lines": [3], "null": "?", "fill": np.int8(0)}
    assert converted("x.csv", format="csv", **options)[0][0]["a"] == 1234
    with pytest.raises(TypeError, match="delimeter"):
        converted("x.csv", delimeter="|")
    with pytest.raises(ValueError, match="header_line: "):
        converted("x.csv", header_line=0)
