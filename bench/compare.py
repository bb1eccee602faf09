"""Races every workload against MindSpore and the best peer, prints a table and draws a chart."""

import argparse
import math
import pickle
import sys
import zlib
from pathlib import Path
from typing import NamedTuple, Optional

from measure import DATA, race

# Workload: the goal over MindSpore, the fastest peer, and the goal over that.
GOALS = {
    "write_small": (20, "hf", 1.1),
    "write_tokens": (20, "hf", 1.5),
    "write_nlp": (100, "bagz", 1.5),
    "write_images": (4, "bagz", 1.5),
    "save_cifar": (50, None, None),
    "open": (200, "bagz", 2),
    "read_rows": (20, "bagz", 1.8),
    "read_batches": (25, "bagz", 2),
    "read_tokens": (22, "hf", 1.8),
    "scan": (80, "bagz", 1.1),
    "cifar_train": (12, None, None),
    "train_images": (2.5, "bagz", 1.5),
    "eval_images": (3.2, "bagz", 1.5),
}


class Duel(NamedTuple):
    ours: float
    theirs: float
    goal: float

    @property
    def ratio(self) -> float:
        return self.theirs / self.ours

    def __str__(self) -> str:
        ratio = f"{self.ratio:.2f}x" if self.ratio < 10 else f"{self.ratio:.0f}x"
        return ratio + ("" if self.ratio >= self.goal else " (missed)")


Results = dict[str, tuple[Optional[Duel], Optional[Duel]]]


def peer_name(workload: str) -> str:
    if workload in ("train_images", "eval_images"):
        return "simplejpeg + OpenCV"
    return {"hf": "HF datasets", "bagz": "Bagz", None: ""}[GOALS[workload][1]]


def run(workload: str, options: argparse.Namespace) -> tuple[Optional[Duel], Optional[Duel]]:
    """Against MindSpore we sync, and read its files. Against a peer we do not sync, and read our own."""
    (goal, peer, peer_goal), duels = GOALS[workload], [None, None]
    settings = ("--repeat", options.repeat, "--scale", options.scale)
    if options.mindspore_python:
        theirs, ours = (
            race(workload, system, options.dir / "mindspore", *settings, python=options.mindspore_python)["wall"]
            for system in ("mindspore", "mindrecord")
        )
        duels[0] = Duel(ours, theirs, goal)
    if peer:
        theirs, ours = (
            race(workload, system, options.dir / "peers", *settings, "--no-sync")["wall"]
            for system in (peer, "mindrecord")
        )
        duels[1] = Duel(ours, theirs, peer_goal)
    return duels[0], duels[1]


def with_photos(root: Path, photos: Path) -> Path:
    """A folder of its own for these photos, in which race.py finds them as its cached pool."""
    pool = pickle.dumps([path.read_bytes() for path in sorted(photos.glob("*.[jJ][pP]*[gG]"))])
    folder = root / f"photos-{zlib.crc32(pool):08x}"
    for side in ("mindspore", "peers"):
        (folder / side).mkdir(parents=True, exist_ok=True)
        (folder / side / "jpegs.pickle").write_bytes(pool)
    return folder


def table_row(workload: str, duels: tuple[Optional[Duel], Optional[Duel]]) -> str:
    cells = [f"{d.theirs * 1e3:,.0f} / {d.ours * 1e3:,.0f} | {d} | {d.goal:g}x" if d else " | | " for d in duels]
    return f"| {workload} | {cells[0]} | {peer_name(workload)} | {cells[1]} |"


def chart(results: Results) -> str:
    """Bars from 1x on a logarithmic scale. A tick marks the goal, and a missed goal is orange."""
    parts = []
    for side, (title, left, per_decade) in enumerate([("over MindSpore", 120, 105), ("over the best peer", 560, 250)]):
        parts.append(f'<text x="{left}" y="22" font-weight="bold">Times as fast, {title}</text>')
        for row, (workload, duels) in enumerate(results.items()):
            y, duel = 36 + 24 * row, duels[side]
            if side == 0:
                parts.append(f'<text x="8" y="{y + 13}">{workload}</text>')
            if duel:
                end, goal = (left + per_decade * math.log10(ratio) for ratio in (duel.ratio, duel.goal))
                colour = "#2b7bba" if duel.ratio >= duel.goal else "#e07b00"
                parts += [
                    f'<path d="M{left} {y}H{end:.0f}v17H{left}z" fill="{colour}"/>',
                    f'<path d="M{goal:.0f} {y - 2}v21" stroke="#000" stroke-width="2"/>',
                    f'<text x="{max(end, goal) + 6:.0f}" y="{y + 13}">{duel}</text>',
                ]
    height = 70 + 24 * len(results)
    parts.append(
        f'<text x="120" y="{height - 12}">Bars start at 1x, on a logarithmic scale. Ticks mark the goals.</text>'
    )
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="900" height="{height}" style="font:13px sans-serif">\n'
        '<rect width="100%" height="100%" fill="#fff"/>\n' + "\n".join(parts) + "\n</svg>\n"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", default=list(GOALS))
    parser.add_argument("--mindspore-python", help="an interpreter with MindSpore and mindrecord")
    parser.add_argument("--dir", type=Path, default=DATA)
    parser.add_argument("--repeat", type=int, default=7)
    parser.add_argument("--scale", type=float, default=1.0)
    parser.add_argument("--photos", type=Path, help="a folder of JPEG files, in place of the standard crops")
    options = parser.parse_args()
    if options.photos:
        options.dir = with_photos(options.dir, options.photos)

    print("| Workload | MindSpore / ours, ms | Ratio | Goal | Best peer | Peer / ours, ms | Ratio | Goal |")
    print("|---|--:|--:|--:|---|--:|--:|--:|")
    results: Results = {}
    for workload in options.workloads:
        results[workload] = run(workload, options)
        print(table_row(workload, results[workload]), flush=True)
    (options.dir / "speed.svg").write_text(chart(results))
    print(f"The chart is {options.dir / 'speed.svg'}", file=sys.stderr)


if __name__ == "__main__":
    main()
