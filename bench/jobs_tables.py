"""Table jobs for jobs.py: converting a file or photos, picking a few rows out of many, and shuffling very many."""

import importlib
import io
import itertools
import multiprocessing
import subprocess
import sys

import numpy as np
from workloads import SEED, jpeg_pool


def words(rng, n, low, high):
    """n texts of low to high made-up words, some with commas, quotes and Chinese."""
    pool = ["".join(map(chr, rng.integers(97, 123, k))) for k in rng.integers(2, 10, 5000)] + ["a,", '"b"', "数据"] * 30
    ids, ends = rng.integers(0, len(pool), n * high).tolist(), np.cumsum(rng.integers(low, high, n)).tolist()
    return [" ".join(pool[i] for i in ids[start:end]) for start, end in zip([0, *ends], ends)]


def converter(*arguments):
    """The command, without syncs, as the peers do not sync."""
    command = [sys.executable, "-m", "mindrecord", "convert"]
    return lambda: subprocess.run([*command, *arguments, "--no-sync"], check=True, capture_output=True) and None


class Convert:
    """A million rows of two integers, a float, a name and 300 bytes of text, to the system's own files.
    DuckDB and Polars guess types from the first rows, write uncompressed, and build no index."""

    unit, systems = "MB", ("mindrecord", "duckdb", "polars")

    def __init__(self, name, folder, scale):
        self.format, self.n, self.out = name.split("_")[1], round(1_000_000 * scale), folder / "out" / "data"
        self.path = folder / f"table-{self.n}.{self.format}"
        if not self.path.exists():
            import polars

            rng, ids = np.random.default_rng(SEED), np.arange(self.n)
            frame = polars.DataFrame(
                {
                    "id": ids,
                    "label": ids % 1000,
                    "score": rng.random(self.n).round(6),
                    "name": [f"item_{i:09}" for i in ids],
                    "text": words(rng, self.n, 20, 70),
                }
            )
            getattr(frame, "write_" + self.format.replace("jsonl", "ndjson"))(self.path)

    def amount(self, result):
        return self.path.stat().st_size / 1e6

    def prepare(self, system):
        if system == "mindrecord":
            return converter(self.path, self.out)
        if system == "duckdb":
            import duckdb

            query = f"COPY (FROM '{self.path}') TO '{self.out}' (FORMAT parquet, CODEC uncompressed)"
            return lambda: duckdb.execute(query) and None
        import polars

        return lambda: getattr(polars, "scan_" + self.format.replace("jsonl", "ndjson"))(self.path).sink_ipc(self.out)

    def check(self, system, result):
        import polars

        if system == "mindrecord":
            import mindrecord

            frame = polars.DataFrame(mindrecord.open(self.out, columns=["id"]))
        else:
            frame = (polars.read_parquet if system == "duckdb" else polars.read_ipc)(self.out, columns=["id"])
        return np.array_equal(frame["id"].to_numpy(), np.arange(self.n))


def shrink_with_pillow(paths):
    from PIL import Image

    source, destination = paths
    with Image.open(source) as photo:
        size = [round(length * Resize.SIDE / min(photo.size)) for length in photo.size]
        # It decodes a large photo at a fraction of its size, which is Pillow's quickest way.
        photo.draft("RGB", size)
        photo.resize(size).save(destination, quality=90)


