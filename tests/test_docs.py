"""The manual's examples run and print what it shows, its links and paths exist, and its API reference is complete."""

import ast
import importlib
import inspect
import re

import manual
import mindrecord
import pytest
from manual import ROOT

PATTERNS = ["*.md", "docs/**/*.md", "crates/*/README.md"]
PAGES = sorted(path.relative_to(ROOT).as_posix() for pattern in PATTERNS for path in ROOT.glob(pattern))
MODULES = ["", ".config", ".dataset", ".dataset.config", ".dataset.transforms", ".dataset.vision"]
# Importing these needs their frameworks.
INTEGRATIONS = ["torch", "ray"]


def text(page):
    return (ROOT / page).read_text(encoding="utf-8")


def has_examples(page):
    return re.search(r"^```(python|console|sh)\b", text(page), re.MULTILINE)


def directives(page):
    return re.findall(r"^::: (\S+)", text(page), re.MULTILINE)


def in_reference():
    return [name for page in PAGES for name in directives(page)]


@pytest.mark.parametrize("page", list(filter(has_examples, PAGES)))
def test_examples_run(page, tmp_path):
    manual.check(page, tmp_path)


@pytest.mark.parametrize(
    "example",
    [
        "```python\nprint(1)\n```\n\n```text\n2\n```\n",
        "```sh\nmindrecord info missing.mindrecord\n```\n",
        "```console\n$ mindrecord --version\nsomething else\n```\n",
    ],
)
def test_a_wrong_example_fails(example, tmp_path):
    (tmp_path / "page.md").write_text(example)
    with pytest.raises(AssertionError, match=r"printed:|no such dataset"):
        manual.check(tmp_path / "page.md", tmp_path)


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text(page)):
        target = (ROOT / page).parent / name if name else ROOT / page
        assert target.exists(), name
        if anchor.startswith("mindrecord."):
            assert anchor.startswith(tuple(directives(target))), anchor
        elif anchor:
            headings = re.findall(r"^#+ (.*)", text(target), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_the_architecture_names_files_that_exist():
    python = ROOT / "python/mindrecord/_integrations/mindspore"
    folders = [ROOT, python, *ROOT.glob("crates/*/src")]
    paths = re.findall(r"`([\w/-]+(?:/|\.rs|\.py|\.md|\.toml))`", text("docs/architecture.md"))
    assert len(paths) > 50
    assert [path for path in paths if not any((folder / path).exists() for folder in folders)] == []


def resolve(dotted):
    """The object of that name. Only modules that need no framework are imported."""
    module, _, name = dotted.rpartition(".")
    try:
        return importlib.import_module(dotted)
    except ImportError:
        return getattr(importlib.import_module(module), name)


def documented():
    """Each class and function that the reference shows."""
    for dotted in in_reference():
        if dotted.split(".")[1] not in INTEGRATIONS:
            found = resolve(dotted)
            yield from public_objects(found).values() if inspect.ismodule(found) else [found]


def public_objects(module):
    """The classes and functions of ours that a module offers."""
    names = dir(module) if module is mindrecord else getattr(module, "__all__", vars(module))
    found = {name: getattr(module, name) for name in names if not name.startswith("_")}
    is_ours = re.compile(r"mindrecord\b").match
    return {name: one for name, one in found.items() if callable(one) and is_ours(getattr(one, "__module__", ""))}


def test_the_reference_has_every_public_name():
    shown = list(documented())
    for suffix in MODULES:
        offered = public_objects(importlib.import_module(f"mindrecord{suffix}"))
        assert offered
        assert [name for name, one in offered.items() if one not in shown] == [], suffix
    for module in INTEGRATIONS:
        offered = re.search(r"^__all__ = (\[.*?\])", text(f"python/mindrecord/{module}.py"), re.MULTILINE | re.DOTALL)
        assert {f"mindrecord.{module}.{name}" for name in ast.literal_eval(offered[1])} <= set(in_reference())


def test_all_that_the_reference_shows_has_a_docstring():
    """Without one, the site would leave it out."""
    missing = []
    for one in documented():
        members = [member for name, member in vars(one).items() if not name.startswith("_")]
        methods = [member for member in members if inspect.isroutine(member) or isinstance(member, property)]
        missing += [repr(item) for item in [one, *methods] if not item.__doc__]
    assert missing == []
