"""Measures how memory, time and disk reads grow."""

import argparse
import multiprocessing
import os
import shutil
import statistics
import time
import timeit
from pathlib import Path
from typing import Any, Callable

import bagz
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
    batch = [{"name": f"item_{i:09}", "label": i % 1000} for i in range(10_000)]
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


def cold_epoch(folder: Path, system: str) -> tuple[float, float]:
    """The seconds of a shuffled epoch, and the bytes that it read over those that it needed."""
    for path in folder.glob("cold*"):
        with open(path, "rb") as file:
            os.fsync(file.fileno())
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    before, start = disk_bytes(), time.perf_counter()
    if system == "bagz":
        options = bagz.Reader.Options(limits_storage=bagz.LimitsStorage.IN_MEMORY)
        reader, order = bagz.Reader(str(folder / "cold.bag"), options), np.random.permutation(COLD_ROWS)
        rows = sum(len(reader.read_indices(part.tolist())) for part in np.split(order, COLD_ROWS // 64))
    else:
        rows = sum(len(data) for (data,) in ds.MindDataset(folder / "cold").batch(64))
    assert rows == COLD_ROWS
    return time.perf_counter() - start, (disk_bytes() - before) / (COLD_ROWS * COLD_ROW_BYTES)


def cold(folder: Path) -> None:
    random = np.random.default_rng(0)
    with mindrecord.FileWriter(folder / "cold") as ours, bagz.Writer(str(folder / "cold.bag")) as theirs:
        ours.add_schema({"data": {"type": "bytes"}})
        for data in (random.bytes(COLD_ROW_BYTES) for _ in range(COLD_ROWS)):
            ours.write_raw_data([{"data": data}])
            theirs.write(data)
    for system in ("mindrecord", "bagz"):
        seconds, share = map(statistics.median, zip(*(alone(cold_epoch, folder, system) for _ in range(3))))
        print(f"Cold shuffled epoch of 12 KiB rows, {system}: {seconds:.2f} s, {share:.2f}x the bytes needed")


def opening(folder: Path, shards: int) -> float:
    mindrecord.write({"id": np.arange(10_000)}, folder / f"wide{shards}-", shards=shards, durable=False)
    return min(timeit.repeat(lambda: mindrecord.open(folder / f"wide{shards}-"), number=1, repeat=9))


def cutting(folder: Path, length: int) -> float:
    """Million tokens a second, in shuffled windows of 4,096 from documents of this length."""
    tokens, path = np.random.default_rng(0).integers(0, 150_000, 1 << 24, np.int32), folder / f"long{length}"
    mindrecord.write(({"ids": ids} for ids in tokens.reshape(-1, length)), path, durable=False)
    packs = ds.MindDataset(path).pack("ids", 4096).batch(8)
    return tokens.size / 1e6 / min(timeit.repeat(lambda: sum(1 for _ in packs), number=1, repeat=3))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dir", type=Path, default=DATA)
    root = parser.parse_args().dir
    races, scratch = root / "peers", root / "scaling"
    shutil.rmtree(scratch, ignore_errors=True)
    scratch.mkdir(parents=True)

    for scale in (1, 5):
        growth = race("open", "mindrecord", races, "--scale", scale)["rss_growth_mb"]
        print(f"Opening {scale} million rows, shuffled: {growth} MB")
    for rows in (1, 20):
        print(f"Peak of a process that writes {rows} million rows: {alone(writer_peak, scratch, rows * 10**6):.0f} MB")
    for workload in ("write_small", "read_rows", "read_batches", "read_tokens", "scan"):
        small, large = (
            race(workload, "mindrecord", races, "--scale", scale, "--repeat", 5, "--no-sync")["wall"]
            for scale in (0.5, 5)
        )
        print(f"{workload}, time per row at ten times the rows: {large / small / 10:.2f}x")
    one, two = (race("train_images", "mindrecord", races, "--workers", n, "--repeat", 3)["wall"] for n in (1, 2))
    print(f"train_images, two workers over one: {one / two:.2f}x")
    print("Peak after 5 and after 40 epochs, MB:", *alone(epoch_memory, races / "mindrecord-small-50000"))
    print(f"Opening 1,000 shards over 100: {opening(scratch, 1000) / opening(scratch, 100):.1f}x")
    many, few = (race("tiny", system, root / "jobs", script="jobs.py")["per_s"] for system in ("mindrecord", "small"))
    print(f"Million rows of three numbers a second, shuffled: {few} of 1 million, and {many} of 20 million")
    for length in (1 << 10, 1 << 14, 1 << 18):
        print(f"Cutting documents of {length:,} tokens: {cutting(scratch, length):.0f} million tokens a second")
    cold(scratch)
    shutil.rmtree(scratch)


if __name__ == "__main__":
    main()
