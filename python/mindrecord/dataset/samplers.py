"""Samplers, which choose the rows of each epoch and their order."""

from __future__ import annotations

import dataclasses
import itertools
import math
import operator
from collections.abc import Iterable, Iterator, Sequence
from enum import Enum
from typing import Any, Callable, Protocol, Union

import numpy as np

from .._base import checks
from .._base.text import call_text
from . import config


@dataclasses.dataclass
class _Picker:
    """A function that returns an epoch's row numbers.

    If `length` is set, it is called with the number of the epoch, and otherwise with the number of rows to pick from.
    """

    pick: Callable[[int], Any]
    length: int | None = None

    def __call__(self, argument: int) -> Any:
        return np.ascontiguousarray(self.pick(argument), np.int64).view(np.uint64)


# What the engine takes.
SamplerSpec = Union[dict[str, Any], _Picker]


class Shuffle(str, Enum):
    """What a source shuffles in each epoch. Pass a member as its `shuffle` argument."""

    FALSE = "false"
    """Nothing: rows come in stored order. `shuffle=False` means this."""
    ADAPTIVE = "adaptive"
    """All rows. Above 100 million rows the order is computed, and takes no memory. `shuffle=True` means this."""
    GLOBAL = "global"
    """All rows, which takes 4 bytes of memory for each."""
    PARTIAL = "partial"
    """The order of the files, and then the rows within windows of a million."""
    FILES = "files"
    """The order of the files. The rows of each stay in order."""
    INFILE = "infile"
    """The rows within each file. The files stay in order."""


class _Source(Protocol):
    """What a sampler may ask of the rows that it picks from."""

    sampler: Sampler
    # How ranks are dealt their rows, whether short shards wrap, and the rows that a shuffle keeps together.
    share: str
    equal: bool
    block: int | None
    # Whether it tells by itself which indices are rows.
    takes_any_index: bool

    def count_rows(self) -> int: ...
    def class_rows(self, column: str) -> list[list[int]]: ...


def _level(shuffle: object) -> Shuffle:
    if isinstance(shuffle, Shuffle):
        return shuffle
    # MindSpore's own enum, in a script that has changed only some of its imports.
    if isinstance(shuffle, Enum) and shuffle.name in Shuffle.__members__:
        return Shuffle[shuffle.name]
    return Shuffle.ADAPTIVE if shuffle is None or checks.flag("shuffle", shuffle) else Shuffle.FALSE


def _shuffle_spec(level: Shuffle, source: _Source) -> object:
    shuffles_all = level in (Shuffle.ADAPTIVE, Shuffle.GLOBAL)
    return {"blocks": source.block} if source.block and shuffles_all else level.value


class Sampler:
    """The base class of samplers, which choose the rows of each epoch and their order.

    To write your own, subclass it and yield row numbers from `__iter__`, which is called once for each epoch. By then,
    `self.dataset_size` is the number of rows to choose from. A number that is out of range is an error, except
    that a `GeneratorDataset` passes the numbers to its source's `__getitem__` as they are.

    Args:
        num_samples: The most rows in an epoch. `None` or 0 means no limit.
    """

    # Defaults, because users' classes often leave out the call of this constructor.
    num_samples: int | None = None
    child_sampler: Sampler | None = None
    dataset_size = 0

    def __init__(self, num_samples: int | None = None) -> None:
        self.num_samples = checks.optional_integer("num_samples", num_samples)

    def __iter__(self) -> Iterator[int]:
        raise TypeError(f"{type(self).__name__} cannot be iterated: give it to a dataset, or define __iter__")

    def add_child(self, sampler: Sampler) -> None:
        """Chains two samplers: this one then chooses among the rows that `sampler` gives.

        Args:
            sampler: The sampler that is applied first.

        Raises:
            RuntimeError: This sampler has a child already.
        """
        if self.child_sampler is not None:
            raise RuntimeError("the sampler has a child already")
        self.child_sampler = _as_sampler(sampler)

    def get_child(self) -> Sampler | None:
        """Returns the sampler that `add_child` has set, or `None`."""
        return self.child_sampler

    def get_num_samples(self) -> int | None:
        """Returns the `num_samples` that the sampler was given."""
        return self.num_samples

    def __repr__(self) -> str:
        shown = {name: value for name, value in vars(self).items() if not name.startswith("_")}
        return call_text(type(self).__name__, **shown)

    def _chain(self) -> list[Sampler]:
        """This sampler after those that it picks from."""
        return [*(self.child_sampler._chain() if self.child_sampler is not None else []), self]

    def _limit(self) -> list[SamplerSpec]:
        return [{"range": {"start": 0, "count": self.num_samples}}] if self.num_samples else []

    def _specs(self, source: _Source) -> list[SamplerSpec]:
        is_judged_by_source = source.takes_any_index and len(source.sampler._chain()) == 1

        def pick(rows: int) -> list[int]:
            self.dataset_size = rows
            picks = map(operator.index, itertools.islice(self, self.num_samples or None))
            if is_judged_by_source:
                return list(picks)
            chosen = [row + rows if -rows <= row < 0 else row for row in picks]
            if min(chosen, default=0) < 0:
                raise IndexError(f"the sampler gave row {min(chosen)}, but there are {rows} rows")
            return chosen

        return [_Picker(pick)]


