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
    """A data pipeline: a source of rows, and the steps that are applied to them.

    Start from a source such as `MindDataset`. Methods such as `map` and `batch` return a new dataset and leave this one
    as it is. The rows are read only when you iterate.

    The rows and their order depend only on the data, the steps and the seed, never on the number of workers.
    `len(dataset)` is the size of an epoch, `dataset[i]` is a row of the first epoch, and `print(dataset)` lists the
    steps.

    An invalid argument raises `TypeError` or `ValueError` at once. A problem with the data or with a column name raises
    `RuntimeError` when the dataset is used. So does an exception in your own function: the message names the step, the
    file and the row, and the original exception is its `__cause__`.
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
        """Applies transforms or Python functions to each row.

        Built-in transforms run in native code, and consecutive ones are fused. Everything from the first Python
        function on runs in Python, so put built-in transforms first where you can.

        Built-in steps also work ahead into the next epoch. Your own functions run only once you ask for that epoch, so
        you can change them in between.

        ```python
        dataset = dataset.map([vision.Decode(), vision.Resize(256), vision.CenterCrop(224)], "image")
        ```

        Args:
            operations: A transform or function, or a list of them to apply in order. A function takes one NumPy array
                for each input column, and returns one value, or a tuple for several columns. MindSpore's own transforms
                are replaced by the equivalent ones of mindrecord.
            input_columns: The column or columns to pass to the first operation. By default, the first column.
            output_columns: The names of the results. By default, those of the inputs. If there are as many results as
                inputs, each takes its input's place; otherwise the results come before the other columns.
            num_parallel_workers: The most workers that run this step at once. By default, built-in transforms use this
                rank's share of the host's cores, and Python functions up to 8 of those. With 1, a function gets the
                rows one at a time and in order, so it may keep state.
            python_multiprocessing: Run Python functions in worker processes instead of threads, which helps if they
                hold the GIL. In those processes `random`, NumPy and PyTorch are seeded anew for each row.
            draws: How random transforms relate to those of another `map`. With `"same"` on both maps, a transform makes
                the same random choices for a row in each, which keeps an image and its mask aligned. With
                `"independent"` the choices differ, as for two views in contrastive learning.
            column_order: The columns to keep afterwards, as in `project`.
            max_rowsize: Accepted for MindSpore's scripts, and ignored.
            cache: Accepted for MindSpore's scripts, and ignored.
            callbacks: Not supported. Passing any raises `ValueError`.
            offload: Accepted for MindSpore's scripts, and ignored.

        Raises:
            ValueError: A seed is set, two maps apply the same random crop, flip or other geometric transform to
                different columns, and `draws` does not say whether the columns belong together.
            TypeError: An operation is a transform of MindSpore's that mindrecord does not have.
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
        """Combines consecutive rows into batches, by stacking each column on a new first axis.

        A column must have the same shape in all rows of a batch. Otherwise, use `padded_batch`.

        Args:
            batch_size: The number of rows in a batch, or a function that takes a `BatchInfo` and returns it.
            drop_remainder: Leave out the last batch of an epoch if it has fewer rows than the others.
            num_parallel_workers: The most workers that run this step at once. The default is as for `map`.
            per_batch_map: A function that is applied to each batch before it is stacked. It takes a list of values for
                each of `input_columns`, followed by a `BatchInfo`, and returns a tuple with a list for each output
                column.
            input_columns: The columns to pass to `per_batch_map`. By default, all.
            output_columns: The names of the results of `per_batch_map`. By default, those of its inputs.
            python_multiprocessing: Run `per_batch_map` in worker processes instead of threads.
            pad_info: How to pad, as `{column: (shape, value)}`. See `padded_batch`.
            column_order: The columns to keep afterwards, as in `project`.
            max_rowsize: Accepted for MindSpore's scripts, and ignored.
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
        """Combines rows of different shapes into batches, by padding each at its end.

        Args:
            batch_size: The number of rows in a batch, or a function that takes a `BatchInfo` and returns it.
            drop_remainder: Leave out the last batch of an epoch if it has fewer rows than the others.
            num_parallel_workers: The most threads that assemble batches at once. By default, this rank's share of the
                host's cores.
            pad_info: `{column: (shape, value)}` pads that column to `shape` with `value`, and **truncates** what is
                longer. `None` for the shape, or for one axis, means the longest in the batch; for the value it means 0
                or an empty string. An integer column must be able to hold the value, so cast unsigned labels before you
                pad them with -100. `{}` pads every column to its longest, and the default, `None`, pads nothing.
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
        """Batches rows of similar length together, so that they need little padding.

        Each row goes into the bucket for its length, and a bucket becomes a batch as soon as it is full. Since the
        number of batches depends on the rows, `get_dataset_size` and resuming have to read them.

        Args:
            column_names: The column or columns that give a row's length.
            bucket_boundaries: Increasing lengths at which a new bucket starts. `[10, 20]` makes three buckets: below
                10, from 10 to 19, and from 20 on.
            bucket_batch_sizes: The batch size of each bucket, so one more entry than there are boundaries.
            element_length_function: A function that takes those columns and returns the length. By default it is the
                size of the first axis of the only column.
            pad_info: How to pad, as in `padded_batch`. By default every column is padded with zeros.
            pad_to_bucket_boundary: Pad each axis that `pad_info` gives as `None` to the greatest length of the bucket,
                instead of the longest in the batch. No row may then fall into the last bucket.
            drop_remainder: Leave out the buckets that are not full at the end of an epoch.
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
        """Keeps only the rows for which a function returns true.

        `get_dataset_size` and resuming then have to read the rows. For a condition on stored numbers or strings, the
        `where` argument of `MindDataset` is faster and keeps sizes known.

        Args:
            predicate: A function that takes one NumPy array for each input column.
            input_columns: The columns to pass to it. By default, all.
            num_parallel_workers: The most threads that call it at once. The default is as for `map`.
        """
        if not callable(predicate):
            raise TypeError(f"predicate must be a function, not {predicate!r}")
        inputs = _optional_names("input_columns", input_columns)
        workers = checks.workers(num_parallel_workers)
        arguments = {"predicate": RowFunction("filter", [predicate], Verdict(predicate)), "input_columns": inputs}
        call = Call("filter", (predicate,), {"input_columns": inputs, "num_parallel_workers": workers})
        return Dataset(Node([self._node], [Step("filter", arguments, Workers(workers, run_user_code=True))], call))

    def repeat(self, count: int | None = None) -> Dataset:
        """Repeats the dataset, so that one epoch goes through it several times. Each pass is shuffled anew.

        Args:
            count: The number of passes. `None` or -1 repeats forever.
        """
        return RepeatDataset(self._node.then("repeat", count=_count_or_all("count", count)))

    def shuffle(self, buffer_size: int) -> Dataset:
        """Shuffles the rows through a buffer, from which each next row is picked at random.

        You rarely need it, since sources shuffle all of their rows by default.

        Args:
            buffer_size: The number of rows in the buffer, at least 2. A larger one mixes better.
        """
        size = checks.integer("buffer_size", buffer_size, 2, checks.INT32_MAX)
        return Dataset(self._node.then("shuffle", buffer_size=size))

    def project(self, columns: Names) -> Dataset:
        """Selects and reorders columns.

        Args:
            columns: The columns to keep, in the order that you want.
        """
        return Dataset(self._node.then("project", columns=checks.names("columns", columns)))

    def rename(self, input_columns: Names, output_columns: Names) -> Dataset:
        """Renames columns. They keep their positions.

        Args:
            input_columns: The present name or names.
            output_columns: The new name of each.
        """
        old = checks.names("input_columns", input_columns)
        new = checks.names("output_columns", output_columns)
        if len(old) != len(new):
            raise ValueError("input_columns and output_columns must be equally long")
        return Dataset(self._node.then("rename", input_columns=old, output_columns=new))

    def take(self, count: int = -1) -> Dataset:
        """Keeps only the first rows of each epoch, or the first batches if it follows `batch`.

        To hold out a validation set, use `split`. With `take` and `skip` on the same shuffled rows the two sets would
        overlap, so reading them raises `ValueError`.

        Args:
            count: How many to keep. -1 means all.
        """
        limit = _count_or_all("count", checks.integer("count", count, -1))
        return self.skip(0) if limit is None else Dataset(Cut(self._node, "take", limit))

    def skip(self, count: int) -> Dataset:
        """Leaves out the first rows of each epoch, or the first batches if it follows `batch`.

        To hold out a validation set, use `split`; see `take`.

        Args:
            count: How many to leave out.
        """
        return Dataset(Cut(self._node, "skip", checks.integer("count", count)))

    def shard(self, num_shards: int, shard_id: int, *, equal_shards: bool = True) -> Dataset:
        """Keeps one rank's share: the rows or batches at positions `shard_id`, `shard_id + num_shards` and so on.

        Use it where the source cannot do the sharding, as after `pack` or `mix`. All ranks need the same seed, or none.
        It cannot follow a `filter`, or a generator that cannot be indexed.

        Args:
            num_shards: The number of ranks.
            shard_id: This process's rank, from 0 to `num_shards - 1`.
            equal_shards: Fill up short shares with rows from the start of the epoch, so that all ranks take the same
                number of steps. With `False` each row comes exactly once, as evaluation needs.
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
        """Packs rows of tokens into sequences of one length, for training a language model.

        Call it on a `MindDataset`. `where`, `split` and `concat` may come before it, but not `map`, `filter` or
        sharding; use `shard` afterwards. The packs are shuffled if the rows are. Packing goes by the rows' stored
        lengths, so it starts quickly on a dataset of any size. Files that have none, such as MindSpore's, are read once
        first; `mindrecord repair --add-lengths` avoids that.

        A row, or the part of one that lies in a pack, is a *piece*. What is added to a column follows from the column's
        name, so that packing creates no false targets:

        | Column | After a row, with `eos` | Padding | First value of a piece |
        |---|---|---|---|
        | `input_ids`, `tokens`, or else the first that is not listed below | `eos` | `pad` | kept |
        | `labels`, `*_labels`, `targets` | `eos`, or -100 if the last label is | -100 | -100 |
        | `loss_mask`, `completion_mask`, weights | the last value | 0 | 0 |
        | `attention_mask`, `token_type_ids` | the last value | 0 | kept |

        `targets` counts as labels only if it holds integers and another column holds the tokens.
        Unsigned labels are widened to hold -100. For an integer column of any other name, give `eos` and `pad` as
        dicts, unless they are 0.

        Cutting keeps up to 32 MB of lengths in memory. Whole packing, `where` and `split` each keep 8 bytes for a row.

        Args:
            columns: The columns to pack. Each holds arrays with one axis, and within a row they must be equally long.
                Other columns are left out.
            length: The number of tokens in a pack.
            mode: `"cut"`, for pretraining, joins the rows in their stored order and cuts them into windows. With
                shuffling, the cuts move in each epoch. `"whole"`, for fine-tuning, keeps each row in one pack and pads
                the rest.
            overlap: The number of tokens at the end of a pack that serve only as targets. When cutting, the next window
                starts with them. For a model with 4,096 positions that shifts its labels, use `length=4097, overlap=1`.
            eos: A token to put after each row that does not end in it already, or a dict with a value for each column.
                By default, none. If a sample of the rows shows that some have the token, all rows are read first to
                find out which, so leave `eos` out if they all have it. Beyond a million tokens the sample can miss a
                rare row that has the token, and that row gets a second one.
            pad: The token that fills the rest of a whole pack, or a dict of values by column.
            mask_first: Further columns in which the first value of each piece is replaced by the padding. `[]` turns
                that off for all columns, which labels that are shifted already need.
            segments: The length of `actual_seq_len`, if the model needs a fixed one. A whole pack then holds fewer
                pieces, and a window with more is an error. By default it is the smallest multiple of 128 that is enough
                for every pack, or one for each token when more than 33 million rows are cut.
            too_long: What to do with a row that is longer than a whole pack: `"raise"`, or `"drop"`, `"truncate"` or
                `"split"` with a warning that counts such rows.

        Returns:
            A dataset with the packed columns and two `int32` columns, which describe the first `length - overlap`
            tokens. `position_ids` starts at 0 with each piece. `actual_seq_len` lists where each piece ends, and
            repeats the last end to fill its length. Padding counts as a piece.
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
        """Converts batches of packed `input_ids` and `labels` to the inputs of MindFormers' models.

        Call it after `pack` and `batch`.

        Args:
            micro_batches: The number of micro-batches into which the model cuts a batch. It must divide the batch size.

        Returns:
            A dataset with the `int32` columns `input_ids`, `labels`, `loss_mask`, `position_ids` and `actual_seq_len`.
            The labels are shifted by one, so that each is its token's target. `loss_mask` is 1 where there is a target,
            and `actual_seq_len` counts on from one sequence to the next within a micro-batch.
        """
        layout = pack.ForMindFormers(checks.integer("micro_batches", micro_batches, 1))
        return self.map(layout, layout.TAKEN, layout.MADE, num_parallel_workers=1).project(layout.MADE)

    def concat(self, datasets: Dataset | Sequence[Dataset]) -> Dataset:
        """Appends other datasets: an epoch has this one's rows, and then theirs. `a + b` does the same.

        To shard the result, call its `use_sampler` with a `DistributedSampler`. To interleave datasets, use `mix`.

        Args:
            datasets: A dataset or a list of them. All need the same columns in the same order, and their labels must
                stand for the same classes.
        """
        return ConcatDataset(sharding.Concat([self._node, *_nodes(datasets)]))

    __add__ = concat

    def zip(self, datasets: Dataset | Sequence[Dataset]) -> Dataset:
        """Joins datasets side by side: each row gets the columns of all of them. It ends with the shortest.

        Args:
            datasets: A dataset or a list of them. No two may have a column of the same name.
        """
        return _zipped([self._node, *_nodes(datasets)])

    def split(self, sizes: Sequence[int] | Sequence[float], randomize: bool = True) -> tuple[_Shardable, ...]:
        """Splits the rows into datasets that have none in common, such as a training and a validation set.

        Each split has the same rows in every epoch and, given the same seed or none, in every process. To shard a
        split, call its `use_sampler` with a `DistributedSampler`.

        A shuffled split takes 10 bytes of memory for each row, and more if it follows `batch` or `zip`.

        Args:
            sizes: Row counts that add up to the size of the dataset, or fractions that add up to 1.
            randomize: Assign the rows at random, by the seed that is set now. With `False` each split is a consecutive
                range.

        Returns:
            One dataset for each size.

        Raises:
            RuntimeError: The counts do not add up, a split would be empty, or the dataset is sharded already.
        """
        return tuple(map(_Shardable, sharding.split(self._node, sizes, checks.flag("randomize", randomize))))

    def apply(self, apply_func: Callable[[Dataset], Dataset]) -> Dataset:
        """Returns `apply_func(self)`, so that a function that adds several steps can be part of a chain of calls.

        Args:
            apply_func: A function that takes a dataset and returns one.
        """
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
    """The type of dataset that `Dataset.batch` returns."""


class RepeatDataset(Dataset):
    """The type of dataset that `Dataset.repeat` returns."""


class PackedDataset(Dataset):
    """The type of dataset that `Dataset.pack` returns."""

    _node: pack.Pack

    def describe(self) -> dict[str, int]:
        """Counts what one epoch holds.

        Returns:
            A dict with the number of input `rows`, their `tokens` (with end tokens), the `packs` that they make, the
            rows that are `too_long` for a pack, and the tokens that are `left_out` of all packs.
        """
        return dict(self._node.counts)


class _Shardable(Dataset):
    _node: sharding.Shardable

    def use_sampler(self, new_sampler: DistributedSampler) -> None:
        """Shards this dataset among ranks. It changes the dataset in place.

        Args:
            new_sampler: A `DistributedSampler` without `num_samples` or a child.

        Raises:
            RuntimeError: An earlier step is sharded already.
        """
        self._node.use_sampler(new_sampler)

    add_sampler = use_sampler


class ConcatDataset(_Shardable):
    """The type of dataset that `Dataset.concat` returns. When `use_sampler` shards it, no row is repeated."""


def zip(datasets: Sequence[Dataset]) -> Dataset:
    """Joins datasets side by side: each row gets the columns of all of them. It ends with the shortest.

    Args:
        datasets: Two or more datasets. No two may have a column of the same name.
    """
    nodes = _nodes(datasets)
    if len(nodes) < 2:
        raise ValueError("zip needs at least two datasets")
    return _zipped(nodes)
