"""Files of other formats as sources. Like every source, they shuffle unless told otherwise."""

from __future__ import annotations

import dataclasses
import glob
import os
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, cast

from ... import _native
from ..._base import checks
from ..._base import paths as _paths
from ..._base.text import call_text
from .._runtime.context import Context
from .._runtime.keeper import Keeper
from .._spec import Step, Workers
from ..samplers import Shuffle
from ..vision import Decode
from .sampled import Sampled, SampledDataset, choose_sampler
from .schema import Schema

_MOST_CLASSES = 1 << 20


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


@dataclasses.dataclass(eq=False)
class _Files(Sampled):
    """A source that one function of the extension opens. Its first argument says where."""

    name: str
    opener: Callable[..., _native.Source]
    arguments: tuple[Any, ...]

    def open(self) -> _native.Source:
        return self.opener(*self.arguments)

    def data_key(self) -> Hashable:
        return self.name, repr(self.arguments), self.selection()

    def foreign_paths(self) -> list[str]:
        named = self.arguments[0]
        return _paths.with_contents(named) if isinstance(named, str) else list(named)

    def describe(self) -> str:
        return call_text(self.name, self.arguments[0], **self.settings())


class _SplitDataset(SampledDataset):
    """A published dataset with a training and a test part."""

    # The number of CIFAR's classes, or none for MNIST.
    _classes: int | None = None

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
        folder = _folder(dataset_dir)
        part = "all" if usage is None else usage
        if part not in ("train", "test", "all"):
            error = ValueError if isinstance(usage, str) else TypeError
            raise error(f'usage must be "train", "test" or "all", not {usage!r}')
        workers = checks.workers(num_parallel_workers)
        chosen = choose_sampler(num_samples, shuffle, sampler, num_shards, shard_id)
        name = type(self).__name__
        if self._classes is None:
            super().__init__(_Files(chosen, workers, name, _native.open_mnist, (folder, part)))
        else:
            super().__init__(_Files(chosen, workers, name, _native.open_cifar, (folder, self._classes, part)))


class Cifar10Dataset(_SplitDataset):
    """Reads CIFAR-10, with the columns `image` (`uint8`, 32 by 32 by 3) and `label` (`uint32`).

    Args:
        dataset_dir: The folder with the unpacked files of either the binary or the Python version.
        usage: `"train"`, `"test"` or `"all"`. `None` means all.
        num_samples: The most rows in an epoch, for each rank. With shuffling, each epoch picks other rows, and none
            twice. `None` or 0 means all.
        num_parallel_workers: The most threads that read at once. It never changes the rows or their order. By default,
            this rank's share of the host's cores.
        shuffle: Whether to shuffle the rows anew in each epoch. **The default, `None`, shuffles.**
        sampler: A `Sampler`, or a list of row numbers, that chooses the rows and their order. It cannot be combined
            with `shuffle`, `num_samples`, `num_shards` or `shard_id`.
        num_shards: The number of ranks in data-parallel training. Give it together with `shard_id`.
        shard_id: This process's rank, from 0 to `num_shards - 1`.
        cache: Accepted for MindSpore's scripts, and ignored.
    """

    _classes = 10


class Cifar100Dataset(_SplitDataset):
    """Reads CIFAR-100, with the columns `image` (`uint8`, 32 by 32 by 3), `coarse_label` and `fine_label` (`uint32`).

    It takes the same arguments as `Cifar10Dataset`, and shuffles by default.
    """

    _classes = 100


class MnistDataset(_SplitDataset):
    """Reads MNIST or Fashion-MNIST, with the columns `image` (`uint8`, 28 by 28 by 1) and `label` (`uint32`).

    It takes the same arguments as `Cifar10Dataset`, and shuffles by default. `dataset_dir` holds the IDX files, which
    may be gzipped.
    """


def _names_by_label(classes: dict[str, int]) -> list[str]:
    """Nothing, unless the labels are small and each has one name."""
    names = {label: name for name, label in classes.items()}
    if len(names) < len(classes) or not all(0 <= label < _MOST_CLASSES for label in names):
        return []
    return [names.get(label, "") for label in range(max(names, default=-1) + 1)]


