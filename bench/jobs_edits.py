"""Jobs for jobs.py that change, divide and join a dataset of 2 GB of photos, and add a row to a large one.

A job that is raced against `cp` syncs what it writes, and so does `cp`.
"""

import itertools
import subprocess
from pathlib import Path

import numpy as np
from workloads import SEED, chunks, jpeg_pool

PHOTO_BYTES, CLASSES = 2e9, 1000


def written_bytes():
    """All that this process has handed to the system to write, copies included."""
    return int(Path("/proc/self/io").read_text().split("wchar:")[1].split()[0])


def counted(work):
    def run():
        before = written_bytes()
        work()
        return {"written_mb": round((written_bytes() - before) / 1e6, 3)}

    return run


def copying(files, folder):
    def run():
        subprocess.run(["cp", *files, folder], check=True)
        subprocess.run(["sync", *folder.iterdir()], check=True)

    return run


class Photos:
    """A dataset that each run finds as the last has left it. `convert` makes it again of its photos, and `cp`
    copies it."""

    unit = "datasets"

    def __init__(self, name, folder, scale):
        self.pool, self.out = jpeg_pool(folder), folder / "out"
        self.n = max(200, round(scale * PHOTO_BYTES * len(self.pool) / sum(map(len, self.pool))))
        self.stem = folder / f"edited-{self.n}"
        self.path, self.rng = self.stem.with_suffix(".mindrecord"), np.random.default_rng(SEED)

    def amount(self, result):
        return 1

    def batches(self):
        for part in chunks(range(self.n), 256):
            names, labels = [f"{i:07}.jpg" for i in part], [i % CLASSES for i in part]
            yield {"file_name": names, "label": labels, "image": [self.pool[i % len(self.pool)] for i in part]}

    def ours(self):
        import mindrecord

        if not self.path.exists():
            rows = (dict(zip(batch, values)) for batch in self.batches() for values in zip(*batch.values()))
            mindrecord.write(rows, self.path, durable=False)
        return mindrecord

    def lances(self):
        import lance
        import pyarrow as pa

        path = self.stem.with_suffix(".lance")
        if not path.exists():
            batches = map(pa.RecordBatch.from_pydict, self.batches())
            first = next(batches)
            dataset = lance.write_dataset(itertools.chain([first], batches), path, first.schema)
            dataset.create_scalar_index("file_name", "BTREE")
        return lance.dataset(path)

    def folder_of_classes(self):
        folder = self.stem.with_suffix(".photos")
        if not folder.exists():
            for batch in self.batches():
                for name, label, image in zip(*batch.values()):
                    (folder / f"class{label}").mkdir(parents=True, exist_ok=True)
                    (folder / f"class{label}" / name).write_bytes(image)
        return folder

    def columns(self, system, *names):
        if system == "lance":
            return self.lances().to_table(list(names)).to_pydict()
        rows = list(self.ours().open(self.path, names))
        return {name: [row[name] for row in rows] for name in names}

    def one_in_a_hundred(self, system):
        names = self.columns(system, "file_name")["file_name"]
        return self.rng.choice(names, len(names) // 100, replace=False).tolist()

    def edit(self, method, *arguments):
        with self.ours().edit(self.path, durable="cp" in self.systems) as edit:
            getattr(edit, method)(*arguments)

    def files(self):
        self.ours()
        return [self.path, f"{self.path}.db"]

    def prepare(self, system):
        if system == "cp":
            return copying(self.files(), self.out)
        if system == "convert":
            write, photos = self.ours().write, self.folder_of_classes()
            return counted(lambda: write(photos, self.out / "x", durable=False))
        return counted(self.change(system))

    def check(self, system, result):
        if system == "convert":
            return len(self.ours().open(self.out / "x")) == self.n
        if system == "cp":
            return len(self.ours().open(self.out / self.path.name)) == len(self.ours().open(self.path))
        return self.is_right(system)


class Relabel(Photos):
    """Gives 1% of the rows, found by their names, another label."""

    systems = ("mindrecord", "lance", "convert")

    def change(self, system):
        import pyarrow as pa

        names = self.one_in_a_hundred(system)
        self.fixes = {"file_name": names, "label": np.random.default_rng().integers(0, CLASSES, len(names)).tolist()}
        if system == "lance":
            dataset, fixes = self.lances(), pa.table(self.fixes)
            return lambda: dataset.merge_insert("file_name").when_matched_update_all().execute(fixes)
        return lambda: self.edit("set", self.fixes, "file_name")

    def is_right(self, system):
        found = self.columns(system, "file_name", "label")
        return set(zip(*self.fixes.values())) <= set(zip(found["file_name"], found["label"]))


class AddScore(Photos):
    """Adds a column of floats, with the rows found by their names."""

    systems = ("mindrecord", "lance", "convert")

    def change(self, system):
        import pyarrow as pa

        self.clear(system)
        names = self.columns(system, "file_name")["file_name"]
        self.scores = pa.table({"file_name": names, "score": self.rng.random(len(names))})
        if system == "lance":
            dataset = self.lances()
            return lambda: dataset.merge(self.scores, "file_name")
        return lambda: self.edit("set", self.scores, "file_name")

    def clear(self, system):
        if system == "lance" and "score" in self.lances().schema.names:
            self.lances().drop_columns(["score"])
        elif system != "lance" and "score" in self.ours().open(self.path).schema:
            self.edit("undo")

    def is_right(self, system):
        found = self.columns(system, "file_name", "score")
        self.clear(system)
        return found == self.scores.to_pydict()


class Delete(Photos):
    """Removes 1% of the rows so that their bytes are gone, for which Lance has to compact and clean up."""

    systems = ("mindrecord", "lance", "cp")

    def change(self, system):
        from datetime import timedelta

        self.gone = self.one_in_a_hundred(system)
        self.left = set(self.columns(system, "file_name")["file_name"]) - set(self.gone)
        condition = f"file_name in ({', '.join(map(repr, self.gone))})"
        if system != "lance":
            return lambda: self.edit("delete", condition)
        dataset = self.lances()

        def run():
            dataset.delete(condition)
            dataset.optimize.compact_files(materialize_deletions_threshold=0)
            dataset.cleanup_old_versions(timedelta(0))

        return run

    def is_right(self, system):
        return set(self.columns(system, "file_name")["file_name"]) == self.left


class Split(Photos):
    """Divides the rows 80 to 20 within each class."""

    systems = ("mindrecord", "cp")

    def change(self, system):
        split, parts = self.ours().split, {self.out / "train": 0.8, self.out / "val": 0.2}
        return lambda: split(self.path, parts, stratify="label")

    def is_right(self, system):
        rows = self.ours().open(self.out, ["file_name"])
        return sorted(row["file_name"] for row in rows) == self.columns(system, "file_name")["file_name"]


class Merge(Split):
    """Copies all rows into a new dataset."""

    def change(self, system):
        merge = self.ours().merge
        return lambda: merge([self.path], self.out / "all")


class AppendRow:
    """Adds one row to three million. `cp` copies their index."""

    unit, systems = "rows", ("mindrecord", "cp")

    def __init__(self, name, folder, scale):
        import mindrecord

        self.library, self.out, count = mindrecord, folder / "out", max(1, round(3e6 * scale))
        self.path = folder / f"appended-{count}.mindrecord"
        if not self.path.exists():
            ids = np.arange(count)
            mindrecord.write({"id": ids, "label": ids % CLASSES}, self.path, index=["id", "label"], durable=False)

    def amount(self, result):
        return 1

    def prepare(self, system):
        self.count = len(self.library.open(self.path))
        if system == "cp":
            return copying([f"{self.path}.db"], self.out)

        def append():
            with self.library.FileWriter.open_for_append(self.path) as writer:
                writer.write_raw_data([{"id": self.count, "label": 1}])

        return counted(append)

    def check(self, system, result):
        if system == "cp":
            return (self.out / f"{self.path.name}.db").stat().st_size == Path(f"{self.path}.db").stat().st_size
        return list(self.library.open(self.path, where=f"id >= {self.count}")) == [{"id": self.count, "label": 1}]


JOBS = {
    "relabel": Relabel,
    "add_score": AddScore,
    "delete": Delete,
    "split": Split,
    "merge": Merge,
    "append_row": AppendRow,
}
