#!/usr/bin/env python3
"""Time one whole job on one system and print one JSON line. race.py times the format's basic operations.

    jobs.py JOB SYSTEM --dir DIR [--scale F] [--repeat N]        jobs.py --list

The clock, and what is off it, are as in race.py. Inputs are seeded and cached in DIR. Peers take their
records from memory or a memory map, which favours them. Exits with 1 if the result is wrong.
"""

import argparse
import importlib
import json
import os
import sys
from pathlib import Path

from clock import fresh, median_run

os.environ.update(
    HF_HUB_OFFLINE="1",
    HF_DATASETS_OFFLINE="1",
    HF_DATASETS_DISABLE_PROGRESS_BARS="1",
    HF_HUB_DISABLE_TELEMETRY="1",
    CUDA_VISIBLE_DEVICES="",
)


def main():
    jobs = {
        name: job
        for module in ("jobs_images", "jobs_text", "jobs_check", "jobs_tables", "jobs_edits")
        for name, job in importlib.import_module(module).JOBS.items()
    }
    if "--list" in sys.argv:
        return print("\n".join(f"{name}: {' '.join(job.systems)}" for name, job in jobs.items()))
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("job", choices=jobs)
    parser.add_argument("system")
    parser.add_argument("--dir", required=True, type=lambda p: Path(p).resolve())
    parser.add_argument("--scale", type=float, default=1.0)
    parser.add_argument("--repeat", type=int, default=3)
    args = parser.parse_args()
    if args.system not in jobs[args.job].systems:
        parser.error(f"no system {args.system!r} runs {args.job}")
    args.dir.mkdir(parents=True, exist_ok=True)
    job = jobs[args.job](args.job, args.dir, args.scale)
    result = median_run(lambda: job.prepare(args.system), args.dir / "out", args.repeat)
    ok = bool(job.check(args.system, result))
    fresh(args.dir / "out")
    print(
        json.dumps(
            {
                "job": args.job,
                "system": args.system,
                "unit": job.unit,
                "per_s": round(job.amount(result) / result["wall"], 1),
                **result,
                "ok": ok,
            }
        ),
        flush=True,
    )
    return 0 if ok else 1


if __name__ == "__main__":
    sys.exit(main())
