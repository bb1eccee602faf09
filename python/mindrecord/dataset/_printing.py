"""A pipeline as text: a line for each step, after its inputs, with its size."""

from __future__ import annotations

from ._spec import Node


def _size(node: Node) -> str:
    """Printing runs none of the user's code, and shows a faulty pipeline too."""
    try:
        size = node.count() if node.inspect().is_sized() else node.remembered_count()
    except (RuntimeError, ValueError):
        size = None
    if size is None:
        return "size unknown"
    unit = "rows" if node.batch_size() == 1 else "batches"
    return f"{size:,} {unit}{', repeated' if node.repeat_count() == -1 else ''}"


def _lines(node: Node) -> list[str]:
    lines = []
    for one in node.inputs:
        first, *rest = _lines(one)
        lines += [first, *rest] if len(node.inputs) == 1 else [f"+ {first}", *(f"| {line}" for line in rest)]
    return [*lines, f"{node.describe().removesuffix('()')}: {_size(node)}"]


def tree_text(node: Node) -> str:
    return "\n".join(_lines(node))
