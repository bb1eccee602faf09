"""TFRecord to MindRecord."""

from __future__ import annotations

import re
import string
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from .. import _native
from .._base import paths as _paths
from . import _common

__all__ = ["TFRecordToMR"]

_PUNCTUATION = re.compile(f"[{re.escape(string.punctuation)} ]")


def _stored_type(dtype: Any) -> str:
    """The field type for a TensorFlow, NumPy or Python type, or for its name."""
    name = dtype if isinstance(dtype, str) else getattr(dtype, "name", "") or dtype.__name__
    stored = "string" if name in ("string", "str") else _native.Converter.stored_type(name)
    if stored is None:
        raise ValueError(f"MindRecord has no type for {name}")
    return stored


class _Feature:
    """One entry of a ``feature_dict``."""

    def __init__(self, key: object, spec: Any, is_bytes: bool) -> None:
        try:
            self.shape = [int(axis) for axis in spec.shape]
            self.type = _stored_type(spec.dtype)
        except (AttributeError, TypeError, ValueError):
            raise ValueError(f"feature {key!r} must have a shape and a dtype as tf.io.FixedLenFeature has") from None
        if not isinstance(key, str) or hasattr(spec, "allow_missing"):
            raise ValueError(f"feature {key!r} must have a string as its name, and be a tf.io.FixedLenFeature")
        if len(self.shape) > (self.type != "string") or any(axis < 1 for axis in self.shape):
            raise ValueError(f"feature {key!r} must have the shape [] or, for numbers, [n], not {self.shape}")
        if is_bytes and self.type != "string":
            raise ValueError(f"feature {key!r} is in bytes_fields, so its dtype must be tf.string")
        self.key = key
        self.name = _PUNCTUATION.sub("_", key)
        self.type = "bytes" if is_bytes else self.type
        self.default = getattr(spec, "default_value", None)

    def field(self) -> dict[str, Any]:
        return {"type": self.type, "shape": self.shape} if self.shape else {"type": self.type}

    def native(self) -> tuple[str, str, str, Any]:
        default = self.default.encode() if isinstance(self.default, str) else self.default
        if default is not None and self.type not in ("string", "bytes"):
            default = np.asarray(default, self.type).ravel()
        return self.key, self.name, f"{self.type}{self.shape or ''}", default


class TFRecordToMR:
    """Converts a TFRecord file of `tf.train.Example` records to a dataset, like MindSpore's class of this name.

    Call `transform` to convert. Unlike MindSpore, it needs no TensorFlow, and reads compressed files too. Every
    record's checksum is verified. A photo with an EXIF orientation gets a short mark after its end, by which our
    `Decode` turns it upright, unless another of the chosen features may hold coordinates.

    Args:
        source: The TFRecord file.
        destination: The path of the dataset to write.
        feature_dict: The features to convert, by name. Each is a `tf.io.FixedLenFeature`, or any object with a `shape`
            and a `dtype`. The shape is `[]` or, for numbers, `[n]`. Punctuation and spaces in names become `_`.
        bytes_fields: The string features that hold bytes, such as images, rather than text.

    Raises:
        ValueError: A feature has an unsupported shape or type, or two features would get the same name.
    """

    def __init__(
        self,
        source: _paths.Path,
        destination: _paths.Path,
        feature_dict: Mapping[str, Any],
        bytes_fields: Sequence[str] | None = None,
    ) -> None:
        self.source = _common.path_argument("source", source)
        self.destination = _common.path_argument("destination", destination)
        as_bytes = _common.names_argument("bytes_fields", bytes_fields) or []
        if not isinstance(feature_dict, Mapping) or not feature_dict or not set(as_bytes) <= set(feature_dict):
            raise ValueError("feature_dict must be a dict of features, and have every name in bytes_fields")
        self.feature_dict = feature_dict
        self._features = [_Feature(key, spec, key in as_bytes) for key, spec in feature_dict.items()]
        self.mindrecord_schema = {feature.name: feature.field() for feature in self._features}
        if len(self.mindrecord_schema) < len(self._features):
            raise ValueError("two features differ only in punctuation, so they would get one name; leave one out")

    def tfrecord_iterator(self) -> Iterator[dict[str, Any]]:
        """Yields each record as a dict of field names and values, without writing anything or marking photos."""
        yield from _native.Examples(self.source, [feature.native() for feature in self._features])

    def run(self) -> None:
        """The same as `transform`."""
        features = [feature.native() for feature in self._features]
        _native.convert_examples(self.source, features, self.destination, _common.write_options([self.source]))

    def transform(self) -> None:
        """Writes the dataset.

        Raises:
            ValueError: A record is damaged, lacks a feature that has no default, or does not match `feature_dict`.
        """
        self.run()