class _ByEpoch(Sampler):
    """A sampler whose rows `pick` computes from the number of the epoch. There must always be `length` of them."""

    def __init__(self, length: int, pick: Callable[[int], Any]) -> None:
        self._picker = _Picker(pick, length)

    def _specs(self, source: _Source) -> list[SamplerSpec]:
        return [self._picker]


class _IterableSampler(Sampler):
    def __init__(self, rows: Iterable[int]) -> None:
        # An iterator would be empty from the second epoch on.
        self._rows = list(rows) if isinstance(rows, Iterator) and type(rows).__module__ == "builtins" else rows

    def __iter__(self) -> Iterator[int]:
        return iter(self._rows)


def _as_sampler(given: Any) -> Sampler:
    if isinstance(given, Sampler):
        return given
    if isinstance(given, int) and not isinstance(given, bool):
        return SubsetSampler([given])
    if isinstance(given, str) or not isinstance(given, Iterable) or type(given).__module__.startswith("mindspore."):
        raise TypeError(f"a sampler is one from mindrecord.dataset, or row numbers to iterate over, not {given!r}")
    return _IterableSampler(given)


class SequentialSampler(Sampler):
    """Gives consecutive rows in stored order.

    Args:
        start_index: The number of the first row. By default, 0.
        num_samples: The most rows in an epoch. `None` or 0 means no limit.
    """

    def __init__(self, start_index: int | None = None, num_samples: int | None = None) -> None:
        super().__init__(num_samples)
        self.start_index = checks.optional_integer("start_index", start_index) or 0

    def _specs(self, source: _Source) -> list[SamplerSpec]:
        if self.start_index > 0 and self.start_index >= (rows := source.count_rows()):
            raise RuntimeError(f"the sampler starts at row {self.start_index}, but the dataset has {rows} rows")
        return [{"range": {"start": self.start_index, "count": self.num_samples or None}}]


class RandomSampler(Sampler):
    """Gives the rows in a new random order in each epoch.

    Args:
        replacement: Draw each row independently, so that one may come several times in an epoch.
        num_samples: With replacement, the number of draws. Without, the most rows in an epoch. By default, the number
            of rows.
        shuffle: What to shuffle, if there is no replacement.
    """

    def __init__(
        self, replacement: bool = False, num_samples: int | None = None, shuffle: Shuffle = Shuffle.GLOBAL
    ) -> None:
        super().__init__(num_samples)
        self.replacement = checks.flag("replacement", replacement)
        self.shuffle = _level(shuffle)

    def _specs(self, source: _Source) -> list[SamplerSpec]:
        if self.replacement:
            return [{"draws": self.num_samples or None}]
        return [{"shuffled": _shuffle_spec(self.shuffle, source)}, *self._limit()]


class _Sample(RandomSampler):
    """The sampler for `num_samples` on a shuffled source.

    It is a class of its own because earlier releases drew these rows with replacement, and their resume states still
    do.
    """

    def _specs(self, source: _Source) -> list[SamplerSpec]:
        return [{"sample": {"shuffle": self.shuffle.value, "count": self.num_samples}}]


class DistributedSampler(Sampler):
    """Gives one rank's share of the rows, for data-parallel training.

    All ranks shuffle alike, by the seed that is set when the sampler is created, and each takes every `num_shards`-th
    row. Short shares are filled up from the start of the order, so that all ranks take the same number of steps. The
    order changes in each epoch by itself; there is no `set_epoch` to call.

    Args:
        num_shards: The number of ranks.
        shard_id: This process's rank, from 0 to `num_shards - 1`.
        shuffle: Whether to shuffle the rows before they are divided, or a `Shuffle` that says what to shuffle.
        num_samples: The most rows of this rank in an epoch. `None` or 0 means no limit.
        offset: With 0 or more, shares are not filled up, and the rows that are left over go to the ranks from this one
            on. Each rank then takes a consecutive block of a `MindDataset`.
    """

    def __init__(
        self,
        num_shards: int,
        shard_id: int,
        shuffle: bool | Shuffle = True,
        num_samples: int | None = None,
        offset: int = -1,
    ) -> None:
        super().__init__(num_samples)
        self.num_shards = checks.integer("num_shards", num_shards, 1, checks.INT32_MAX)
        self.shard_id = checks.integer("shard_id", shard_id, 0, self.num_shards - 1)
        self.shuffle = _level(shuffle)
        self.offset = checks.integer("offset", offset, -checks.INT32_MAX, self.num_shards)
        self._seed = config.get_seed()
        self._equal = True

    def _sharding(self, **changes: object) -> dict[str, object]:
        share = {"offset": self.offset} if self.offset >= 0 else "strided"
        ranks = {"count": self.num_shards, "id": self.shard_id, "limit": self.num_samples or None, "seed": self._seed}
        return {**ranks, "shuffle": self.shuffle.value, "share": share, "equal": self._equal, **changes}

    def _specs(self, source: _Source) -> list[SamplerSpec]:
        sharding = self._sharding(shuffle=_shuffle_spec(self.shuffle, source), equal=self._equal and source.equal)
        return [{"sharded": sharding if self.offset >= 0 else {**sharding, "share": source.share}}]


