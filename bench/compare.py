"""Races every workload and job against MindSpore and whichever peers are installed, and prints a table.

All that was measured also goes into results.jsonl in the folder of the data, from which chart.py draws.
"""

import argparse
import json
import pickle
import sys
import zlib
from pathlib import Path
from typing import Any

from runs import DATA, race

# `run` is stock MindSpore's script under `mindrecord run`, and `raw_fsync` the disk's own rate.
RACES = {
    "write_small": ["mindspore", "run", "hf", "raw_fsync"],
    "write_tokens": ["mindspore", "hf", "raw_fsync"],
    "write_nlp": ["mindspore", "bagz"],
    "write_images": ["mindspore", "bagz", "raw_fsync"],
    "save_cifar": ["mindspore"],
    "open": ["mindspore", "run", "bagz"],
    "read_rows": ["mindspore", "run", "bagz"],
    "read_batches": ["mindspore", "run", "bagz"],
    "read_tokens": ["mindspore", "run", "hf"],
    "scan": ["mindspore", "bagz"],
    "cifar_train": ["mindspore", "run"],
    "train_images": ["mindspore", "run", "bagz"],
    "eval_images": ["mindspore", "run", "bagz"],
    "python_source": ["mindspore", "run"],
    "sink_tokens": ["run"],
}
JOBS = {
    "jpeg": ["mindspore", "opencv", "dali", "torchvision"],
    "jpeg_later": ["opencv", "dali"],
    "progressive": ["mindspore", "opencv", "dali"],
    "large": ["mindspore", "opencv", "dali"],
    "large_later": ["opencv", "dali"],
    "png": ["mindspore", "opencv", "dali"],
    "augment": ["mindspore", "torchvision"],
    "detect": ["mindspore", "torchvision"],
    "pretrain": ["mindspore", "litdata", "megatron"],
    "finetune": ["trl"],
    "tokenize": ["hf", "raw"],
    "chats": ["trl"],
    "check": ["cleanvision", "imagededup"],
    "convert_csv": ["polars", "duckdb"],
    "convert_jsonl": ["polars", "duckdb"],
    "convert_parquet": ["polars", "duckdb"],
    "resize": ["pillow"],
    "search_class": ["duckdb", "lance"],
    "search_name": ["lance", "duckdb"],
    "relabel": ["convert", "lance"],
    "add_score": ["convert", "lance"],
    "delete": ["cp", "lance"],
    "split": ["cp"],
    "merge": ["cp"],
    "append_row": ["cp"],
}
# What some jobs measure beside the time.
DETAILS = ("written_mb", "misses", "false_alarms")

Result = dict[str, Any]


class Contest:
    """The results of one workload. Each is measured once, and none syncs unless its rival does."""

    def __init__(self, workload: str, options: argparse.Namespace) -> None:
        self.workload, self.options, self.known = workload, options, {}

    def result(
        self, system: str, *, beside_mindspore: bool = False, hooked: bool = False, syncs: bool = False
    ) -> Result:
        key, options = (system, beside_mindspore, hooked, syncs), self.options
        python = [options.mindspore_python if beside_mindspore else sys.executable]
        if python == [None]:
            raise ImportError("no interpreter with MindSpore was named")
        is_race = self.workload in RACES
        folder = options.dir / ("jobs" if not is_race else "mindspore" if beside_mindspore else "peers")
        flags = ["--repeat", options.repeat, "--scale", options.scale] + ["--no-sync"] * (is_race and not syncs)
        how = {"python": python + ["-m", "mindrecord", "run"] * hooked, "script": "race.py" if is_race else "jobs.py"}
        if key not in self.known:
            self.known[key] = race(self.workload, system, folder, *flags, **how)
        return self.known[key]

    def against(self, rival: str) -> tuple[Result, Result]:
        """The rival's result and ours. In a race against MindSpore we read the files that it wrote."""
        if rival == "run":
            stock = self.result("mindspore", beside_mindspore=True)
            return stock, self.result("mindspore", beside_mindspore=True, hooked=True)
        theirs = self.result(rival, beside_mindspore=rival == "mindspore")
        shares_files = rival == "mindspore" and self.workload in RACES
        return theirs, self.result("mindrecord", beside_mindspore=shares_files, syncs=rival == "raw_fsync")


def table_row(workload: str, rival: str, theirs: Result, ours: Result) -> str:
    times = (f"{result['wall'] * 1e3:,.1f}" for result in (theirs, ours))
    details = (", ".join(f"{name} {result[name]}" for name in DETAILS if name in result) for result in (theirs, ours))
    return f"| {' | '.join([workload, rival, *times, format(theirs['wall'] / ours['wall'], '.2f'), *details])} |"


def with_photos(root: Path, photos: Path) -> Path:
    """A folder of its own for these photos, in which the scripts find them as their cached pool."""
    pool = pickle.dumps([path.read_bytes() for path in sorted(photos.glob("*.[jJ][pP]*[gG]"))])
    folder = root / f"photos-{zlib.crc32(pool):08x}"
    for side in ("mindspore", "peers", "jobs"):
        (folder / side).mkdir(parents=True, exist_ok=True)
        (folder / side / "jpegs.pickle").write_bytes(pool)
    return folder


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", default=[*RACES, *JOBS])
    parser.add_argument("--rivals", nargs="+", help="only these")
    parser.add_argument("--mindspore-python", help="an interpreter with MindSpore and mindrecord")
    parser.add_argument("--dir", type=Path, default=DATA)
    parser.add_argument("--repeat", type=int, default=3)
    parser.add_argument("--scale", type=float, default=1.0)
    parser.add_argument("--photos", type=Path, help="a folder of JPEG files, in place of the standard crops")
    options = parser.parse_args()
    if options.photos:
        options.dir = with_photos(options.dir, options.photos)

    options.dir.mkdir(parents=True, exist_ok=True)
    results = options.dir / "results.jsonl"
    results.write_text("")

    print("| Workload | Rival | Its time, ms | Ours, ms | Times as fast | Its details | Ours |")
    print("|---|---|--:|--:|--:|---|---|")
    for workload in options.workloads:
        contest, rivals = Contest(workload, options), {**RACES, **JOBS}[workload]
        for rival in (rival for rival in rivals if rival in (options.rivals or rivals)):
            try:
                theirs, ours = contest.against(rival)
            except ImportError as error:
                print(f"{workload} is not raced against {rival}: {str(error).splitlines()[-1]}", file=sys.stderr)
                continue
            print(table_row(workload, rival, theirs, ours), flush=True)
            with results.open("a") as file:
                print(json.dumps({"workload": workload, "rival": rival, "theirs": theirs, "ours": ours}), file=file)


if __name__ == "__main__":
    main()