@dataclasses.dataclass(eq=False)
class _Images(Sampled):
    folder: str
    extensions: list[str] | None
    labels: dict[str, int] | None
    decrypt: Callable[[str], bytes] | None
    decodes: bool

    def open(self) -> _native.Source:
        self._keeper = Keeper()
        decrypt = None if self.decrypt is None else self._keeper.lend(self.decrypt)
        source, self._classes = _native.open_images(self.folder, self.extensions, self.labels, decrypt)
        return source

    def runs_user_code(self) -> bool:
        return self.decrypt is not None

    def steps(self, context: Context) -> Sequence[Step]:
        (source,) = super().steps(context)
        source.arguments["classes"] = {"label": _names_by_label(self._classes)}
        decoding = Step("transform", {"column": "image", "transforms": Decode()._spec()}, Workers(self.workers))
        return [source, decoding] if self.decodes else [source]

    def data_key(self) -> Hashable:
        return self.folder, repr((self.extensions, self.labels)), self.selection()

    def foreign_paths(self) -> list[str]:
        return _paths.with_tree(self.folder)

    def describe(self) -> str:
        return call_text("ImageFolderDataset", self.folder, decode=self.decodes or None, **self.settings())

    def class_indexing(self) -> dict[str, int]:
        self.count_rows()
        return dict(self._classes)

    def num_classes(self) -> int:
        return len(self.class_indexing())


class ImageFolderDataset(SampledDataset):
    """Reads images from a folder that has a subfolder for each class.

    The column `image` holds a file's bytes as a `uint8` array, and `label` its class as `int32`. Hidden files and
    system files such as `Thumbs.db` are ignored.

    Args:
        dataset_dir: The folder that holds the class folders. They are numbered from 0 in the order of their names.
        num_samples: The most rows in an epoch, for each rank. With shuffling, each epoch picks other rows, and none
            twice. `None` or 0 means all.
        num_parallel_workers: The most threads that read at once. It never changes the rows or their order. By default,
            this rank's share of the host's cores.
        shuffle: Whether to shuffle the rows anew in each epoch. **The default, `None`, shuffles.**
        sampler: A `Sampler`, or a list of row numbers, that chooses the rows and their order. It cannot be combined
            with `shuffle`, `num_samples`, `num_shards` or `shard_id`.
        extensions: Read only the files with these endings, such as `[".jpg"]`, that lie directly in a class folder. By
            default all files are read, at any depth.
        class_indexing: `{folder name: label}`, to choose the labels yourself. Other folders are left out.
        decode: Decode each file, so that `image` holds RGB pixels.
        num_shards: The number of ranks in data-parallel training. Give it together with `shard_id`.
        shard_id: This process's rank, from 0 to `num_shards - 1`.
        cache: Accepted for MindSpore's scripts, and ignored.
        decrypt: A function that takes a file's path and returns its decrypted bytes.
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
        folder = _folder(dataset_dir)
        endings = _strings("extensions", extensions)
        if not isinstance(class_indexing, (Mapping, type(None))) or not (decrypt is None or callable(decrypt)):
            raise TypeError("class_indexing must be a dict of folder names and labels, and decrypt a function")
        most = checks.INT32_MAX
        labels = {name: checks.integer("a label", label, -most, most) for name, label in (class_indexing or {}).items()}
        decodes = decode is not None and checks.flag("decode", decode)
        workers = checks.workers(num_parallel_workers)
        chosen = choose_sampler(num_samples, shuffle, sampler, num_shards, shard_id)
        super().__init__(_Images(chosen, workers, folder, endings, labels or None, decrypt, decodes))


class _Records(_Files):
    """Files of records, of which ranks take consecutive blocks or whole files."""

    # See `RecordFiles` in the loader.
    interleaved = 1
    shuffles_all = True

    def __post_init__(self) -> None:
        super().__post_init__()
        self.share = "blocks"

    def steps(self, context: Context) -> Sequence[Step]:
        (source,) = super().steps(context)
        source.arguments["records"] = {"interleaved": self.interleaved, "shuffles_all": self.shuffles_all}
        return [source]


def _open_tfrecord(paths: list[str], shares: int, names: list[str], declared: dict[str, Any]) -> _native.Source:
    if len(paths) < shares:
        raise RuntimeError(
            f"{len(paths)} files cannot be shared among {shares} shards; pass shard_equal_rows=True to share their rows"
        )
    if len(set(names)) < len(names) or (declared and not set(names) <= set(declared)):
        raise RuntimeError(f"columns_list must name columns of the schema, each once, not {names}")
    columns: list[Any] = [(name, *declared.get(name, (None, [-1]))) for name in names]
    return _native.open_tfrecord(paths, columns)


class TFRecordDataset(SampledDataset):
    """Reads TFRecord files of `tf.train.Example` records, and verifies their checksums. It needs no TensorFlow.

    Args:
        dataset_files: A path or a glob pattern, or a list of them. The files are sorted by name.
        schema: A `Schema`, or the path of its JSON file, that gives the columns' types and shapes. Without one, each
            feature is an array with one axis of `int64`, `float32` or, for bytes, `uint8`.
        columns_list: The columns to read, in order. By default those of the schema, or else all, sorted by name.
        num_samples: The most rows in an epoch, for each rank. By default the schema's `numRows`, or else all.
        num_parallel_workers: The most threads that read at once. It never changes the rows or their order. By default,
            this rank's share of the host's cores.
        shuffle: Whether to shuffle anew in each epoch, or a `Shuffle` that says what to shuffle. **By default all rows
            are shuffled.**
        num_shards: The number of ranks in data-parallel training. Give it together with `shard_id`.
        shard_id: This process's rank, from 0 to `num_shards - 1`.
        shard_equal_rows: Give every rank the same number of rows. Otherwise each rank gets whole files, so there must
            be at least as many files as ranks, and ranks may take different numbers of steps.
        cache: Accepted for MindSpore's scripts, and ignored.
        compression_type: `"GZIP"`, `"ZLIB"` or `None`. You can leave it out, since compression is detected. Compressed
            files are unpacked into the temporary folder.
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
        paths = _files(dataset_files)
        names = _strings("columns_list", columns_list)
        if compression_type not in (None, "", "GZIP", "ZLIB"):
            raise ValueError(f'compression_type must be "GZIP", "ZLIB" or None, not {compression_type!r}')
        parsed = schema if isinstance(schema, Schema) else Schema(schema)
        declared = {column["name"]: (column["type"], column.get("shape", [-1])) for column in parsed.columns}
        limit = checks.optional_integer("num_samples", num_samples) or Schema.get_num_rows(parsed)
        workers = checks.workers(num_parallel_workers)
        chosen = choose_sampler(limit, shuffle, None, num_shards, shard_id)
        by_file = not checks.flag("shard_equal_rows", shard_equal_rows) and num_shards is not None
        arguments = (paths, num_shards if by_file else 1, names or list(declared), declared)
        node = _Records(chosen, workers, "TFRecordDataset", _open_tfrecord, arguments)
        if by_file:
            node.share = "files"
        super().__init__(node)


