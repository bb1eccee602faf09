"""Measures how memory, time and disk reads grow."""

import argparse
import importlib.util
import multiprocessing
import os
import shutil
import statistics
import time
import timeit
from pathlib import Path
from typing import Any, Callable

import mindrecord
import mindrecord.dataset as ds
import numpy as np
from clock import memory_mb
from runs import DATA, race
from workloads import SCHEMAS

COLD_ROWS, COLD_ROW_BYTES = 32_768, 12 << 10


def alone(function: Callable[..., Any], *arguments: object) -> Any:
    """Calls a function in a new process, whose peak memory is its own."""
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(function, arguments)


def writer_peak(folder: Path, rows: int) -> float:
    batch = [{"name": f"item_{i:09}", "label": i % 1000} for i in range(min(rows, 10_000))]
    with mindrecord.FileWriter(folder / "tall", 4, overwrite=True) as writer:
        writer.add_schema(SCHEMAS["tiny"])
        for _ in range(rows // len(batch)):
            writer.write_raw_data(batch)
    return memory_mb("VmHWM")


def epoch_memory(path: Path) -> list[int]:
    os.environ["MINDRECORD_MMAP"] = "0"  # Mapped pages are the system's cache, and would count here.
    batches, sizes = ds.MindDataset(path).batch(256).create_dict_iterator(output_numpy=True), []
    for _ in range(40):
        for _ in batches:
            pass
        sizes.append(round(memory_mb("VmHWM")))
    return [sizes[4], sizes[-1]]


def disk_bytes() -> int:
    return int(Path("/proc/self/io").read_text().split("\nread_bytes:")[1].split()[0])


def cold_epoch(folder: Path, system: str, count: int) -> tuple[float, float]:
    """The seconds of a shuffled epoch, and the bytes that it read over those that it needed."""
    for path in folder.glob("cold*"):
        with open(path, "rb") as file:
            os.fsync(file.fileno())
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    bagz = importlib.import_module("bagz") if system == "bagz" else None
    before, start = disk_bytes(), time.perf_counter()
    if bagz:
        options = bagz.Reader.Options(limits_storage=bagz.LimitsStorage.IN_MEMORY)
        reader, order = bagz.Reader(str(folder / "cold.bag"), options), np.random.permutation(count)
        rows = sum(len(reader.read_indices(part.tolist())) for part in np.split(order, count // 64))
    else:
        rows = sum(len(data) for (data,) in ds.MindDataset(folder / "cold").batch(64))
    assert rows == count
    return time.perf_counter() - start, (disk_bytes() - before) / (count * COLD_ROW_BYTES)


def cold(folder: Path, count: int) -> None:
    random = np.random.default_rng(0)
    rows = [random.bytes(COLD_ROW_BYTES) for _ in range(count)]
    mindrecord.write({"data": rows}, folder / "cold")
    systems = ["mindrecord"]
    if importlib.util.find_spec("bagz"):
        systems.append("bagz")
        with importlib.import_module("bagz").Writer(str(folder / "cold.bag")) as writer:
            for data in rows:
                writer.write(data)
    for system in systems:
        seconds, share = map(statistics.median, zip(*(alone(cold_epoch, folder, system, count) for _ in range(3))))
        print(f"Cold shuffled epoch of 12 KiB rows, {system}: {seconds:.2f} s, {share:.2f}x the bytes needed")


def opening(folder: Path, shards: int) -> float:
    mindrecord.write({"id": np.arange(10_000)}, folder / f"wide{shards}-", shards=shards, durable=False)
    return min(timeit.repeat(lambda: mindrecord.open(folder / f"wide{shards}-"), number=1, repeat=9))


def opening_folder(folder: Path, datasets: int) -> float:
    """Seconds for each of the datasets that one folder has."""
    (folder := folder / f"folder{datasets}").mkdir()
    for number in range(datasets):
        mindrecord.write({"id": [number]}, folder / f"{number}.mindrecord", durable=False)
    assert len(mindrecord.open(folder)) == datasets
    return min(timeit.repeat(lambda: mindrecord.open(folder), number=1, repeat=5)) / datasets


def wide(columns: int) -> float:
    """Seconds for each column, to build and run a pipeline with this many."""
    data = {f"c{number}": np.arange(8) for number in range(columns)}

    def run() -> None:
        rows = ds.NumpySlicesDataset(data).map(abs, "c0").rename("c1", "other").shuffle(4)
        rows = rows.project(rows.get_col_names()[::-1]).batch(4)
        assert [len(batch) for batch in rows.create_dict_iterator(num_epochs=1)] == [columns] * 2

    return min(timeit.repeat(run, number=1, repeat=3)) / columns


def cutting(folder: Path, length: int, documents: int) -> float:
    """Million tokens a second, in shuffled windows of 4,096 from documents of this length, with opening."""
    tokens, path = (
        np.random.default_rng(0).integers(0, 150_000, (documents, length), np.int32),
        folder / f"long{length}",
    )
    mindrecord.write(({"ids": ids} for ids in tokens), path, durable=False)

    def epoch() -> None:
        packs = ds.MindDataset(path).pack("ids", 4096).batch(8)
        assert sum(len(batch[0]) for batch in packs) == tokens.size // 4096

    return tokens.size / 1e6 / min(timeit.repeat(epoch, number=1, repeat=3))


def memory(races: Path, scratch: Path, scale: float, repeat: int) -> None:
    for rows in (1, 5):
        growth = race("open", "mindrecord", races, "--scale", rows * scale)["rss_growth_mb"]
        print(f"Opening {rows * scale} million rows, shuffled: {growth} MB")
    for rows in (scale, 20 * scale):
        peak = alone(writer_peak, scratch, round(rows * 1e6))
        print(f"Peak of a process that writes {rows} million rows: {peak:.0f} MB")
    rows = race("scan", "mindrecord", races, "--scale", scale / 2)["n"]
    print("Peak after 5 and after 40 epochs, MB:", *alone(epoch_memory, races / f"mindrecord-small-{rows}"))


def row_counts(races: Path, scratch: Path, scale: float, repeat: int) -> None:
    for workload in ("write_small", "read_rows", "read_batches", "read_tokens", "scan"):
        small, large = (
            race(workload, "mindrecord", races, "--scale", size * scale, "--repeat", repeat, "--no-sync")["wall"]
            for size in (0.5, 5)
        )
        print(f"{workload}, time per row at ten times the rows: {large / small / 10:.2f}x")
    many, few = (
        race("tiny", system, races.parent / "jobs", "--scale", scale, "--repeat", repeat, script="jobs.py")["per_s"]
        for system in ("mindrecord", "small")
    )
    print(f"Million rows of three numbers a second, shuffled: {few} of {scale} million, and {many} of 20 times that")


def workers(races: Path, scratch: Path, scale: float, repeat: int) -> None:
    options = ("--repeat", repeat, "--scale", scale)
    one, two = (race("train_images", "mindrecord", races, "--workers", count, *options)["wall"] for count in (1, 2))
    print(f"train_images, two workers over one: {one / two:.2f}x")


def widths(races: Path, scratch: Path, scale: float, repeat: int) -> None:
    few = max(2, round(100 * scale))
    print(f"Opening {10 * few:,} shards over {few}: {opening(scratch, 10 * few) / opening(scratch, few):.1f}x")
    growth = 10 * opening_folder(scratch, 20 * few) / opening_folder(scratch, 2 * few)
    print(f"Opening a folder of {20 * few:,} datasets over {2 * few}: {growth:.1f}x")
    print(f"A pipeline of {300 * few:,} columns over {30 * few:,}: {10 * wide(300 * few) / wide(30 * few):.1f}x")


def documents(races: Path, scratch: Path, scale: float, repeat: int) -> None:
    for length in (1 << 10, 1 << 14, 1 << 18, 1 << 22):
        if count := round((1 << 26) * scale) // length:
            rate = cutting(scratch, length, count)
            print(f"Cutting documents of {length:,} tokens: {rate:.0f} million tokens a second")


def disk(races: Path, scratch: Path, scale: float, repeat: int) -> None:
    cold(scratch, 64 * max(1, round(COLD_ROWS * scale / 64)))


PARTS = {part.__name__: part for part in (memory, row_counts, workers, widths, documents, disk)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=PARTS, help=f"of {', '.join(PARTS)}")
    parser.add_argument("--dir", type=Path, default=DATA)
    parser.add_argument("--scale", type=float, default=1.0)
    parser.add_argument("--repeat", type=int, default=3)
    options = parser.parse_args()
    scratch = options.dir / "scaling"
    shutil.rmtree(scratch, ignore_errors=True)
    scratch.mkdir(parents=True)
    for part in options.parts:
        PARTS[part](options.dir / "peers", scratch, options.scale, options.repeat)
    shutil.rmtree(scratch)


if __name__ == "__main__":
    main()
