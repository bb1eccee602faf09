"""The operations of a `map`: which of them run in the engine, and what they draw."""

from __future__ import annotations

import collections
import dataclasses
import hashlib
from collections.abc import Sequence
from typing import Any, NamedTuple

from .. import config
from .._runtime import seeds
from .._runtime.context import Context, Row
from .._spec import Call, Node, Step, Workers
from ..transforms._transform import Transform
from ..vision import Decode, RandomCropDecodeResize
from .functions import Function, InTurn, RowFunction, as_row

# Columns that hold positions in a picture.
_COORDINATES = ("bbox", "bboxes", "box", "boxes", "keypoints", "landmarks")


def _geometry(operation: Function) -> list[str]:
    return operation._random_geometry() if isinstance(operation, Transform) else []


def _check_is_picture(columns: list[str] | None, first: Function | None) -> None:
    if columns and len(columns) == 1 and columns[0] in _COORDINATES and isinstance(first, Transform):
        for moves in first._geometry():
            raise ValueError(
                f"{moves} would move the numbers in column {columns[0]!r} as if they were a picture. Move boxes and "
                "points together with their image, in a function of your own"
            )


def _seen_before(node: Node, columns: list[str]) -> collections.Counter[str]:
    """How often each random transform has run on these columns, in the earlier maps that draw alike."""
    if isinstance(node, Map) and node.draws == "same" and set(columns) & set(node.outputs or node.given_columns()):
        return node.seen.copy()
    return _seen_before(node.inputs[0], columns) if len(node.inputs) == 1 else collections.Counter()


def _salts(operations: Sequence[Function], seen: collections.Counter[str]) -> list[int | None]:
    """A salt for each random transform, which the same transform on another column gets too. It updates `seen`.

    A transform's seed is the row's seed combined with its salt, so equal salts make equal random choices.
    """
    salts: list[int | None] = []
    for operation in operations:
        if not isinstance(operation, Transform) or not (operation._chain.is_random or not operation._native):
            salts.append(None)
            continue
        name = " ".join(one.partition("(")[0] for one in _geometry(operation)) or type(operation).__name__
        seen[name] += 1
        salts.append(int.from_bytes(hashlib.sha256(f"{name} {seen[name]}".encode()).digest()[:8], "little"))
    return salts


@dataclasses.dataclass
class _Salted:
    """Calls operations in turn, of which the random transforms draw just as they would in the engine."""

    operations: Sequence[tuple[Function, int | None]]

    def __call__(self, *values: Any) -> Row:
        for operation, salt in self.operations:
            with seeds.salted(salt):
                values = as_row(operation(*values))
        return values


class Map(Node):
    """A `map`. Its leading built-in transforms of one column run in the engine.

    Everything from the first Python function on runs in Python, since that may return a PIL image or several values.
    """

    def __init__(
        self,
        rows: Node,
        operations: list[Function],
        inputs: list[str] | None,
        outputs: list[str] | None,
        workers: int | None,
        in_processes: bool,
        draws: str | None,
    ) -> None:
        self.columns = inputs
        self.outputs = outputs
        self.draws = draws
        self.geometry = [one for operation in operations for one in _geometry(operation)]
        _check_is_picture(inputs, next(iter(operations), None))
        salts: list[int | None] = [None] * len(operations)
        if draws == "same":
            self.seen = _seen_before(rows, inputs or rows.inspect().columns()[:1])
            salts = _salts(operations, self.seen)
        rest = collections.deque(zip(operations, salts))
        steps = self._native_steps(rest, workers) if inputs is None or len(inputs) == 1 else []
        columns = {"input_columns": inputs, "output_columns": outputs}
        if rest:
            steps.append(self._last_step(list(rest), columns, workers, in_processes))
        elif outputs is not None and outputs != inputs:
            steps.append(Step("rename", columns))
        how = {"num_parallel_workers": workers, "python_multiprocessing": in_processes or None, "draws": draws}
        super().__init__([rows], steps, Call("map", (operations,), {**columns, **how}))

    def steps(self, context: Context) -> Sequence[Step]:
        mode = config.get_error_samples_mode()
        if mode is config.ErrorSamplesMode.RETURN:
            return self._steps
        return [*self._steps, Step("skip_failed", {"replaces": mode is config.ErrorSamplesMode.REPLACE})]

    def given_columns(self) -> list[str]:
        return self.columns or self.inputs[0].inspect().columns()[:1]

    def _native_steps(self, rest: collections.deque[tuple[Function, int | None]], workers: int | None) -> list[Step]:
        """Moves the leading built-in transforms from `rest` into steps, fusing all that can share one."""
        steps: list[Step] = []
        while rest and isinstance(first := rest[0][0], Transform) and (transforms := first._spec()) is not None:
            _, salt = rest.popleft()
            if first._decoder or not steps or (salt is not None and steps[-1].arguments["salt"] is not None):
                decoder = first._decoder and RowFunction("map", [first._decoder], InTurn([first._decoder]))
                arguments = {"column": self.columns and self.columns[0], "transforms": [], "decoder": decoder}
                steps.append(Step("transform", {**arguments, "salt": None}, Workers(workers)))
            steps[-1].arguments["transforms"] += transforms
            if salt is not None:
                steps[-1].arguments["salt"] = salt
        return steps

    def _last_step(
        self, rest: list[tuple[Function, int | None]], columns: dict[str, Any], workers: int | None, in_processes: bool
    ) -> Step:
        operations = [operation for operation, _ in rest]
        only = operations[0] if len(operations) == 1 else None
        if isinstance(only, Transform) and only._native and only._chain.outputs and self.draws != "same":
            return Step("transform_columns", {"transform": only._steps[0], **columns}, Workers(workers))
        run = _Salted(rest) if self.draws == "same" else InTurn(operations)
        arguments = {
            "function": RowFunction("map", operations, run, in_processes),
            "decodes": any(isinstance(one, (Decode, RandomCropDecodeResize)) for one in operations),
            "shares_draws": self.draws == "same",
        }
        return Step("map", {**arguments, **columns}, Workers(workers, run_user_code=True))


