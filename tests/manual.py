"""Runs the examples of one page of the manual, in order, in the current folder: ``python manual.py PAGE [LIBRARY]``.

- A ``python`` block is run. A ``text`` block right after it is what it must print.
- In an ``sh`` block, each line that starts with ``mindrecord`` is run, and must succeed.
- In a ``console`` block, each line that starts with ``$`` is run, and must print the lines below it.
- A block with ``title="NAME"`` is saved as that file.
- In expected output, ``...`` stands for any text.

A comment on the line before a block changes this. ``<!-- not run -->`` skips it, ``<!-- needs torch -->`` runs it only
if that LIBRARY is named, and ``<!-- given: photos model -->`` first makes those of the `INPUTS`.
"""

import contextlib
import doctest
import io
import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(
    r"^(?:<!-- (?P<comment>[^\n]*) -->\n)?"
    r'```(?P<language>\w+)(?: title="(?P<title>[^"]+)")?\n(?P<code>.*?)^```\n'
    r"(?:\n```text\n(?P<output>.*?)^```\n)?",
    re.DOTALL | re.MULTILINE,
)


def make_photos(folder="photos"):
    from PIL import Image

    for label in ("cat", "dog"):
        Path(folder, label).mkdir(parents=True)
        for number in range(3):
            Image.new("RGB", (400, 300), (80 * number, 0, 0)).save(f"{folder}/{label}/{number}.jpg")


def make_pets():
    make_photos("pets/train")
    make_photos("pets/val")


def make_chats():
    messages = [{"role": "user", "content": "Hello"}, {"role": "assistant", "content": "Hi"}]
    Path("chats.jsonl").write_text(json.dumps({"messages": messages}) + "\n")


def make_model():
    import chats

    chats.model(Path("model"), chats.HEADED)


INPUTS = {"photos": make_photos, "pets": make_pets, "chats": make_chats, "model": make_model}


def compare(example, expected, printed):
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    assert doctest.OutputChecker().check_output(expected, printed, flags), f"{example}\nprinted:\n{printed}"


def run_command(line):
    words = [sys.executable, "-m", *shlex.split(line, comments=True)]
    return subprocess.run(words, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, encoding="utf-8")


def run_block(block, names):
    code = block["code"]
    if block["title"]:
        Path(block["title"]).write_text(code, encoding="utf-8")
    elif block["language"] == "python":
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            exec(code, names)
        if block["output"]:
            compare(code, block["output"], printed.getvalue())
    elif block["language"] == "sh":
        for line in re.findall(r"^mindrecord .*", code, re.MULTILINE):
            done = run_command(line)
            assert done.returncode == 0, f"{line}\n{done.stdout}"
    elif block["language"] == "console":
        for line, expected in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", code, re.MULTILINE):
            compare(line, expected, run_command(line).stdout)


def run_page(page, library=None):
    names = {"__name__": "example"}
    for block in BLOCK.finditer(Path(page).read_text(encoding="utf-8")):
        comment = block["comment"] or ""
        if comment.startswith("given: "):
            for name in comment.split()[1:]:
                INPUTS[name]()
        elif comment not in ("", f"needs {library}"):
            assert comment == "not run" or comment.startswith("needs "), comment
            continue
        run_block(block, names)


def check(page, folder, *library):
    """Runs a page in a process of its own, since examples change global settings."""
    command = [sys.executable, "-X", "utf8", __file__, str(ROOT / page), *library]
    done = subprocess.run(command, cwd=folder, capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stderr


if __name__ == "__main__":
    run_page(*sys.argv[1:])
