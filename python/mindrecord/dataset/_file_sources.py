"""Files of other formats as sources. Like every source, they shuffle unless told otherwise."""

from __future__ import annotations

import glob
import json
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, cast

from .. import _native, _paths
from . import _checks
from ._context import Context, default_workers
from ._schema import Schema
from ._sources import SampledDataset
from .samplers import RandomSampler, SequentialSampler, Shuffle, _level
from .vision import Decode


def _path(name: str, value: object) -> str:
    if not isinstance(value, (str, os.PathLike)):
        raise TypeError(f"{name} must be a path, not {value!r}")
    return os.path.join(os.getcwd(), value) if value else ""


def _folder(value: object) -> str:
    folder = _path("dataset_dir", value)
    if not os.path.isdir(folder):
        raise ValueError(f"{value}: no such folder; check the path")
    return folder


def _files(patterns: object) -> list[str]:
    """The files that some paths or patterns name, sorted as MindSpore sorts them."""
    found = []
    for pattern in patterns if isinstance(patterns, (list, tuple)) else [patterns]:
        path = _path("dataset_files", pattern)
        matches = [path] if os.path.isfile(path) else glob.glob(os.fspath(cast(str, pattern)), recursive=True)
        files = [os.path.abspath(match) for match in matches if os.path.isfile(match)]
        if not files:
            raise ValueError(f"{pattern}: no file has this name or matches this pattern; check the path")
        found += files
    if not found:
        raise ValueError("dataset_files must name at least one file")
    return sorted(found)


def _strings(name: str, value: object) -> list[str] | None:
    if value is not None and not (isinstance(value, (list, tuple)) and all(isinstance(item, str) for item in value)):
        raise TypeError(f"{name} must be a list of strings, not {value!r}")
    return list(value) if value else None


class _SplitDataset(SampledDataset):
    """A published dataset with a training and a test part."""

    def __init__(
        self,
        dataset_dir: _paths.Path,
        usage: str | None = None,
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | None = None,
        sampler: object = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: object = None,
    ) -> None:
        self._folder, self._usage = _folder(dataset_dir), "all" if usage is None else usage
        if self._usage not in ("train", "test", "all"):
            error = ValueError if isinstance(usage, str) else TypeError
            raise error(f'usage must be "train", "test" or "all", not {usage!r}')
        super().__init__(num_samples, num_parallel_workers, shuffle, sampler, num_shards, shard_id)


class Cifar10Dataset(_SplitDataset):
    """CIFAR-10: ``image`` as uint8 (32, 32, 3), and ``label`` as uint32.

    `dataset_dir` holds the binary or the pickled files, and `usage` is ``"train"``, ``"test"`` or ``"all"``.
    The other arguments are `MindDataset`'s.
    """

    def _open(self) -> _native.Source:
        return _native.open_cifar(self._folder, 10, self._usage)


class Cifar100Dataset(_SplitDataset):
    """CIFAR-100: ``image``, ``coarse_label`` and ``fine_label``, with the arguments of `Cifar10Dataset`."""

    def _open(self) -> _native.Source:
        return _native.open_cifar(self._folder, 100, self._usage)


class MnistDataset(_SplitDataset):
    """MNIST or Fashion-MNIST, gzipped or not: ``image`` as uint8 (28, 28, 1), and ``label`` as uint32.

    The arguments are those of `Cifar10Dataset`.
    """

    def _open(self) -> _native.Source:
        return _native.open_mnist(self._folder, self._usage)


class ImageFolderDataset(SampledDataset):
    """A folder for each class: ``image`` as a file's bytes in uint8, and ``label`` as int32.

    Hidden files and those that systems leave, such as ``Thumbs.db``, are neither samples nor classes.
    The arguments not listed are `MindDataset`'s.

    Args:
        dataset_dir: The folder of class folders, which are numbered in the order of their names.
        extensions: Only files that end so, such as ``[".jpg"]``, and lie directly in their class folder.
        class_indexing: The label of each folder to read.
        decode: Give ``image`` as RGB pixels.
        decrypt: A function from a file's path to its bytes.
    """

    def __init__(
        self,
        dataset_dir: _paths.Path,
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | None = None,
        sampler: object = None,
        extensions: Sequence[str] | None = None,
        class_indexing: Mapping[str, int] | None = None,
        decode: bool | None = False,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: object = None,
        decrypt: Callable[[str], bytes] | None = None,
    ) -> None:
        self._folder, self._extensions = _folder(dataset_dir), _strings("extensions", extensions)
        if not isinstance(class_indexing, (Mapping, type(None))) or not (decrypt is None or callable(decrypt)):
            raise TypeError("class_indexing must be a dict of folder names and labels, and decrypt a function")
        most = _checks.INT32_MAX
        labels = {
            name: _checks.integer("a label", label, -most, most) for name, label in (class_indexing or {}).items()
        }
        self._labels, self._decrypt = labels or None, decrypt
        self._decodes = decode is not None and _checks.flag("decode", decode)
        super().__init__(num_samples, num_parallel_workers, shuffle, sampler, num_shards, shard_id)

    def _open(self) -> _native.Source:
        source, self._classes = _native.open_images(self._folder, self._extensions, self._labels, self._decrypt)
        return source

    def _plan(self, context: Context) -> _native.Plan:
        plan = super()._plan(context)
        if not self._decodes:
            return plan
        return plan.transform("image", json.dumps(Decode()._spec())).with_workers(default_workers(self._workers))

    def get_class_indexing(self) -> dict[str, int]:
        """Returns the label of each class folder."""
        self._count_rows()
        return dict(self._classes)

    def num_classes(self) -> int:
        """Returns the number of class folders."""
        return len(self.get_class_indexing())


