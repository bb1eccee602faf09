"""Draws the headline results of compare.py as an SVG file."""

from __future__ import annotations

import argparse
import json
from pathlib import Path
from typing import NamedTuple

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from runs import DATA

HEADLINES = {
    "jpeg": "Decode and augment photos",
    "cifar_train": "Augment CIFAR-10",
    "read_batches": "Read shuffled batches",
    "write_tokens": "Write token arrays, unsynced",
    "pretrain": "Mix and pack tokens",
    "chats": "Turn chats into masked labels",
    "check": "Find duplicate photos",
    "relabel": "Correct 1% of the labels",
}
# The other tools, by their names in compare.py.
PEERS = {
    "bagz": "Bagz",
    "cleanvision": "cleanvision",
    "dali": "DALI",
    "hf": "Hugging Face datasets",
    "imagededup": "imagededup",
    "lance": "Lance",
    "litdata": "LitData",
    "megatron": "Megatron Core",
    "opencv": "simplejpeg with OpenCV",
    "torchvision": "torchvision",
    "trl": "TRL",
}
BLUE, ORANGE, GREY = "#2563c9", "#d97706", "#555555"


class Bar(NamedTuple):
    ratio: float
    rival: str


def read_ratios(path: Path) -> dict[str, dict[str, float]]:
    """How many times as fast we are, by workload and rival."""
    ratios = {}
    for result in map(json.loads, path.read_text().splitlines()):
        ratios.setdefault(result["workload"], {})[result["rival"]] = result["theirs"]["wall"] / result["ours"]["wall"]
    return ratios


def fastest_peer(ratios: dict[str, float]) -> Bar | None:
    return min((Bar(ratio, PEERS[rival]) for rival, ratio in ratios.items() if rival in PEERS), default=None)


def draw_panel(axes: Axes, title: str, bars: list[Bar | None], room: float) -> None:
    """`room` is the panel's width over its longest bar, which leaves space for the labels."""
    axes.set_title(title, loc="left", fontweight="bold", fontsize=11)
    axes.axvline(1, color=GREY, linewidth=0.8, linestyle=":")
    for row, bar in enumerate(bars):
        if bar:
            label = f"{bar.ratio:.{0 if bar.ratio >= 10 else 1}f}×  {bar.rival}".strip()
            axes.barh(row, bar.ratio, 0.62, color=BLUE if bar.ratio >= 1 else ORANGE)
            axes.annotate(label, (max(bar.ratio, 1), row), (5, 0), textcoords="offset points", va="center")
    axes.set_xlim(0, room * max([1, *(bar.ratio for bar in bars if bar)]))
    axes.set_xticks([])
    axes.tick_params(left=False)
    axes.spines[["top", "right", "bottom"]].set_visible(False)


def draw(ratios: dict[str, dict[str, float]]) -> Figure:
    shown = {workload: ratios[workload] for workload in HEADLINES if workload in ratios}
    figure = Figure(figsize=(9, 0.9 + 0.36 * len(shown)), layout="constrained")
    left, right = figure.subplots(1, 2, sharey=True)
    stock = [Bar(found["mindspore"], "") if "mindspore" in found else None for found in shown.values()]
    draw_panel(left, "Times as fast as MindSpore", stock, room=1.2)
    draw_panel(right, "Times as fast as the best other tool", list(map(fastest_peer, shown.values())), room=1.3)
    left.set_yticks(range(len(shown)), [HEADLINES[workload] for workload in shown])
    left.invert_yaxis()
    figure.supxlabel("The dotted line is equal speed. A missing bar was not measured.", color=GREY, size=9)
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("chart", type=Path)
    parser.add_argument("--dir", type=Path, default=DATA, help="where compare.py left its results")
    options = parser.parse_args()
    # Text stays text, and the same results give the same file.
    matplotlib.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "mindrecord"})
    draw(read_ratios(options.dir / "results.jsonl")).savefig(options.chart, metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    main()
