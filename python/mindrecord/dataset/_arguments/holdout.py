"""Keeps `take` and `skip` from making a training and a held-out set that overlap.

Either is fine by itself on shuffled rows, to shorten an epoch. Two that ask for different positions of the same rows
are meant to share none, which holds only while both are read in one and the same order.
"""

from __future__ import annotations

import gc
import math
import weakref
from collections.abc import Hashable, Iterator
from typing import NamedTuple

from .._spec import Call, Node, Step

# Steps after which positions still count the same rows.
_KEEPS_POSITIONS = ("map", "project", "rename", "filter", "shard", "bucket_batch_by_length")


class _Window(NamedTuple):
    """The positions in a node's rows that the items of a later node come from."""

    rows: Node
    start: int = 0
    stop: float = math.inf
    rows_per_item: int = 1
    shuffles: tuple[str, ...] = ()

    def is_apart_from(self, other: _Window) -> bool:
        key = self.rows.data_key()
        is_of_same_rows = self.rows is other.rows or (key is not None and key == other.rows.data_key())
        return is_of_same_rows and (self.stop <= other.start or other.stop <= self.start)


def _window(node: Node) -> _Window:
    name = node.call.name
    if isinstance(node, Cut):
        return node.window
    if name in _KEEPS_POSITIONS or (name == "repeat" and node.repeat_count() == 1):
        return _window(node.inputs[0])
    if name == "batch":
        before = _window(node.inputs[0])
        return before._replace(rows_per_item=before.rows_per_item * max(node.batch_size(), 1))
    if name == "shuffle" and (before := _window(node.inputs[0])).start == 0 and before.stop == math.inf:
        return before._replace(shuffles=(*before.shuffles, node.describe()))
    return _Window(node)


class Cut(Node):
    """A `take` or a `skip`."""

    def __init__(self, rows: Node, kind: str, count: int) -> None:
        super().__init__([rows], [Step(kind, {"count": count})], Call(kind, (count,)))
        before = _window(rows)
        end = min(before.start + count * before.rows_per_item, before.stop)
        self.window = before._replace(stop=end) if kind == "take" else before._replace(start=int(end))
        _cuts.add(self)


_cuts: weakref.WeakSet[Cut] = weakref.WeakSet()
# For the rows of each node, the orders in which each window has been read. `None` is the stored one.
_uses: weakref.WeakKeyDictionary[Node, dict[tuple[int, float], set[Hashable]]] = weakref.WeakKeyDictionary()
# The same by `data_key`, for files: those outlast their nodes, as when a function opens, trains and returns.
_uses_of_files: dict[Hashable, dict[tuple[int, float], set[Hashable]]] = {}
_VARYING = "varying"


def _cuts_in(node: Node, is_repeated: bool) -> Iterator[tuple[Cut, bool]]:
    if isinstance(node, Cut):
        yield node, is_repeated
    is_repeated = is_repeated or node.call.name == "mix" or (node.call.name == "repeat" and node.repeat_count() != 1)
    for one in node.spec_inputs():
        yield from _cuts_in(one, is_repeated)


def _would_overlap(cut: Cut, order: Hashable, own: set[tuple[Node, int, float]]) -> bool:
    def is_other(window: _Window) -> bool:
        return window[:3] not in own and window.start < window.stop and cut.window.is_apart_from(window)

    for rows, windows in list(_uses.items()):
        for (start, stop), orders in list(windows.items()):
            if (orders != {order} or order == _VARYING) and is_other(_Window(rows, start, stop)):
                return True
    # A dataset that no longer exists counts only if it took the rows right beside these, so that a peek does not.
    for (start, stop), orders in list(_uses_of_files.get(cut.window.rows.data_key(), {}).items()):
        is_adjacent = start < stop and (stop == cut.window.start or start == cut.window.stop)
        if is_adjacent and (orders != {order} or order == _VARYING) and (cut.window.rows, start, stop) not in own:
            return True
    return order == _VARYING and any(is_other(other.window) for other in list(_cuts))


def check_holdout(node: Node, seed: int | None, is_first_epoch: bool) -> None:
    """Raises if reading the next epoch would make a `take` and a `skip` of the same rows overlap."""
    cuts = list(_cuts_in(node, False))
    own = {cut.window[:3] for cut, _ in cuts}
    for cut, is_repeated in cuts:
        window = cut.window
        order: Hashable = None
        if cut.inputs[0].inspect().is_shuffled():
            is_fixed = seed is not None and is_first_epoch and not is_repeated
            order = (seed, window.rows.describe(), window.shuffles) if is_fixed else _VARYING
        if _would_overlap(cut, order, own):
            # Datasets that only the garbage collector has yet to find do not count.
            gc.collect()
        if _would_overlap(cut, order, own):
            raise ValueError(
                f"{cut.describe()} and another take or skip ask for different parts of the same rows, but those are "
                "shuffled anew for each epoch and iterator, so the parts would overlap. Use split, as in "
                "train, held_out = dataset.split([0.8, 0.2]); or open the rows with shuffle=False, and shuffle "
                "afterwards"
            )
        _uses.setdefault(window.rows, {}).setdefault((window.start, window.stop), set()).add(order)
        if window.rows.reads_files():
            uses = _uses_of_files.setdefault(window.rows.data_key(), {})
            uses.setdefault((window.start, window.stop), set()).add(order)