class _RecordFiles(SampledDataset):
    """Files of records. Ranks take consecutive blocks, and `num_samples` never draws a row twice."""

    _share = "blocks"

    def _sample_unsharded(self, num_samples: int | None, shuffle: object) -> None:
        level, limit = _level(shuffle), num_samples or None
        in_order = level == Shuffle.FALSE
        self._sampler = SequentialSampler(num_samples=limit) if in_order else RandomSampler(False, limit, level)


class TFRecordDataset(_RecordFiles):
    """TFRecord files of ``tf.train.Example``, read in the order of their names, with every checksum verified.

    The arguments not listed are `MindDataset`'s.

    Args:
        dataset_files: Paths or patterns.
        schema: A `Schema`, or the path of its JSON. Without one, each feature has one axis of int64, float32 or uint8.
        columns_list: The columns, in order. By default the schema's, or all features sorted by name.
        shard_equal_rows: Give each rank as many rows. Otherwise the ranks take the files in turn.
        compression_type: ``"GZIP"``, ``"ZLIB"`` or nothing. Each file's own is detected anyway. Compressed files
            are unpacked into the temporary folder.
    """

    def __init__(
        self,
        dataset_files: _paths.Paths,
        schema: Schema | _paths.Path | None = None,
        columns_list: Sequence[str] | None = None,
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | Shuffle | None = Shuffle.GLOBAL,
        num_shards: int | None = None,
        shard_id: int | None = None,
        shard_equal_rows: bool = False,
        cache: object = None,
        compression_type: str | None = None,
    ) -> None:
        self._paths, self._names = _files(dataset_files), _strings("columns_list", columns_list)
        if compression_type not in (None, "", "GZIP", "ZLIB"):
            raise ValueError(f'compression_type must be "GZIP", "ZLIB" or None, not {compression_type!r}')
        parsed = schema if isinstance(schema, Schema) else Schema(schema)
        self._declared = {column["name"]: (column["type"], column.get("shape", [-1])) for column in parsed.columns}
        limit = _checks.optional_integer("num_samples", num_samples) or Schema.get_num_rows(parsed)
        super().__init__(limit, num_parallel_workers, shuffle, None, num_shards, shard_id)
        by_file = not _checks.flag("shard_equal_rows", shard_equal_rows) and num_shards is not None
        self._file_share = slice(shard_id, None, num_shards) if by_file else slice(None)
        if by_file or num_shards is None:
            self._sample_unsharded(limit, shuffle)

    def _has_sharding(self) -> bool:
        return self._file_share.step is not None or super()._has_sharding()

    def _open(self) -> _native.Source:
        if len(self._paths) < (self._file_share.step or 0):
            raise RuntimeError(
                f"{len(self._paths)} files cannot be shared among {self._file_share.step} shards; "
                "pass shard_equal_rows=True to share their rows"
            )
        names = self._names or list(self._declared)
        if len(set(names)) < len(names) or (self._declared and not set(names) <= set(self._declared)):
            raise RuntimeError(f"columns_list must name columns of the schema, each once, not {names}")
        columns: list[Any] = [(name, *self._declared.get(name, (None, [-1]))) for name in names]
        return _native.open_tfrecord(self._paths[self._file_share], columns)


class CSVDataset(_RecordFiles):
    """CSV files, read in the order of their names. Each value has no axes. Any common encoding is detected.

    The arguments not listed are `MindDataset`'s.

    Args:
        dataset_files: Paths or patterns.
        field_delim: The character between cells.
        column_defaults: An example for each column: an ``int`` makes it int32, a ``float`` float32. By default
            all are strings.
        column_names: The names, if the first line of each file is data and not a header.
    """

    def __init__(
        self,
        dataset_files: _paths.Paths,
        field_delim: str | None = ",",
        column_defaults: Sequence[float | str] | None = None,
        column_names: Sequence[str] | None = None,
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | Shuffle | None = Shuffle.GLOBAL,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: object = None,
    ) -> None:
        self._paths, self._names = _files(dataset_files), _strings("column_names", column_names)
        self._delimiter = "," if field_delim is None else field_delim
        if not isinstance(self._delimiter, str):
            raise TypeError(f"field_delim must be a character, not {field_delim!r}")
        if len(self._delimiter.encode()) != 1 or self._delimiter in '"\r\n':
            raise ValueError(f"field_delim must be one ASCII character, and no quote or line end, not {field_delim!r}")
        examples = [] if column_defaults is None else column_defaults
        if not isinstance(examples, (list, tuple)) or not all(isinstance(one, (str, int, float)) for one in examples):
            raise TypeError(f"column_defaults must be a list of integers, floats and strings, not {column_defaults!r}")
        self._types = [
            "string" if isinstance(one, str) else "int32" if isinstance(one, int) else "float32" for one in examples
        ]
        super().__init__(num_samples, num_parallel_workers, shuffle, None, num_shards, shard_id)
        if num_shards is None:
            self._sample_unsharded(num_samples, shuffle)

    def _open(self) -> _native.Source:
        return _native.open_csv(self._paths, ord(self._delimiter), self._names, self._types)
