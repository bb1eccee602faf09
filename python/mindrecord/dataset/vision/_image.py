"""What the transforms of images share."""

from __future__ import annotations

import random
from typing import Any

import numpy as np

from ..._base.checks import integer
from ..transforms import _arguments as check
from ..transforms._transform import Seed, Step, Transform, is_pil
from .utils import Inter


def sides_of(size: object) -> list[int]:
    sides = check.sequence("size", size, 2) if check.is_sequence(size) else [size, size]
    return [check.length("size", side) for side in sides]


def pair_of(value: Any) -> list[Any]:
    """One or two values as two."""
    listed = list(value) if check.is_sequence(value) else [value]
    return listed * 2 if len(listed) == 1 else listed


def fill_of(fill_value: object) -> list[int]:
    fill = check.sequence("fill_value", fill_value, 3) if check.is_sequence(fill_value) else [fill_value] * 3
    return [integer("fill_value", value, 0, 255) for value in fill]


def method_of(name: str, value: object) -> str:
    return ["nearest", "antialias", "linear", "cubic", "area", "pilcubic"][check.member(name, value, Inter)]


class OfImage(Transform):
    """Takes an array or a PIL image, and gives an array."""

    def _apply(self, value: Any, seed: Seed) -> Any:
        if not isinstance(value, np.ndarray) and not is_pil(value):
            raise TypeError(f"{type(self).__name__} needs an array or a PIL image, but got {type(value).__name__}")
        return super()._apply(value, seed)


class KeepsPil(OfImage):
    """Gives a PIL image for a PIL image."""

    def __init__(self, step: Step) -> None:
        # The engine lacks this filter, but still checks the other settings.
        lacking = {name: "linear" for name, value in step.items() if value == "antialias"}
        super().__init__({**step, **lacking}, native=not lacking)
        self._settings = {name: value for name, value in step.items() if name != "op"}

    def _apply(self, value: Any, seed: Seed) -> Any:
        if is_pil(value):
            from ._pil import STEPS

            assert isinstance(seed, int), "MindSpore draws for a PIL image in Python"
            return STEPS[self._steps[0]["op"]](value, random.Random(seed), **self._settings)
        if not self._native:
            raise TypeError("Inter.ANTIALIAS needs a PIL image; put ToPIL() first, or use Inter.PILCUBIC")
        return super()._apply(value, seed)
