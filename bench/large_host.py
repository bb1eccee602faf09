"""Shows how the loader would use a large host, on a machine that need not be one.

A small library makes a process believe in 96 cores, and work that sleeps then shows the scheduler's shape. What 24 real
cores would give is derived from the share of the processor's time that only one thread can spend at once.
"""

import argparse
import importlib
import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from runs import DATA, race
from workloads import MEAN, SEED, STD

PRETENDED_CORES = 96
NAP = 0.02
# It reaches the processes that measure through the environment.
SCALE = "LARGE_HOST_SCALE"
SHIM = """
#define _GNU_SOURCE
#include <dlfcn.h>
#include <sched.h>
#include <string.h>
#include <unistd.h>
int sched_getaffinity(pid_t process, size_t size, cpu_set_t *set) {
    memset(set, 0, size);
    for (int core = 0; core < CORES; core++) CPU_SET_S(core, size, set);
    return 0;
}
int get_nprocs(void) { return CORES; }
long sysconf(int name) {
    if (name == _SC_NPROCESSORS_ONLN || name == _SC_NPROCESSORS_CONF) return CORES;
    return ((long (*)(int))dlsym(RTLD_NEXT, "sysconf"))(name);
}
"""


def scaled(count):
    return max(1, round(count * float(os.environ[SCALE])))


def nap(value):
    time.sleep(NAP)
    return value


def napping(system, rows, maps, workers, in_processes):
    ds = importlib.import_module(f"{system}.dataset")
    dataset = ds.NumpySlicesDataset({"id": np.arange(rows)}, shuffle=False)
    for _ in range(maps):
        dataset = dataset.map(nap, "id", num_parallel_workers=workers, python_multiprocessing=in_processes)
    return dataset


def share_of_ideal(system, maps, in_processes, workers=16):
    """A whole epoch, with the start of its workers, over the rate of workers that never wait."""
    rows = scaled(4096)
    dataset = napping(system, rows, maps, workers, in_processes).batch(32)
    start = time.perf_counter()
    batches = dataset.create_tuple_iterator(num_epochs=1, output_numpy=True)
    assert np.array_equal(np.concatenate([ids for (ids,) in batches]), np.arange(rows))
    return rows * NAP / workers / (time.perf_counter() - start)


def threads(system):
    return share_of_ideal(system, maps=3, in_processes=False)


def processes(system):
    return share_of_ideal(system, maps=2, in_processes=True)


def first_batch(system, size=256, workers=32):
    """Its time, over the ideal."""
    dataset = napping(system, 4 * size, 1, workers, False).batch(size)
    start = time.perf_counter()
    batches = dataset.create_tuple_iterator(num_epochs=1, output_numpy=True)
    assert len(next(batches)[0]) == size
    return (time.perf_counter() - start) / (size * NAP / workers)


def files(folder):
    return sorted(str(path) for path in Path(folder).glob("data.mindrecord*") if path.suffix != ".db")


def train_images(system, folder, **source):
    ds, vision = (importlib.import_module(f"{system}.dataset{module}") for module in ("", ".vision"))
    ds.config.set_seed(SEED)
    steps = [vision.RandomCropDecodeResize(224), vision.RandomHorizontalFlip(), vision.Normalize(MEAN, STD)]
    return ds.MindDataset(files(folder), ["data", "label"], **source).map([*steps, vision.HWC2CHW()], "data").batch(64)


def read_tokens(system, folder):
    return importlib.import_module(f"{system}.dataset").MindDataset(files(folder)).batch(32)


def later_wait(system, folder):
    """A loop whose steps take a little longer than the loader: its wait for a later epoch, over that for the first."""
    batches = train_images(system, folder, num_shards=4, shard_id=0).create_tuple_iterator(None, 4, True)
    waits = []
    for _ in range(4):
        start = time.perf_counter()
        for step, _ in enumerate(batches):
            waits += [time.perf_counter() - start] if step == 0 else []
            time.sleep(0.15)
    return statistics.median(waits[1:]) / waits[0]


def serial_shares(workload, folder):
    """The consumer's thread, the order and the scheduler's lock, as shares of all processor time."""
    dataset = {"train_images": train_images, "read_tokens": read_tokens}[workload]("mindrecord", folder)
    batches = dataset.create_tuple_iterator(num_epochs=3, output_numpy=True)
    all_before, own_before = time.process_time(), time.thread_time()
    assert sum(1 for _ in range(3) for _ in batches) == 3 * len(dataset)
    own, total = time.thread_time() - own_before, time.process_time() - all_before
    stats = batches.stats()
    return [seconds / total for seconds in (own, stats.steps[0].cpu_time, stats.scheduling_time)]


