"""Times a piece of work, and notes its memory."""

import gc
import os
import resource
import shutil
import time
from pathlib import Path
from typing import Any, Callable

import numpy as np

# Work that has taken this long in all is not run again. Noise matters little to it, and slow rivals would take hours.
ENOUGH_SECONDS = 12


def fresh(folder):
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)


def warm(folder):
    for path in folder.rglob("*"):
        if path.is_file():
            with open(path, "rb", buffering=0) as f:
                while f.read(1 << 20):
                    pass


def memory_mb(field):
    return int(Path("/proc/self/status").read_text().split(field + ":")[1].split()[0]) / 1024


def cpu_seconds():
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(u.ru_utime + u.ru_stime for u in usages)


def measure(run):
    """CPU counts threads and finished child processes; RSS is this process's alone."""
    gc.collect()
    gc.freeze()  # or collections would walk the input rows
    os.sync()
    np.ones(640 << 20, np.uint8)  # a VM may back free pages lazily; first touch then costs 10x
    Path("/proc/self/clear_refs").write_text("5")  # resets VmHWM
    rss, cpu, start = memory_mb("VmRSS"), cpu_seconds(), time.perf_counter()
    result = run() or {}
    wall, cpu, peak = time.perf_counter() - start, cpu_seconds() - cpu, memory_mb("VmHWM")
    return {
        "wall": round(wall, 5),
        "cpu": round(cpu, 4),
        "peak_rss_mb": round(peak),
        "rss_growth_mb": round(peak - rss),
        **result,
    }


def median_run(prepare: Callable[[], Callable[[], Any]], scratch: Path, repeat: int) -> dict[str, Any]:
    """Measures what `prepare` returns several times, with an empty folder `scratch` for each.

    The times are those of the median run, and the memory is that of the first. The results are the last run's.
    """
    runs = []
    while len(runs) < repeat and sum(run["wall"] for run in runs) < ENOUGH_SECONDS:
        fresh(scratch)
        runs.append(measure(prepare()))
    median = sorted(runs, key=lambda run: run["wall"])[(len(runs) - 1) // 2]
    return {
        **runs[-1],
        "wall": median["wall"],
        "cpu": median["cpu"],
        "peak_rss_mb": runs[0]["peak_rss_mb"],
        "rss_growth_mb": runs[0]["rss_growth_mb"],
        "walls": [run["wall"] for run in runs],
    }