class SubsetSampler(Sampler):
    """Gives the listed rows, in the listed order.

    Args:
        indices: Row numbers. Negative ones count from the end. Iterating raises `RuntimeError` if one is out of range,
            or if there are more of them than rows.
        num_samples: The most rows in an epoch. `None` or 0 means no limit.
    """

    def __init__(self, indices: Iterable[int], num_samples: int | None = None) -> None:
        super().__init__(num_samples)
        listed = indices if isinstance(indices, Iterable) else [indices]
        self.indices = [checks.integer("an index", index, -checks.INT64_MAX) for index in listed]

    def _specs(self, source: _Source) -> list[SamplerSpec]:
        indices = self.indices[: self.num_samples or None]
        rows = source.count_rows()
        if len(indices) > rows:
            raise RuntimeError(f"the sampler has {len(indices)} indices, but the dataset only {rows} rows")
        return [{"subset": indices}]


class SubsetRandomSampler(SubsetSampler):
    """Gives the listed rows, in a new random order in each epoch.

    Args:
        indices: Row numbers, as for `SubsetSampler`.
        num_samples: Use only this many indices from the start of the list, as MindSpore does. They are the same in
            every epoch; for another sample each time, leave this out and call `take` on the dataset.
    """

    def _specs(self, source: _Source) -> list[SamplerSpec]:
        return [*super()._specs(source), {"reordered": None}]


class WeightedRandomSampler(Sampler):
    """Draws rows at random, each with a probability in proportion to its weight.

    Args:
        weights: A weight of 0 or more for each row. They need not add up to 1. Rows past the end of the list are never
            drawn.
        num_samples: The number of draws in an epoch. By default, the number of rows.
        replacement: Whether a row can be drawn again in the same epoch. Without it, an epoch has at most as many rows
            as there are weights above 0.
    """

    def __init__(self, weights: Sequence[float], num_samples: int | None = None, replacement: bool = True) -> None:
        super().__init__(num_samples)
        listed = list(weights) if isinstance(weights, Iterable) else [weights]
        if any(isinstance(weight, (str, bytes)) for weight in listed):
            raise TypeError("weights must be numbers")
        self.weights = [float(weight) for weight in listed]
        self.replacement = checks.flag("replacement", replacement)
        if not all(math.isfinite(weight) and weight >= 0 for weight in self.weights) or not any(self.weights):
            raise ValueError("weights must be finite and not negative, and one must be above 0")

    def _specs(self, source: _Source) -> list[SamplerSpec]:
        count = self.num_samples or None
        return [{"weighted": {"weights": self.weights, "count": count, "replacement": self.replacement}}]


class PKSampler(Sampler):
    """Gives the same number of rows from every class, one class after another.

    From a `MindDataset`, a row is repeated only if its class has too few. From other sources the rows are drawn at
    random with replacement, as in MindSpore.

    Args:
        num_val: The number of rows to take from each class.
        num_class: Not supported. It must be `None`.
        shuffle: For a `MindDataset`, take random rows of each class instead of its first ones. For other sources,
            shuffle the order of the classes.
        class_column: The column that holds the class. In a `MindDataset` it must be indexed.
        num_samples: The most rows in an epoch. `None` or 0 means no limit.
    """

    def __init__(
        self,
        num_val: int,
        num_class: None = None,
        shuffle: bool = False,
        class_column: str = "label",
        num_samples: int | None = None,
    ) -> None:
        super().__init__(num_samples)
        if num_class is not None:
            raise NotImplementedError("num_class is not supported; leave it out")
        if not isinstance(class_column, str):
            raise TypeError(f"class_column must be a column name, not {class_column!r}")
        self.num_val = checks.integer("num_val", num_val, 1, checks.INT32_MAX)
        self.shuffle = checks.flag("shuffle", shuffle)
        self.class_column = class_column

    def _specs(self, source: _Source) -> list[SamplerSpec]:
        if source.sampler._chain()[0] is not self:
            raise RuntimeError("PKSampler picks from all rows, so it cannot follow another sampler")
        step = {
            "classes": source.class_rows(self.class_column),
            "count": self.num_val,
            "shuffle": self.shuffle,
        }
        return [{"per_class": step}, *self._limit()]