class Resize:
    """Shrinks a folder of the standard photos to a shorter side of 256, as JPEG files of quality 90.
    Pillow works in two processes, and writes a file for each."""

    unit, systems, SIDE = "images", ("mindrecord", "pillow"), 256

    def __init__(self, name, folder, scale):
        self.n, self.out = max(2, round(4096 * scale)), folder / "out"
        self.folder = folder / f"photos-{self.n}"
        self.paths = [self.folder / f"class{i % 2}" / f"{i}.jpg" for i in range(self.n)]
        if not self.paths[-1].exists():
            for path, photo in zip(self.paths, itertools.cycle(jpeg_pool(folder))):
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(photo)

    def amount(self, result):
        return self.n

    def prepare(self, system):
        if system == "mindrecord":
            return converter(self.folder, self.out / "data", "--resize", str(self.SIDE))
        importlib.import_module("PIL.JpegImagePlugin")

        def run():
            with multiprocessing.get_context("fork").Pool(2) as pool:
                pool.map(shrink_with_pillow, [(path, self.out / path.name) for path in self.paths])

        return run

    def check(self, system, result):
        import mindrecord
        from PIL import Image

        if system == "mindrecord":
            files = [row["data"] for row in mindrecord.open(self.out / "data")]
        else:
            files = [path.read_bytes() for path in self.out.iterdir()]
        return [min(Image.open(io.BytesIO(file)).size) for file in files] == [self.SIDE] * self.n


class Search:
    """Open five million rows and read those that match, with their names: one class of a thousand, or one name."""

    unit, systems = "searches", ("mindrecord", "lance", "duckdb")

    def __init__(self, name, folder, scale):
        self.n, self.folder = round(5_000_000 * scale), folder
        self.condition = "label = 417" if name == "search_class" else f"name = 'item_{self.n // 3:09}'"
        self.labels = np.random.default_rng(SEED).integers(0, 1000, self.n)
        self.wanted = int((self.labels == 417).sum()) if name == "search_class" else 1

    def amount(self, result):
        return 1

    def check(self, system, result):
        return result["rows"] == self.wanted

    def table(self):
        import pyarrow

        return pyarrow.table({"name": [f"item_{i:09}" for i in range(self.n)], "label": self.labels})

    def prepare(self, system):
        path = self.folder / f"search-{self.n}.{system}"
        if system == "mindrecord":
            import mindrecord

            if not path.exists():
                mindrecord.write(self.table(), path, index=["name", "label"])
            where = self.condition.replace("=", "==")
            return lambda: {"rows": len([row["name"] for row in mindrecord.open(path, where=where)])}
        if system == "lance":
            import lance

            if not path.exists():
                dataset = lance.write_dataset(self.table(), path)
                dataset.create_scalar_index("label", "BITMAP")
                dataset.create_scalar_index("name", "BTREE")
            return lambda: {"rows": len(lance.dataset(path).to_table(filter=self.condition)["name"].to_pylist())}
        import duckdb
        import pyarrow.parquet

        if not path.exists():
            pyarrow.parquet.write_table(self.table(), path)
        query = f"SELECT name FROM read_parquet('{path}') WHERE {self.condition}"
        return lambda: {"rows": len(duckdb.sql(query).fetchall())}


class Tiny:
    """A shuffled epoch of rows of three numbers, by 4,096. `small` has a million rows, and `mindrecord` twenty."""

    unit, systems = "million rows", ("mindrecord", "small")

    def __init__(self, name, folder, scale):
        self.folder, self.scale = folder, scale

    def amount(self, result):
        return self.n / 1e6

    def check(self, system, result):
        return result["checksum"] == self.n * (self.n - 1) // 2

    def prepare(self, system):
        import mindrecord
        import mindrecord.dataset as ds

        self.n = round((1e6 if system == "small" else 20e6) * self.scale)
        path, ids = self.folder / f"tiny-{self.n}.mindrecord", np.arange(self.n)
        path.exists() or mindrecord.write({"id": ids, "label": ids % 1000, "x": np.float32(ids / 7)}, path)

        def run():
            batches = ds.MindDataset(path).batch(4096).create_dict_iterator(num_epochs=1, output_numpy=True)
            return {"checksum": sum(int(batch["id"].sum()) for batch in batches)}

        return run


JOBS = {
    "tiny": Tiny,
    "convert_csv": Convert,
    "convert_jsonl": Convert,
    "convert_parquet": Convert,
    "resize": Resize,
    "search_class": Search,
    "search_name": Search,
}
