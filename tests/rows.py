"""Strategies for random schemas and rows."""

import numpy as np
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

NUMBERS = ["int32", "int64", "float32", "float64"]
NARROW = ["bool", "int8", "uint8", "int16", "uint16", "uint32", "float16"]
SHAPES = [[-1], [3], [2, -1], [-1, 2, 2]]


def fields(numbers):
    scalar = st.builds(lambda kind: {"type": kind}, st.sampled_from([*numbers, "string", "bytes"]))
    return scalar | st.fixed_dictionaries({"type": st.sampled_from(numbers), "shape": st.sampled_from(SHAPES)})


def values(field, least, nan):
    kind = field["type"]
    if kind == "string":
        return st.text(st.characters(codec="utf-8"), max_size=12)
    if kind == "bytes":
        return st.binary(min_size=least, max_size=6) | st.integers(1, 9000).map(
            lambda size: b"\xff\0" * (size // 2 + 1)
        )
    if "shape" not in field:
        return arrays.from_dtype(np.dtype(kind), allow_nan=nan, allow_infinity=nan).map(lambda value: value.item())
    shapes = st.integers(least, 9).map(lambda free: tuple(free if axis == -1 else axis for axis in field["shape"]))
    return arrays.arrays(kind, shapes, elements={"allow_nan": False})


@st.composite
def datasets(draw, plain=False):
    """A schema and its rows. `plain` keeps to what MindSpore itself writes and reads without fault."""
    names = (
        st.sampled_from(["a", "B", "c_1", "data", "id", "Zz"]) if plain else st.text("aA1 _名'", min_size=1, max_size=3)
    )
    schema = draw(st.dictionaries(names, fields(NUMBERS if plain else NUMBERS + NARROW), min_size=1, max_size=3))
    row = st.fixed_dictionaries({name: values(field, int(plain), not plain) for name, field in schema.items()})
    return schema, draw(st.lists(row, min_size=int(plain), max_size=25))