def many_shards(folder, descriptors):
    """Rows a second of two shuffled epochs over 1,000 shards, under a limit on open files."""
    import mindrecord.dataset as ds

    resource.setrlimit(resource.RLIMIT_NOFILE, (int(descriptors), int(descriptors)))
    batches = ds.MindDataset(folder).batch(256).create_tuple_iterator(num_epochs=3, output_numpy=True)
    rows = sum(len(data) for (data,) in batches)
    start = time.perf_counter()
    assert sum(len(data) for _ in range(2) for (data,) in batches) == 2 * rows
    return 2 * rows / (time.perf_counter() - start)


def write_shards(folder):
    import mindrecord

    with mindrecord.FileWriter(folder / "x", scaled(1000), durable=False) as writer:
        writer.set_header_size(1 << 16)
        writer.set_page_size(1 << 20)
        writer.add_schema({"data": {"type": "bytes"}})
        for _ in range(20):
            writer.write_raw_data([{"data": bytes(3072)}] * scaled(10_000))


def measured(repeat, *arguments, python=(sys.executable,), shim=None):
    """The median of a function of this file, each time in a new process."""
    command = [*python, __file__, "--call", *map(str, arguments)]
    environment = {**os.environ, "LD_PRELOAD": str(shim or "")}
    outputs = (subprocess.run(command, env=environment, stdout=subprocess.PIPE, check=True) for _ in range(repeat))
    return np.median([json.loads(output.stdout.splitlines()[-1]) for output in outputs], axis=0)


def compare(options, shim, photos):
    stock = [options.mindspore_python]
    systems = [("mindrecord", [sys.executable])]
    systems += [("mindspore", stock), ("mindspore", [*stock, "-m", "mindrecord", "run"])] if stock[0] else []
    print("| Measured | Ours | MindSpore | `run` |\n|---|--:|--:|--:|")
    for title, function, arguments, form in [
        ("Three maps of 16 threads, share of the ideal rate", "threads", [], ".0%"),
        ("Two maps of 16 processes, share of the ideal rate", "processes", [], ".0%"),
        ("First batch of 256 on 32 workers, over the ideal time", "first_batch", [], ".2f"),
        ("Wait for a later epoch, over that for the first", "later_wait", [photos], ".3f"),
    ]:
        how = {"shim": None if arguments else shim}
        figures = (measured(options.repeat, function, name, *arguments, python=run, **how) for name, run in systems)
        print(f"| {title} | {' | '.join(format(figure, form) for figure in figures)} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mindspore-python", help="an interpreter with MindSpore and mindrecord")
    parser.add_argument("--dir", type=Path, default=DATA)
    parser.add_argument("--repeat", type=int, default=3)
    parser.add_argument("--scale", default="1")
    parser.add_argument("--call", nargs="+", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.call:
        return print(json.dumps(globals()[options.call[0]](*options.call[1:])))

    os.environ[SCALE] = options.scale
    corpora = {}
    for workload, corpus in (("train_images", "images"), ("read_tokens", "tokens")):
        rows = race(workload, "mindrecord", options.dir / "peers", "--scale", options.scale)["n"]
        corpora[workload] = options.dir / "peers" / f"mindrecord-{corpus}-{rows}"
    with tempfile.TemporaryDirectory(dir=options.dir) as scratch:
        shim = Path(scratch) / "shim.so"
        build = ["cc", "-shared", "-fPIC", f"-DCORES={PRETENDED_CORES}", "-o", shim, "-xc", "-", "-ldl"]
        subprocess.run(build, input=SHIM.encode(), check=True)
        compare(options, shim, corpora["train_images"])
        for workload, folder in corpora.items():
            consumer, order, lock = measured(options.repeat, "serial_shares", workload, folder)
            serial = consumer + order + lock
            print(
                f"{workload}, serial share of processor time: {serial:.2%} "
                f"(consumer {consumer:.2%}, order {order:.2%}, lock {lock:.2%}). "
                f"Derived by Amdahl's law for 24 cores: {1 / (serial + (1 - serial) / 24):.1f}x one"
            )
        shards = Path(scratch) / "shards"
        shards.mkdir()
        write_shards(shards)
        few, many = (measured(options.repeat, "many_shards", shards, limit) for limit in (1024, 4096))
        print(f"{scaled(1000):,} shards under ulimit -n 1024: {few / many:.0%} of their rate under 4096")


if __name__ == "__main__":
    main()
