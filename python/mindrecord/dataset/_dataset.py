"""A pipeline and the steps that can be added to it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, Callable, Union

import numpy as np

from .._base import checks
from . import config
from ._arguments import batch, pack, sharding
from ._arguments.functions import InTurn, RowFunction, Verdict
from ._arguments.holdout import Cut
from ._arguments.map import Map, check_draws
from ._foreign import as_ours
from ._pipeline import Pipeline
from ._spec import Call, Node, Step, Workers
from .samplers import DistributedSampler
from .transforms._transform import flatten

Names = Union[str, Sequence[str]]
Function = Callable[..., Any]


def _optional_names(name: str, value: object) -> list[str] | None:
    return None if value is None else checks.names(name, value)


def _count_or_all(name: str, count: int | None) -> int | None:
    if count is None or checks.integer(name, count, -1) == -1:
        return None
    return checks.integer(name, count, 1)


class Dataset(Pipeline):
    """A lazy pipeline. Each step returns a new one, and nothing is read until it is iterated over.

    Wrong arguments raise `TypeError` or `ValueError` at once. Whatever depends on the data or on column names, and
    any exception in users' code, raises `RuntimeError` on use.
    """

    def map(
        self,
        operations: Function | Sequence[Function],
        input_columns: Names | None = None,
        output_columns: Names | None = None,
        num_parallel_workers: int | None = None,
        *,
        python_multiprocessing: bool = False,
        draws: str | None = None,
        column_order: Names | None = None,
        max_rowsize: object = None,
        cache: object = None,
        callbacks: object = None,
        offload: object = None,
    ) -> Dataset:
        """Applies transforms or functions, in turn, to `input_columns`: by default the first column.

        A function returns one value or a tuple. With as many outputs as inputs each takes its input's place;
        otherwise they come first. With `python_multiprocessing`, functions run in worker processes, where
        ``random`` and NumPy are seeded for each row. `column_order` projects afterwards. `callbacks` are refused,
        and the rest have no effect.

        Maps with ``draws="same"`` give the same transform the same draws for a row, which keeps an image and its mask
        together. With ``"independent"`` they differ. Under a seed, two maps that apply one geometric transform to
        different columns must say which is meant.
        """
        listed: list[Any] = list(operations) if isinstance(operations, (list, tuple)) else [operations]
        if not listed or not all(callable(operation) for operation in listed):
            raise ValueError(f"operations must be a transform or function, or a list of them, not {operations!r}")
        if callbacks:
            raise ValueError(
                "mindrecord does not call a map's callbacks, so what they change would stay as it is. Change it in "
                "your loop between epochs, or go by per_batch_map's BatchInfo"
            )
        node = Map(
            self._node,
            flatten(map(as_ours, listed)),
            _optional_names("input_columns", input_columns),
            _optional_names("output_columns", output_columns),
            checks.workers(num_parallel_workers),
            checks.flag("python_multiprocessing", python_multiprocessing),
            None if draws is None else checks.choice("draws", draws, ("same", "independent")),
        )
        if node.geometry:
            check_draws(node, config._chosen_seed() is not None)
        return Dataset(node) if column_order is None else Dataset(node).project(column_order)

    def batch(
        self,
        batch_size: int | Function,
        drop_remainder: bool = False,
        num_parallel_workers: int | None = None,
        *,
        per_batch_map: Function | None = None,
        input_columns: Names | None = None,
        output_columns: Names | None = None,
        python_multiprocessing: bool = False,
        pad_info: Mapping[str, Any] | None = None,
        column_order: Names | None = None,
        max_rowsize: object = None,
    ) -> Dataset:
        """Stacks rows on a new first axis. `batch_size` may be a function of a `BatchInfo`.

        `per_batch_map` gets a list for each of `input_columns` and then a `BatchInfo`, and returns a tuple of lists,
        which `output_columns` names. `pad_info` is as for `padded_batch`.
        """
        if per_batch_map is not None and not callable(per_batch_map):
            raise TypeError(f"per_batch_map must be a function, not {per_batch_map!r}")
        if per_batch_map is None and input_columns is not None:
            raise ValueError("input_columns are those of per_batch_map; give that too")
        workers = checks.workers(num_parallel_workers)
        in_processes = checks.flag("python_multiprocessing", python_multiprocessing)
        function = None
        if per_batch_map is not None:
            function = RowFunction("batch", [per_batch_map], batch.PerBatch(per_batch_map), in_processes)
        arguments = {
            "size": batch.size(batch_size),
            "drop_remainder": checks.flag("drop_remainder", drop_remainder),
            "padding": batch.padding(pad_info),
            "function": function,
            "input_columns": _optional_names("input_columns", input_columns),
            "output_columns": _optional_names("output_columns", output_columns),
        }
        shown = {"drop_remainder": drop_remainder or None, "pad_info": pad_info, "per_batch_map": per_batch_map}
        call = Call("batch", (batch_size,), {**shown, "num_parallel_workers": workers})
        node = Node([self._node], [Step("batch", arguments, Workers(workers, function is not None))], call)
        return BatchDataset(node) if column_order is None else Dataset(node).project(column_order)

    def padded_batch(
        self,
        batch_size: int | Function,
        drop_remainder: bool = False,
        num_parallel_workers: int | None = None,
        pad_info: Mapping[str, Any] | None = None,
    ) -> Dataset:
        """Pads or cuts rows to one shape, then stacks them.

        `pad_info` is ``{column: (shape, value)}``, where ``None`` for the shape or an axis means the batch's largest.
        ``{}`` pads every column with zeros.
        """
        return self.batch(batch_size, drop_remainder, num_parallel_workers, pad_info=pad_info)

    def bucket_batch_by_length(
        self,
        column_names: Names,
        bucket_boundaries: Sequence[int],
        bucket_batch_sizes: Sequence[int],
        element_length_function: Function | None = None,
        pad_info: Mapping[str, Any] | None = None,
        pad_to_bucket_boundary: bool = False,
        drop_remainder: bool = False,
    ) -> Dataset:
        """Sorts rows into buckets by length, and gives a batch whenever one is full.

        Each boundary begins a bucket, so there is one more size. The length is `element_length_function` of
        `column_names`, by default the one column's first axis. `pad_info` is as for `padded_batch`; without it
        every column is padded with zeros. With `pad_to_bucket_boundary` an axis of ``None`` gets the bucket's greatest
        length.
        """
        columns = checks.names("column_names", column_names)
        length = element_length_function
        if not (length is None or callable(length)):
            raise TypeError(f"element_length_function must be a function, not {length!r}")
        if length is None and len(columns) > 1:
            raise ValueError("the length of several columns needs an element_length_function")
        boundaries = [checks.integer("a boundary", one, 1) for one in bucket_boundaries]
        sizes = [checks.integer("a batch size", one, 1, checks.INT32_MAX) for one in bucket_batch_sizes]
        if not boundaries or boundaries != sorted(set(boundaries)) or len(sizes) != len(boundaries) + 1:
            raise ValueError("bucket_boundaries must rise, and bucket_batch_sizes have one more entry")
        arguments = {
            "columns": columns,
            "length": None if length is None else RowFunction("length", [length], InTurn([length, np.int64])),
            "boundaries": boundaries,
            "sizes": sizes,
            "padding": batch.padding({} if pad_info is None else pad_info),
            "pad_to_boundary": checks.flag("pad_to_bucket_boundary", pad_to_bucket_boundary),
            "drop_remainder": checks.flag("drop_remainder", drop_remainder),
        }
        call = Call("bucket_batch_by_length", (columns, boundaries, sizes), {"pad_info": pad_info})
        return Dataset(Node([self._node], [Step("bucket", arguments, Workers(None, length is not None))], call))

    def filter(
        self, predicate: Function, input_columns: Names | None = None, num_parallel_workers: int | None = None
    ) -> Dataset:
        """Keeps the rows for which `predicate` of `input_columns`, by default all, is true."""
        if not callable(predicate):
            raise TypeError(f"predicate must be a function, not {predicate!r}")
        inputs = _optional_names("input_columns", input_columns)
        workers = checks.workers(num_parallel_workers)
        arguments = {"predicate": RowFunction("filter", [predicate], Verdict(predicate)), "input_columns": inputs}
        call = Call("filter", (predicate,), {"input_columns": inputs, "num_parallel_workers": workers})
        return Dataset(Node([self._node], [Step("filter", arguments, Workers(workers, run_user_code=True))], call))

    def repeat(self, count: int | None = None) -> Dataset:
        """Makes one epoch of `count` epochs, or with ``None`` or -1 of endlessly many."""
        return RepeatDataset(self._node.then("repeat", count=_count_or_all("count", count)))

    def shuffle(self, buffer_size: int) -> Dataset:
        """Shuffles through a buffer of this many rows."""
        size = checks.integer("buffer_size", buffer_size, 2, checks.INT32_MAX)
        return Dataset(self._node.then("shuffle", buffer_size=size))

    def project(self, columns: Names) -> Dataset:
        """Keeps these columns, in this order."""
        return Dataset(self._node.then("project", columns=checks.names("columns", columns)))

    def rename(self, input_columns: Names, output_columns: Names) -> Dataset:
        """Renames columns in place."""
        old = checks.names("input_columns", input_columns)
        new = checks.names("output_columns", output_columns)
        if len(old) != len(new):
            raise ValueError("input_columns and output_columns must be equally long")
        return Dataset(self._node.then("rename", input_columns=old, output_columns=new))

    def take(self, count: int = -1) -> Dataset:
        """Ends each epoch after `count` rows; -1 means all. To hold shuffled rows out, use `split`."""
        limit = _count_or_all("count", checks.integer("count", count, -1))
        return self.skip(0) if limit is None else Dataset(Cut(self._node, "take", limit))

    def skip(self, count: int) -> Dataset:
        """Leaves out the first `count` rows of each epoch. To hold shuffled rows out, use `split`."""
        return Dataset(Cut(self._node, "skip", checks.integer("count", count)))

    def shard(self, num_shards: int, shard_id: int, *, equal_shards: bool = True) -> Dataset:
        """Takes the rows or batches at positions `shard_id`, ``shard_id + num_shards`` and so on.

        A short share is filled up from the start of the epoch, unless `equal_shards` is ``False``. All ranks need the
        same seed, or none. It cannot follow a filter, or a generator that cannot be indexed.
        """
        count = checks.integer("num_shards", num_shards, 1, checks.INT32_MAX)
        rank = checks.integer("shard_id", shard_id, 0, count - 1)
        equal = checks.flag("equal_shards", equal_shards)
        call = Call("shard", (count, rank), {"equal_shards": None if equal else False})
        return Dataset(Node([self._node], [Step("shard", {"count": count, "id": rank, "equal": equal})], call))

    def pack(
        self,
        columns: Names,
        length: int,
        mode: str = "cut",
        *,
        overlap: int = 0,
        eos: float | Mapping[str, float] | None = None,
        pad: float | Mapping[str, float] = 0,
        mask_first: Names | None = None,
        segments: int | None = None,
        too_long: str = "raise",
    ) -> PackedDataset:
        """Packs rows of tokens into sequences of `length`, with ``position_ids`` and ``actual_seq_len``.

        The rows are those of a `MindDataset`, unsharded and unchanged. The packs are shuffled if the rows are.

        Args:
            columns: Arrays of one axis, equally long in each row. Other columns are left out.
            length: The tokens of a pack.
            mode: ``"cut"`` joins all rows and cuts them into windows. ``"whole"`` keeps each row in one pack.
            overlap: How many of a pack's last tokens serve only as targets. When cutting, the next begins with them.
            eos: The token that follows each row, or a value for each column. Labels get the token unless their last
                is -100, and masks repeat their last value.
            pad: The token that fills the rest of a whole pack, or values by column. Labels get -100, and masks 0.
            mask_first: More columns in which each piece's first value becomes the padding, as it does in labels and
                in masks of the loss. ``[]`` leaves even those alone, for labels that are shifted already.
            segments: The entries of ``actual_seq_len``. By default 128, or as many times that as a pack needs.
            too_long: For a row that no whole pack holds: ``"raise"``, ``"drop"``, ``"truncate"`` or ``"split"``.
        """
        names = checks.names("columns", columns)
        settings = {
            "columns": names,
            "length": checks.integer("length", length, 1),
            "mode": checks.choice("mode", mode, ("cut", "whole")),
            "overlap": checks.integer("overlap", overlap, 0, length - 1),
            **pack.token_or_by_column("eos", eos, None),
            **pack.token_or_by_column("pad", pad, 0),
            "mask_first": [] if mask_first in ([], ()) else _optional_names("mask_first", mask_first),
            "segments": checks.optional_integer("segments", segments, 1),
            "too_long": checks.choice("too_long", too_long, ("raise", "drop", "truncate", "split")),
        }
        shown = {"mode": mode, "overlap": overlap or None, "eos": eos, "pad": pad or None, "mask_first": mask_first}
        return PackedDataset(pack.Pack(self._node, settings, Call("pack", (names, length), {**shown})))

    def for_mindformers(self, micro_batches: int = 1) -> Dataset:
        """Turns batches of packed ``input_ids`` and ``labels`` into the five int32 columns that MindFormers takes.

        Labels are shifted to be each token's target, ``loss_mask`` is 1 where there is one, and ``actual_seq_len``
        counts on through each of the batch's `micro_batches`.
        """
        layout = pack.ForMindFormers(checks.integer("micro_batches", micro_batches, 1))
        return self.map(layout, layout.TAKEN, layout.MADE, num_parallel_workers=1).project(layout.MADE)

    def concat(self, datasets: Dataset | Sequence[Dataset]) -> Dataset:
        """Gives this dataset's rows and then the others'. They need the same columns, and the same classes."""
        return ConcatDataset(sharding.Concat([self._node, *_nodes(datasets)]))

    __add__ = concat

    def zip(self, datasets: Dataset | Sequence[Dataset]) -> Dataset:
        """Puts the others' columns beside this dataset's, as far as the shortest goes."""
        return _zipped([self._node, *_nodes(datasets)])

    def split(self, sizes: Sequence[int] | Sequence[float], randomize: bool = True) -> tuple[_Shardable, ...]:
        """Cuts the rows into splits, by counts or by fractions. Each has the same rows in every epoch."""
        return tuple(map(_Shardable, sharding.split(self._node, sizes, checks.flag("randomize", randomize))))

    def apply(self, apply_func: Callable[[Dataset], Dataset]) -> Dataset:
        """Returns ``apply_func(self)``."""
        if not callable(apply_func):
            raise TypeError(f"apply_func must be a function, not {apply_func!r}")
        result = apply_func(self)
        if not isinstance(result, Dataset):
            raise TypeError(f"apply_func must return a dataset, not {type(result).__name__}")
        return result


def _nodes(datasets: object) -> list[Node]:
    listed: list[Any] = list(datasets) if isinstance(datasets, (list, tuple)) else [datasets]
    if not all(isinstance(dataset, Dataset) for dataset in listed):
        raise TypeError("datasets must be a dataset of mindrecord.dataset, or a list of them")
    return [dataset._node for dataset in listed]


def _zipped(nodes: list[Node]) -> Dataset:
    return Dataset(Node(nodes, [Step("zip", {})], Call("zip")))


class BatchDataset(Dataset):
    """What `Dataset.batch` returns."""


class RepeatDataset(Dataset):
    """What `Dataset.repeat` returns."""


class PackedDataset(Dataset):
    """What `Dataset.pack` returns."""

    _node: pack.Pack

    def describe(self) -> dict[str, int]:
        """Returns an epoch's ``rows``, ``tokens`` and ``packs``, the rows ``too_long`` and the tokens ``left_out``."""
        return dict(self._node.counts)


class _Shardable(Dataset):
    _node: sharding.Shardable

    def use_sampler(self, new_sampler: DistributedSampler) -> None:
        """Shards this dataset, in place."""
        self._node.use_sampler(new_sampler)

    add_sampler = use_sampler


class ConcatDataset(_Shardable):
    """What `Dataset.concat` returns. Sharding it repeats no row."""


def zip(datasets: Sequence[Dataset]) -> Dataset:
    """Puts the columns of several datasets side by side, as far as the shortest goes."""
    nodes = _nodes(datasets)
    if len(nodes) < 2:
        raise ValueError("zip needs at least two datasets")
    return _zipped(nodes)
