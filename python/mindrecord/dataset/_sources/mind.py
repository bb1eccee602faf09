"""MindRecord files as the source of a pipeline."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from ... import _native
from ..._base import checks
from ..._base import paths as _paths
from ..._base.text import call_text
from ..._files.opening import PinnedFiles
from ...common.exceptions import ParamValueError
from .._runtime.context import Context
from .._spec import Step
from ..samplers import DistributedSampler, Shuffle, _level
from .sampled import Sampled, SampledDataset, choose_sampler


def _padding_value(name: str, value: Any, field: Mapping[str, Any]) -> Any:
    """A value of the padded sample, typed as the field's own values are."""
    kind = field["type"]
    shape = field.get("shape", [])
    if kind == "string" and isinstance(value, str):
        return value
    if kind == "bytes" and isinstance(value, (bytes, bytearray)):
        return np.ndarray((1,), f"S{len(value)}", bytearray(value))
    given = np.asarray(value)
    if kind not in ("string", "bytes") and given.dtype.kind in "biuf":
        with np.errstate(invalid="ignore", over="ignore"):
            typed = given.astype(kind)
        fixed = abs(int(np.prod(shape)))
        fits = given.size % fixed == 0 if -1 in shape else given.size == fixed
        if fits and (typed.dtype.kind == "f" or np.array_equal(typed, given)):
            return typed.reshape([given.size // fixed if axis == -1 else axis for axis in shape])
    raise RuntimeError(f"padded_sample[{name!r}] does not fit its field, which is {kind}{shape or ''}")


def _check_padding(
    sample: Mapping[str, Any] | None, count: int | None, columns: list[str] | None
) -> tuple[dict[str, Any], int] | None:
    if sample is None and count is None:
        return None
    if sample is None or count is None or columns is None:
        raise RuntimeError("padded_sample, num_padded and columns_list go together; give all three")
    if missing := [name for name in columns if name not in sample]:
        raise ValueError(f"padded_sample has no value for {missing}")
    return dict(sample), count


@dataclasses.dataclass(eq=False)
class _Mind(Sampled):
    files: PinnedFiles
    columns: list[str] | None
    where: str | None
    skips_damage: bool
    padding: tuple[dict[str, Any], int] | None
    _reader: _native.Reader | None = None

    def _open_reader(self) -> _native.Reader:
        reader = self.files.open()
        return reader if self.where is None else reader.filter(self.where)

    def reader(self) -> _native.Reader:
        if self._reader is None:
            self._reader = self._open_reader()
        return self._reader

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "_reader": None}

    def open(self) -> _native.Source:
        reader = self.reader()
        filler = None
        if self.padding is not None and self.columns is not None:
            (sample, count) = self.padding
            fields = reader.select(self.columns).schema().fields()
            filler = ([_padding_value(name, sample[name], fields[name]) for name in self.columns], count)
        return _native.Source.of_reader(reader, self.columns, filler)

    def class_rows(self, column: str) -> list[list[int]]:
        if column not in self.reader().schema().index():
            raise RuntimeError(f"PKSampler needs an indexed column, and {column!r} is none")
        return [memoryview(rows).cast("q").tolist() for _, rows in self.reader().groups(column)]

    def steps(self, context: Context) -> Sequence[Step]:
        for sampler in self.sampler._chain():
            if isinstance(sampler, DistributedSampler) and self.padding and self.count_rows() % sampler.num_shards:
                raise RuntimeError(
                    f"{self.count_rows()} rows with the padded ones do not divide among {sampler.num_shards} "
                    "shards; change num_padded"
                )
        return [*super().steps(context), *([Step("skip_damaged", {})] if self.skips_damage else [])]

    def data_key(self) -> Hashable:
        return repr(self.files.paths), self.where, self.selection()

    def class_indexing(self) -> dict[str, int]:
        """The label of each class name, if the dataset stores any. A label that no class has is stored as `""`."""
        schema = self.reader().schema()
        names = schema.details("label")[1] if "label" in schema.fields() else []
        return {name: label for label, name in enumerate(names) if name}

    def describe(self) -> str:
        paths = self.files.paths
        return call_text("MindDataset", paths, columns_list=self.columns, where=self.where, **self.settings())


class MindDataset(SampledDataset):
    """Reads MindRecord files as the source of a pipeline. **It shuffles by default.**

    Every value comes as a NumPy array. A number or a string has no axes. Bytes have the dtype `S` and the shape `(1,)`;
    get them with `.tobytes()`, since `.item()` drops trailing zeros.

    ```python
    dataset = MindDataset("train.mindrecord", ["image", "label"], num_shards=8, shard_id=rank)
    ```

    Args:
        dataset_files: The dataset. The path of one shard, or the name that the dataset was written under, opens all of
            its shards. A folder opens every dataset in it, a glob pattern the files that match, and a list exactly
            those files, in that order. Any of these may be an `s3://` URL.
        columns_list: The columns to read, in order. By default all, sorted by name.
        num_parallel_workers: The most threads that read at once. It never changes the rows or their order. By default,
            this rank's share of the host's cores.
        shuffle: Whether to shuffle all rows anew in each epoch, or a `Shuffle` that says what to shuffle. The default,
            `None`, shuffles.
        num_shards: The number of ranks in data-parallel training. All ranks shuffle alike, and each takes every
            `num_shards`-th row. Set the same seed on all of them before you create the dataset, or set none.
        shard_id: This process's rank, from 0 to `num_shards - 1`.
        sampler: A `Sampler`, or a list of row numbers, that chooses the rows and their order. It cannot be combined
            with `shuffle`, `num_samples`, `num_shards` or `shard_id`.
        padded_sample: A dict with a value for each of `columns_list`. `num_padded` copies of this row are added to the
            dataset, so that the rows divide evenly among the ranks.
        num_padded: The number of copies of `padded_sample`.
        num_samples: The most rows in an epoch, for each rank. With shuffling, each epoch picks other rows, and none
            twice. `None` or 0 means all.
        cache: Accepted for MindSpore's scripts, and ignored.
        where: A condition that rows must meet, such as `"label in (1, 4)"`; see `mindrecord.open`. It is applied before
            shuffling and sharding, so sizes stay exact.
        equal_shards: Fill up short shares with rows from the start of the epoch, so that all ranks take the same number
            of steps. With `False` each row comes exactly once, as evaluation needs.
        on_damage: `"raise"`, or `"skip"` to leave out damaged rows and images that cannot be decoded, with a warning.
            `Iterator.skipped` lists them, and the dataset's size is then an upper bound.
        shuffle_block: Shuffle with long reads, for a bucket or a network disk. Blocks of consecutive rows are read in
            random order, and their rows are mixed in about 1 GB of memory. `True` makes blocks of about 2 MB, and a
            number gives their size in rows. It cannot be combined with `sampler` or `num_samples`.
        storage_options: For an `s3://` URL: credentials, endpoint, cache and other settings. They take precedence over
            the `AWS_*` environment variables.
        dataset_file: What older versions of MindSpore called `dataset_files`.

    Raises:
        ValueError: There is no such dataset.
        RuntimeError: A file is damaged, or arguments contradict each other.
    """

    def __init__(
        self,
        dataset_files: _paths.Paths | None = None,
        columns_list: Sequence[str] | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | Shuffle | None = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
        sampler: object = None,
        padded_sample: Mapping[str, Any] | None = None,
        num_padded: int | None = None,
        num_samples: int | None = None,
        cache: object = None,
        *,
        where: str | None = None,
        equal_shards: bool = True,
        on_damage: str = "raise",
        shuffle_block: bool | int | None = None,
        storage_options: _paths.StorageOptions = None,
        dataset_file: _paths.Paths | None = None,
    ) -> None:
        files = dataset_file if dataset_files is None else dataset_files
        try:
            paths = _paths.texts(files)
        except ParamValueError as error:
            raise (ValueError if files == "" else TypeError)(f"dataset_files: {error.args[0]}") from None
        names = [] if columns_list is None else columns_list
        if not isinstance(names, (list, tuple)) or not all(isinstance(name, str) for name in names):
            raise TypeError(f"columns_list must be a list of column names, not {columns_list!r}")
        if not isinstance(where, (str, type(None))) or not isinstance(padded_sample, (Mapping, type(None))):
            raise TypeError('where must be a condition such as "label == 3", and padded_sample a dict')
        if on_damage not in ("raise", "skip"):
            raise ValueError(f'on_damage must be "raise" or "skip", not {on_damage!r}')
        workers = checks.workers(num_parallel_workers)
        chosen = choose_sampler(num_samples, shuffle, sampler, num_shards, shard_id)
        if num_samples and _level(shuffle) in (Shuffle.FILES, Shuffle.INFILE):
            raise ValueError("num_samples cannot go with Shuffle.FILES or Shuffle.INFILE; use take")

        columns = list(names) or None
        padding = _check_padding(padded_sample, checks.optional_integer("num_padded", num_padded), columns)
        skips_damage = on_damage == "skip"
        pinned = PinnedFiles(paths, storage_options, ValueError, skips_damage)
        node = _Mind(chosen, workers, pinned, columns, where, skips_damage, padding)
        node.equal = checks.flag("equal_shards", equal_shards)
        if shuffle_block is True:
            node.block = node.source(Context(0, processes=False)).block_rows()
        elif shuffle_block is not False:
            node.block = checks.optional_integer("shuffle_block", shuffle_block, 1)
        if node.block and (
            sampler is not None or num_samples or _level(shuffle) not in (Shuffle.ADAPTIVE, Shuffle.GLOBAL)
        ):
            raise ValueError("shuffle_block goes with shuffle=True, and with no sampler or num_samples; use take")
        if node.block or os.environ.get("MS_DEV_MINDRECORD_SHARD_BY_BLOCK", "").lower() == "true":
            node.share = "blocks"
        # An empty list is an error only on use, as in MindSpore.
        if paths:
            node.reader()
        super().__init__(node)