class CSVDataset(SampledDataset):
    """Reads CSV files. Each cell becomes an array with no axes. Common text encodings are detected.

    Args:
        dataset_files: A path or a glob pattern, or a list of them. The files are sorted by name.
        field_delim: The ASCII character that separates cells.
        column_defaults: An example value for each column, which sets its type: `int32` for an `int`, `float32` for a
            `float`, and text for a `str`. By default all columns are text.
        column_names: The names of the columns, for files that have no header line. By default the first line of each
            file is its header.
        num_samples: The most rows in an epoch, for each rank. `None` or 0 means all.
        num_parallel_workers: The most threads that read at once. It never changes the rows or their order. By default,
            this rank's share of the host's cores.
        shuffle: Whether to shuffle anew in each epoch, or a `Shuffle` that says what to shuffle. **By default all rows
            are shuffled.**
        num_shards: The number of ranks in data-parallel training. Give it together with `shard_id`.
        shard_id: This process's rank, from 0 to `num_shards - 1`.
        cache: Accepted for MindSpore's scripts, and ignored.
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
        paths = _files(dataset_files)
        names = _strings("column_names", column_names)
        delimiter = "," if field_delim is None else field_delim
        if not isinstance(delimiter, str):
            raise TypeError(f"field_delim must be a character, not {field_delim!r}")
        if len(delimiter.encode()) != 1 or delimiter in '"\r\n':
            raise ValueError(f"field_delim must be one ASCII character, and no quote or line end, not {field_delim!r}")
        examples = [] if column_defaults is None else column_defaults
        if not isinstance(examples, (list, tuple)) or not all(isinstance(one, (str, int, float)) for one in examples):
            raise TypeError(f"column_defaults must be a list of integers, floats and strings, not {column_defaults!r}")
        types = [
            "string" if isinstance(one, str) else "int32" if isinstance(one, int) else "float32" for one in examples
        ]
        workers = checks.workers(num_parallel_workers)
        chosen = choose_sampler(num_samples, shuffle, None, num_shards, shard_id)
        super().__init__(
            _Records(chosen, workers, "CSVDataset", _native.open_csv, (paths, ord(delimiter), names, types))
        )
