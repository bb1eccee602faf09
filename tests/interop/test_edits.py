"""MindSpore reads and appends to what we have edited, and its running readers keep their version."""

import os
import random

import mindrecord as ours
import mindspore.dataset as ds
import mindspore.mindrecord as theirs
import numpy as np
import pytest
from support import exact, read, write

SCHEMA = {
    "id": {"type": "int64"},
    "label": {"type": "int32"},
    "name": {"type": "string"},
    "data": {"type": "bytes"},
    "tokens": {"type": "int32", "shape": [-1]},
}


def row(number, size=3000):
    tokens = np.arange(number % 7 + 1, dtype=np.int32) * 300
    return {
        "id": number,
        "label": number % 3,
        "name": f"n{number}",
        "data": b"%d." % number * (size // 4),
        "tokens": tokens,
    }


def by_id(rows):
    return exact(sorted(rows, key=lambda row: row["id"]))


def loaded(dataset):
    """A MindDataset's rows, as FileReader gives them."""

    def plain(name, value):
        return value if name == "tokens" else value.tobytes() if value.dtype.kind == "S" else value.item()

    return [{name: plain(name, value) for name, value in row.items()} for row in dataset.create_dict_iterator(1, True)]


def check_every_reader(path, rows):
    assert by_id(read(path)) == by_id(rows)
    in_order = exact(read(path))
    assert exact(read(path, theirs, num_consumer=1)) == in_order
    assert exact(loaded(ds.MindDataset(path, shuffle=False, num_parallel_workers=1))) == in_order
    assert by_id(loaded(ds.MindDataset(path, num_parallel_workers=1))) == by_id(rows)
    from_the_index = loaded(ds.MindDataset(path, ["id", "label"], num_parallel_workers=1))
    assert by_id(from_the_index) == by_id({"id": row["id"], "label": row["label"]} for row in rows)
    pages = theirs.MindPage(path)
    pages.category_field = "label"
    ones = [row for row in rows if row["label"] == 1]
    assert not ones or by_id(pages.read_at_page_by_name("1", 0, len(ones))) == by_id(ones)


def append(module, path, rows):
    writer = module.FileWriter.open_for_append(path)
    # With a second call, MindSpore goes on with a group, and moves it if its raw page is full.
    for part in filter(None, (rows[:2], rows[2:])):
        writer.write_raw_data([dict(row) for row in part])
    writer.commit()


class Story:
    """A dataset beside the rows that it should hold."""

    def __init__(self, path, rows, seed):
        self.path, self.rows, self.random = path, rows, random.Random(seed)
        self.earlier, self.next_id = [], 1000

    def some(self):
        return self.random.sample(self.rows, self.random.randint(1, max(1, len(self.rows) // 4)))

    def put(self, changes):
        with ours.edit(self.path, durable=False) as edit:
            edit.set(changes, on="id")
        before, changed = self.rows, {change["id"]: change for change in changes}
        self.rows = [{**row, **changed.get(row["id"], {})} for row in before]
        if edit.report.can_be_undone:
            self.earlier.append(before)
        elif edit.report.changed_rows:
            self.earlier.clear()

    def relabel(self):
        text = "x" * self.random.choice([1, 50, 2500])
        self.put([{"id": row["id"], "label": self.random.randrange(3), "name": text} for row in self.some()])

    def add(self):
        name = f"score{self.random.randrange(1000)}"
        self.put([{"id": row["id"], name: row["id"] * 7} for row in self.rows])

    def replace(self):
        self.put([{"id": row["id"], "data": b"new" * self.random.randint(1, 5000)} for row in self.some()])

    def remove(self):
        gone = {row["id"] for row in self.some()[: len(self.rows) - 1]}
        dropped = [name for name in self.rows[0] if name.startswith("score")][:1]
        with ours.edit(self.path, durable=False) as edit:
            edit.delete(gone, on="id")
            edit.drop(dropped)
        self.rows = [{k: v for k, v in row.items() if k not in dropped} for row in self.rows if row["id"] not in gone]
        self.earlier = [] if gone or dropped else self.earlier

    def undo(self):
        if self.earlier:
            with ours.edit(self.path, durable=False) as edit:
                edit.undo()
            self.rows = self.earlier.pop()

    def grow(self, module):
        numbers = range(self.next_id, self.next_id + self.random.choice([1, 4, 25]))
        size, name = self.random.choice([4, 3000]), "y" * self.random.choice([1, 2500])
        new = [{**self.rows[0], **row(number, size), "name": name} for number in numbers]
        append(module, self.path, new)
        self.rows, self.next_id, self.earlier = self.rows + new, numbers.stop, []

    def go_on(self):
        edits = [self.relabel] * 4 + [self.add, self.replace, self.remove, self.undo, self.undo]
        self.random.choice([*edits, lambda: self.grow(ours), lambda: self.grow(theirs), lambda: self.grow(theirs)])()


# The variable asks for more sequences than these.
@pytest.mark.parametrize("seed", range(int(os.environ.get("MINDRECORD_TEST_STORIES", "8"))))
def test_mindspore_reads_and_appends_after_any_edits(tmp_path, seed):
    rows = [row(number, [3000, 4][seed // 4 % 2]) for number in range(40)]
    path = write(
        tmp_path / "x", map(dict, rows), SCHEMA, [1, 3][seed // 2 % 2], [ours, theirs][seed % 2], index=["id", "label"]
    )
    story = Story(path, rows, seed)
    for _ in range(3):
        for _ in range(6):
            story.go_on()
            assert by_id(read(path)) == by_id(story.rows)
        check_every_reader(path, story.rows)
    story.grow(theirs)
    check_every_reader(path, story.rows)


@pytest.mark.parametrize("module", [ours, theirs])
def test_a_thousand_edits_in_a_row(tmp_path, module):
    rows = [row(number) for number in range(60)]
    path = write(tmp_path / "x", map(dict, rows), SCHEMA, 2, module, index=["id", "label"])
    for number in range(1000):
        changed = rows[number * 7 % 60]
        changed.update(label=number % 5, name=f"edit {number}")
        with ours.edit(path, durable=False) as edit:
            edit.set([{name: changed[name] for name in ("id", "label", "name")}], on="id")
    check_every_reader(path, rows)
    # It crashes on a group whose number is not that of a row.
    assert len(loaded(ds.MindDataset(path, sampler=ds.PKSampler(1, class_column="label")))) == 5
    append(theirs, path, [row(number) for number in range(100, 130)])
    check_every_reader(path, rows + [row(number) for number in range(100, 130)])


@pytest.mark.parametrize("module", [ours, theirs])
@pytest.mark.parametrize("shuffle", [False, True])
def test_a_running_reader_finishes_its_version(tmp_path, module, shuffle):
    rows = [row(number) for number in range(400)]
    path = write(tmp_path / "x", map(dict, rows), SCHEMA, 2, module, index=["id", "label"])
    epochs = ds.MindDataset(path, ["id", "name", "data"], 1, shuffle).create_dict_iterator(2, True)
    seen = [next(epochs)]
    for change in (lambda edit: edit.set({"name": "new"}, where="id >= 0"), lambda edit: edit.delete("id < 50")):
        with ours.edit(path) as edit:
            change(edit)
    for epoch in (seen + list(epochs), list(epochs)):
        found = sorted((row["id"].item(), row["name"].item(), row["data"].tobytes()) for row in epoch)
        assert found == [(row["id"], row["name"], row["data"]) for row in rows]


@pytest.mark.parametrize("module", [ours, theirs])
def test_parts_are_listed_with_their_source_and_merge_again(tmp_path, module):
    rows = [row(number, 20_000) for number in range(30)]
    path = write(tmp_path / "x", map(dict, rows), SCHEMA, 1, module, index=["id", "label"])
    parts = [str(tmp_path / name) for name in ("train", "val")]
    ours.split(path, dict(zip(parts, [0.7, 0.3])), stratify="label")
    assert by_id(loaded(ds.MindDataset([path, *parts]))) == by_id(rows * 2)
    ours.merge(parts, tmp_path / "all")
    append(theirs, str(tmp_path / "all"), [row(99)])
    check_every_reader(str(tmp_path / "all"), [*rows, row(99)])


def test_an_edited_encrypted_dataset_is_read(tmp_path):
    rows = [row(number) for number in range(20)]
    ours.set_enc_key("sixteen byte key")
    story = Story(write(tmp_path / "x", rows, SCHEMA), rows, 1)
    for step in (story.relabel, story.add, story.relabel, story.undo):
        step()
    theirs.set_enc_key("sixteen byte key")
    try:
        assert by_id(read(story.path, theirs)) == by_id(story.rows)
    finally:
        theirs.set_enc_key(None)
