import itertools
import pickle
import subprocess
import sys

import numpy as np
import pytest
from mindrecord.dataset import transforms, vision
from mindrecord.dataset.transforms import Compose, OneHot, PadEnd, Slice, TypeCast
from mindrecord.dataset.transforms._transform import flatten

TABLE = np.arange(6).reshape(2, 3)
TYPES = [np.dtype(code).name for code in "?bBhHiIqQefd"]


def assert_same(found, expected):
    np.testing.assert_array_equal(found, expected, strict=True)


def test_type_cast_between_all_types():
    for source, target in itertools.product(TYPES, TYPES):
        values = np.array([0, 1, 2.75, 100]).astype(source)
        assert_same(TypeCast(target)(values), values.astype(target))
        assert_same(TypeCast(target)(values[:0]), values[:0].astype(target))


def test_type_cast_truncates_and_wraps():
    assert_same(TypeCast(np.uint8)(np.array([-1.5, 300.7])), np.uint8([255, 44]))
    assert_same(TypeCast("Int32")(2**32 + 5), np.array(5, np.int32))
    assert_same(TypeCast(str)(np.array(["a"])), np.array(["a"]))


def test_one_hot():
    assert_same(OneHot(3)(np.int32(1)), np.int32([0, 1, 0]))
    assert_same(OneHot(3)(np.uint8([1])), np.uint8([0, 1, 0]))
    assert_same(OneHot(3)(np.array([[2], [0]])), np.array([[0, 0, 1], [1, 0, 0]]))
    assert_same(OneHot(2, 0.5)(np.array([0, 1])), np.array([[0.75, 0.25], [0.25, 0.75]]))


def test_pad_end_pads_and_cuts():
    assert PadEnd([3, 2], 9)(TABLE).tolist() == [[0, 1], [3, 4], [9, 9]]
    assert PadEnd([None, 4])(TABLE).tolist() == [[0, 1, 2, 0], [3, 4, 5, 0]]
    assert PadEnd([2, 1], 7)(TABLE[:, :0]).tolist() == [[7], [7]]
    assert PadEnd([2], -np.inf)(np.float32([1])).tolist() == [1, -np.inf]
    assert PadEnd([2], 2**40 + 1)(np.int64([])).tolist() == [2**40 + 1] * 2
    assert PadEnd([3], "<填>")(np.array(["a", "b"])).tolist() == ["a", "b", "<填>"]
    assert PadEnd([2], b"pad")(np.array([b"a"])).tolist() == [b"a", b"pad"]


def test_pad_end_with_wider_strings_in_several_axes():
    assert PadEnd([2, 2], "xy")(np.array([["a", "b", "c", "d"]])).tolist() == [["a", "b"], ["xy", "xy"]]


def test_slices_are_pythons():
    ends = [None, -9, -2, 0, 1, 4, 9]
    for start, stop, step in itertools.product(ends, ends, [None, 2, -1, -3, 2**62]):
        assert_same(Slice(slice(start, stop, step))(np.arange(5)), np.arange(5)[start:stop:step])


def test_slice_keeps_every_axis():
    assert Slice(-1)(TABLE).tolist() == [[3, 4, 5]]
    assert Slice(..., 1)(TABLE).tolist() == [[1], [4]]
    assert Slice([1, 0], [0, 2, 2])(TABLE).tolist() == [[3, 5, 5], [0, 2, 2]]
    assert Slice(1)(np.array(["a", "bcd"])).tolist() == ["bcd"]


@pytest.mark.parametrize(
    ("transform", "value", "message"),
    [
        (TypeCast(np.int32), np.array(["1"]), "needs numbers"),
        (TypeCast(str), TABLE, "only strings"),
        (OneHot(3), 3, "label 3 is not from 0 to 2"),
        (OneHot(3), -1, "label -1"),
        (OneHot(3), 1.0, "integer labels"),
        (OneHot(9), TABLE, "one label or a list"),
        (OneHot(2**31 - 1), [0, 1], "past the limit"),
        (PadEnd([4]), TABLE, "1 axes"),
        (PadEnd([4, 4], "a"), TABLE, "cannot hold"),
        (PadEnd([2**31 - 1] * 2), TABLE, "past the limit"),
        (Slice(2), TABLE, "index 2 is outside"),
        (Slice(0, 0, 0), TABLE, "at least 3 axes"),
    ],
)
def test_bad_data(transform, value, message):
    with pytest.raises(RuntimeError, match=message):
        transform(value)


@pytest.mark.parametrize(
    ("error", "make"),
    [
        (TypeError, lambda: TypeCast("number")),
        (TypeError, lambda: TypeCast(complex)),
        (ValueError, lambda: OneHot(0)),
        (ValueError, lambda: OneHot(2, 1.5)),
        (TypeError, lambda: PadEnd(3)),
        (ValueError, lambda: PadEnd([0])),
        (TypeError, lambda: Slice(1.5)),
        (ValueError, lambda: Slice(slice(0, 1, 0))),
        (ValueError, lambda: Compose([])),
        (TypeError, lambda: Compose([3])),
        (ValueError, lambda: Compose([vision.HWC2CHW])),
    ],
)
def test_bad_arguments(error, make):
    with pytest.raises(error):
        make()


def test_compose_mixes_transforms_and_functions():
    cast, first = TypeCast(np.float32), Slice(0)
    mixed = Compose([lambda x: (x, x + 1), np.add, Compose([cast, first])])
    assert_same(mixed(TABLE), np.float32([[1, 3, 5]]))
    assert mixed._spec() is None
    assert flatten([mixed])[1:] == [np.add, cast, first]
    assert [step["op"] for step in Compose([cast, Compose([first])])._spec()] == ["TypeCast", "Slice"]


def test_transforms_pickle():
    chain = Compose([vision.Pad(1), np.negative, TypeCast(np.int8)])
    assert_same(pickle.loads(pickle.dumps(chain))(TABLE), chain(TABLE))


def test_older_names():
    from mindrecord.dataset.transforms import c_transforms, py_transforms
    from mindrecord.dataset.vision import py_transforms as py_vision

    assert c_transforms.TypeCast is transforms.transforms.TypeCast is vision.ToType is TypeCast
    assert py_transforms.OneHotOp is OneHot
    assert vision.c_transforms.Resize is vision.transforms.Resize is py_vision.Resize
    assert vision.c_transforms.Decode(True)._spec() == vision.Decode()._spec()
    assert py_vision.Decode()._spec() is None
    assert py_vision.Normalize([0, 1], [1, 1])(np.ones((2, 1, 1))).tolist() == [[[1]], [[0]]]


@pytest.mark.parametrize(
    "module", [vision, vision.c_transforms, vision.py_transforms, transforms, transforms.transforms]
)
def test_a_name_that_is_not_offered_says_what_to_do(module):
    with pytest.raises(AttributeError, match=r"does not offer it\. Any Python function can go in map"):
        module.Perspective  # noqa: B018


def test_pillow_is_not_imported_for_arrays():
    script = "import sys, numpy; from mindrecord.dataset import vision; vision.Resize(2)(numpy.ones((3, 3)))"
    subprocess.run([sys.executable, "-c", script + "; assert 'PIL' not in sys.modules"], check=True)
