"""The commands that look at a dataset, or look after it."""

import base64
import contextlib
import json
import os
import subprocess
from html.parser import HTMLParser

import foreign
import mindrecord as mr
import numpy as np
import pytest
import support
from foreign import command, report
from systems import needs_unix

MARKUP = '"><script>alert(1)</script>'
CONTROLS = "\x1b[2J\x9b\u202e"


@pytest.fixture
def data():
    columns = {
        "label": [0, 1, 1, 1] * 5,
        "x": [np.nan, *range(19)],
        "tokens": [list(range(i)) for i in range(20)],
        "raw": [b"\xff\0"] * 20,
    }
    mr.write(columns, "data", shards=2, classes={"label": ["cat", "dog", "unseen"]}, description="pets")
    return "data0"


def test_info(data):
    about = report("info", data)
    assert (about["rows"], about["checksummed_rows"], about["index"]) == (20, 20, ["label"])
    assert [(shard["path"], shard["rows"]) for shard in about["shards"]] == [("data0", 10), ("data1", 10)]
    text = command("info", "data").stdout
    assert all(part in text for part in ("pets", "int64[-1]", "3 classes: cat, dog", "Checksums    yes", "2 shards"))
    assert "nowhere" in command("info", "nowhere", code=1).stderr


def test_cat(data):
    lines = command("cat", data, "--where", "label == 1 and x > 0", "--columns", "tokens,raw", "-n", 2).stdout
    assert lines == '{"raw":"/wA=","tokens":[0,1]}\n{"raw":"/wA=","tokens":[0,1,2]}\n'
    assert "label" in command("cat", data, "--columns", "lable", code=2).stderr


def test_stats(data):
    columns = {column["name"]: column for column in report("stats", data)["columns"]}
    counts = [(entry["class"], entry["count"]) for entry in columns["label"]["counts"]]
    assert (counts, columns["label"]["distinct"]) == ([("cat", 5), ("dog", 15), ("unseen", 0)], 2)
    assert (columns["x"]["values"], columns["x"]["nan"]) == ({"min": 0, "max": 18, "mean": 9}, 1)
    assert columns["tokens"]["lengths"] == {"min": 0, "max": 19, "mean": 9.5}
    assert [line.count("█") for line in command("stats", data).stdout.splitlines() if "%" in line] == [10, 30, 0]


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text = [], []
        with open(path, encoding="utf-8") as file:
            self.feed(file.read())

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, text):
        self.text.append(text)

    def images(self):
        sources = [attributes["src"] for tag, attributes in self.tags if tag == "img"]
        return [foreign.decoded(base64.b64decode(source.removeprefix("data:image/png;base64,"))) for source in sources]


def test_preview_shows_images_with_their_labels(tmp_path):
    pixels = foreign.pictures(2, (16, 24, 3))
    large = foreign.encoded(np.zeros((100, 880, 3), np.uint8))
    mr.write({"image": pixels, "label": [1, 0]}, "arrays", classes={"label": ["cat", "dog"]})
    mr.write({"data": [foreign.encoded(pixels[0], "PNG"), large, b"no image"]}, "files")
    command("preview", "arrays")
    assert np.array_equal(Page("arrays.html").images(), pixels)
    assert [text for text in Page("arrays.html").text if text in ("cat", "dog")] == ["dog", "cat"]
    command("preview", "files", "arrays.html")
    assert [image.shape for image in Page("arrays.html").images()] == [(16, 24, 3), (20, 176, 3)]
    (tmp_path / "mine.html").write_text("mine")
    assert "--overwrite" in command("preview", "files", "-o", "mine.html", code=1).stderr


def test_text_stays_text():
    text = MARKUP + CONTROLS
    rows = [{text: text, "label": 0, "image": image} for image in (b"", foreign.encoded(np.zeros((8, 8), np.uint8)))]
    mr.write(rows, "data", classes={"label": [text]}, description=text)
    for arguments in (["info"], ["info", "--json"], ["stats"], ["cat"], ["cat", "--columns", "other"]):
        done = command(arguments[0], "data", *arguments[1:], code=2 if "other" in arguments else 0)
        assert "script" in done.stdout + done.stderr
        assert not set("\x1b\x9b\u202e") & set(done.stdout + done.stderr)
    assert json.loads(command("cat", "data", "-n", 1).stdout)[text] == text
    command("preview", "data")
    page = Page("data.html")
    assert "script" not in [tag for tag, _ in page.tags]
    assert sum(MARKUP in part for part in page.text) >= 6


def test_verify_repair_and_mv(data):
    assert command("verify", data).stdout == "OK: 20 rows in 2 shards\n"
    os.remove("data1.db")
    assert [problem["kind"] for problem in report("verify", data, code=1)["problems"]] == ["index"]
    command("repair", data)
    assert report("mv", "data1", "new")["files"] == ["new0", "new1"]
    assert sorted(os.listdir()) == ["new0", "new0.db", "new1", "new1.db"]
    assert report("verify", "new0")["clean"]


def test_salvage_tells_of_its_losses(tmp_path):
    support.write("data", support.numbered(range(3), 50))
    (tmp_path / "data").write_bytes((tmp_path / "data").read_bytes().replace(b"\2" * 50, b"\7" * 50))
    assert "row 1" in command("verify", "data", code=1).stdout
    assert "row 1" in command("cat", "data", code=1).stderr
    assert [lost["row"] for lost in report("repair", "data", "--salvage", "saved", code=3)["lost_rows"]] == [1]
    assert support.ids("saved") == [0, 2]


def test_a_closed_pipe_is_quiet():
    mr.write({"n": np.arange(50_000)}, "data")
    with subprocess.Popen([*foreign.COMMAND, "cat", "data"], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline() == b'{"n":0}\n'
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)


@needs_unix
def test_progress_is_for_terminals_only(data):
    assert command("export", data, "quiet.csv").stderr == ""
    ours, theirs = os.openpty()
    arguments = [*foreign.COMMAND, "export", data, "shown.csv"]
    with subprocess.Popen(arguments, stderr=theirs, stdout=subprocess.DEVNULL, env={**os.environ, "TERM": "xterm"}):
        os.close(theirs)
        shown = b""
        with contextlib.suppress(OSError), open(ours, "rb", buffering=0) as terminal:
            while part := terminal.read(4096):
                shown += part
    assert b"/20 rows" in shown


def test_every_command_has_examples():
    for name in ("convert", "export", "info", "cat", "stats", "preview", "verify", "repair", "mv"):
        assert f"Examples:\n  mindrecord {name} " in command(name, "--help").stdout
    assert "Usage: mindrecord" in command(code=2).stderr