class _Moved(NamedTuple):
    """Columns whose pixels a random transform has moved."""

    transform: str
    by: Map
    columns: frozenset[str]


def _renamed(moved: _Moved, old: Sequence[str], new: Sequence[str]) -> _Moved:
    if len(old) == len(new):
        names = dict(zip(old, new))
        return moved._replace(columns=frozenset(names.get(column, column) for column in moved.columns))
    made = new if moved.columns & set(old) else ()
    return moved._replace(columns=moved.columns.difference(old).union(made))


def _check_pair(first: _Moved, second: _Moved, is_seeded: bool) -> None:
    said = {first.by.draws, second.by.draws}
    if first.transform != second.transform or first.columns & second.columns or not first.columns:
        return
    if said == {"same", None} or (said == {None} and is_seeded):
        raise ValueError(
            f"{first.transform} is applied to {sorted(first.columns)} and to {sorted(second.columns)} in two maps. "
            'If they must move together, as an image and its mask do, give both maps draws="same". '
            'If they are separate views, give one draws="independent"'
        )


def _moved(node: Node, is_seeded: bool) -> list[_Moved]:
    """The random geometric transforms that have been applied to the columns that leave a node."""
    of_inputs = [_moved(one, is_seeded) for one in node.inputs]
    moved: list[_Moved] = []
    for branch in of_inputs:
        for first, second in ((a, b) for a in moved for b in branch if node.call.name == "zip"):
            _check_pair(first, second, is_seeded)
        moved += branch
    if node.call.name == "rename":
        old, new = (node.argument("rename", side) for side in ("input_columns", "output_columns"))
        return [_renamed(one, old, new) for one in moved]
    if kept := node.argument("project", "columns"):
        return [one._replace(columns=one.columns & set(kept)) for one in moved]
    if not isinstance(node, Map) or not (moved or node.geometry):
        return moved
    inputs = node.given_columns()
    own = [_Moved(transform, node, frozenset(inputs)) for transform in node.geometry]
    for first, second in ((a, b) for a in moved for b in own):
        _check_pair(first, second, is_seeded)
    return [_renamed(one, inputs, node.outputs or inputs) for one in moved + own]


def _count_moving(node: Node) -> int:
    return bool(isinstance(node, Map) and node.geometry) + sum(map(_count_moving, node.inputs))


def check_draws(node: Node, is_seeded: bool) -> None:
    """Stops where one geometric transform is applied to two columns, and it is unclear whether they belong together.

    Under a seed MindSpore draws the same for both, on which scripts rely. Without one it does not.
    """
    if _count_moving(node) > 1:
        _moved(node, is_seeded)
