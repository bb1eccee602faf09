"""The modules `c_transforms` and `py_transforms`, which MindSpore has dropped, made of its present transforms."""

from __future__ import annotations

import importlib.machinery
import importlib.util
import sys
import types
from typing import Any, Callable

from mindspore.dataset import transforms, vision
from mindspore.dataset.transforms.py_transforms_util import Implementation


def _class_like(present: Any, make: Callable[..., Any]) -> type:
    """A class that gives what `make` does. One that a script derives from it is made as `present` is."""

    def new(kind: type, *args: Any, **kwargs: Any) -> Any:
        made: Any = make(*args, **kwargs) if kind is older else object.__new__(kind)
        return made

    older: type = type(present)(present.__name__, (present,), {"__new__": new})
    return older


def _on_pil(present: Any, **defaults: Any) -> type:
    """The transforms of `py_transforms` worked on whatever they were given, in Python."""

    def make(*args: Any, **kwargs: Any) -> Any:
        made = present(*args, **{**defaults, **kwargs})
        if made.implementation is None:
            made.implementation = Implementation.PY
        return made

    return _class_like(present, make)


def _decode(rgb: bool = True) -> Any:
    if rgb is not True:
        raise ValueError("Decode gives RGB only; for BGR, map `lambda image: image[..., ::-1]` after it")
    return vision.Decode()


def _public(module: types.ModuleType) -> dict[str, Any]:
    return {name: value for name, value in vars(module).items() if name[0].isupper()}


def _add(package: types.ModuleType, name: str, names: dict[str, Any]) -> None:
    path = f"{package.__name__}.{name}"
    if importlib.util.find_spec(path) is None:
        module = sys.modules[path] = importlib.util.module_from_spec(importlib.machinery.ModuleSpec(path, None))
        vars(module).update(names)
        setattr(package, name, module)


def install() -> None:
    of_arrays = _public(transforms)
    of_images = _public(vision)
    of_pil = {name: _on_pil(one) for name, one in of_images.items() if hasattr(one, "_execute_py")}
    of_pil["Decode"] = _on_pil(vision.Decode, to_pil=True)
    of_pil["Normalize"] = _on_pil(vision.Normalize, is_hwc=False)
    of_pil["NormalizePad"] = _on_pil(vision.NormalizePad, is_hwc=False)
    of_pil["Cutout"] = _on_pil(vision.CutOut, is_hwc=False)
    _add(transforms, "c_transforms", of_arrays)
    _add(transforms, "py_transforms", {**of_arrays, "OneHotOp": transforms.OneHot})
    _add(vision, "c_transforms", {**of_images, "Decode": _class_like(vision.Decode, _decode)})
    _add(vision, "py_transforms", {**of_images, **of_pil})
