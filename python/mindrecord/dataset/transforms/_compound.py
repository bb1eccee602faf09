"""Transforms that are made of others, and of functions."""

from __future__ import annotations

import copy
from collections.abc import Callable, Sequence
from typing import Any

from .._runtime.seeds import stream
from . import _arguments as check
from ._transform import Step, Transform, flatten, is_pil

__all__ = ["Compose", "RandomApply", "RandomChoice", "RandomOrder"]

Function = Callable[..., Any]


class Compound(Transform):
    """The base class of transforms that are made of others.

    It runs in native code if all of its members can and no input is a PIL image. Otherwise Python calls them.
    """

    def __init__(self, transforms: Sequence[Function]) -> None:
        self.transforms = check.sequence("transforms", transforms)
        if not self.transforms:
            raise ValueError("transforms must not be empty")
        for one in self.transforms:
            if isinstance(one, type) and issubclass(one, Transform):
                raise ValueError(f"transforms holds the class {one.__name__}; write {one.__name__}(...)")
            if not callable(one):
                raise TypeError(f"transforms must hold transforms and functions, not {one!r}")
        specs = [one._spec() if isinstance(one, Transform) else None for one in self.transforms]
        super().__init__(*self._steps_of([spec or [] for spec in specs]), native=None not in specs)

    def _steps_of(self, members: list[list[Step]]) -> list[Step]:
        raise NotImplementedError

    def _pick(self) -> Sequence[Function]:
        raise NotImplementedError

    def _with_members(self, transforms: Sequence[Function]) -> Compound:
        other = copy.copy(self)
        Compound.__init__(other, transforms)
        return other

    def _geometry(self) -> list[str]:
        return [moves for one in self.transforms if isinstance(one, Transform) for moves in one._geometry()]

    def _random_geometry(self) -> list[str]:
        """Whether and when a member runs is drawn, so all count."""
        return self._geometry()

    def __call__(self, *inputs: Any) -> Any:
        """Applies the transform now."""
        # Each member checks that several images lie on one another.
        if self._native and not any(map(is_pil, inputs)) and (len(inputs) < 2 or not self._geometry()):
            return super().__call__(*inputs)
        result = inputs[0] if len(inputs) == 1 else inputs
        for transform in self._pick():
            result = transform(*inputs)
            inputs = result if isinstance(result, tuple) else (result,)
        return result

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.transforms!r})"


class Compose(Compound):
    """Chains transforms and functions into one, which applies them in order.

    Args:
        transforms: A list of transforms and functions. If a function returns a tuple, the next gets its items as
            separate arguments.
    """

    def _steps_of(self, members: list[list[Step]]) -> list[Step]:
        return [step for member in members for step in member]

    def _pick(self) -> Sequence[Function]:
        return self.transforms

    def _random_geometry(self) -> list[str]:
        return [moves for one in self.transforms if isinstance(one, Transform) for moves in one._random_geometry()]

    def _parts(self) -> list[Function]:
        return flatten(self.transforms)


class RandomApply(Compound):
    """Applies a list of transforms with a given probability: either all of them, in order, or none.

    Args:
        transforms: A list of transforms and functions.
        prob: The probability, from 0 to 1.
    """

    def __init__(self, transforms: Sequence[Function], prob: float = 0.5) -> None:
        self.prob = check.number("prob", prob)
        super().__init__(transforms)

    def _steps_of(self, members: list[list[Step]]) -> list[Step]:
        return [{"op": "RandomApply", "transforms": [step for one in members for step in one], "prob": self.prob}]

    def _pick(self) -> Sequence[Function]:
        return self.transforms if stream().random() < self.prob else []


class RandomChoice(Compound):
    """Applies one transform, which is picked at random from a list.

    Args:
        transforms: A list of transforms and functions.
    """

    def _steps_of(self, members: list[list[Step]]) -> list[Step]:
        return [{"op": "RandomChoice", "transforms": members}]

    def _pick(self) -> Sequence[Function]:
        return [stream().choice(self.transforms)]


class RandomOrder(Compound):
    """Applies all transforms of a list, in random order.

    Args:
        transforms: A list of transforms and functions.
    """

    def _steps_of(self, members: list[list[Step]]) -> list[Step]:
        return [{"op": "RandomOrder", "transforms": members}]

    def _pick(self) -> Sequence[Function]:
        return stream().sample(self.transforms, len(self.transforms))
