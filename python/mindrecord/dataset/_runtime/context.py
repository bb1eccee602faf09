"""What a pipeline is built with, and what must be closed after it has run."""

from __future__ import annotations

import copy
import itertools
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, Callable

from .. import config
from ..samplers import DistributedSampler, Shuffle
from .keeper import Keeper
from .seeds import iteration_seed, row_seed

if TYPE_CHECKING:
    from ... import _native
    from .processes import Processes

Row = tuple[Any, ...]
Runner = Callable[[list[Row], list[int]], Iterator[Row]]
Reader = Callable[[], tuple[Callable[[int], Iterator[Row]], Callable[[], None]]]


def default_workers(workers: int | None) -> int:
    return config.get_num_parallel_workers() if workers is None else workers


class Context:
    """One use of a pipeline. The plan that it has built works for as long as it lives.

    Args:
        seed: The seed of the iteration, by default the configured one or a random one.
        rank: The number of ranks, this rank, and whether shards are equal, for sources that are not sharded yet.
        processes: Whether functions get the worker processes that they ask for. Looking at a row needs none.
    """

    # Whether to build the plans of the first release, for its states.
    first_release = False

    def __init__(
        self, seed: int | None = None, rank: tuple[int, int, bool] | None = None, processes: bool = True
    ) -> None:
        # Ranks that have no seed still agree on the order that they share out.
        self.seeds = (iteration_seed(), config.get_seed()) if seed is None else (seed, seed)
        self.rank = rank
        self._processes = processes
        self._pools: list[tuple[str, Processes]] = []
        self._releases_asked: set[bool] = set()
        self.lend = Keeper().lend

    def unranked(self) -> Context:
        """The context for the inputs of a dataset that shards itself."""
        other = copy.copy(self)
        other.rank = None
        return other

    def sampler(self, shuffle: bool | Shuffle) -> DistributedSampler | None:
        """The sampler for the framework's rank, if there is one."""
        if self.rank is None:
            return None
        sampler = DistributedSampler(self.rank[0], self.rank[1], shuffle)
        sampler._equal, sampler._seed = self.rank[2], self.seeds[0]
        return sampler

    def share_of(self, plan: _native.Plan) -> _native.Plan:
        """The items of a plan that are for the framework's rank: all, if there is none."""
        return plan if self.rank is None else plan.shard(*self.rank)

    def is_first_release(self) -> bool:
        """For a node whose order was corrected after the first release."""
        self._releases_asked.add(self.first_release)
        return self.first_release

    def differs_by_release(self) -> bool:
        return bool(self._releases_asked)

    def again(self, first_release: bool) -> Context:
        """A context for building the same pipeline anew."""
        other = Context(0, self.rank, self._processes)
        other.seeds, other.first_release = self.seeds, first_release
        return other

    def runner(self, step: str, function: Callable[..., Row], workers: int, in_processes: bool) -> Runner:
        """Makes a function of one row into what the engine calls with many. `step` is the engine's name for it."""
        if in_processes and self._processes:
            from .processes import Processes  # It imports multiprocessing, which most pipelines never need.

            self._pools.append((step, Processes(function, workers)))
            return self.lend(self._pools[-1][1].run)

        def run(rows: list[Row], seeds: list[int]) -> Iterator[Row]:
            for row, seed in zip(rows, seeds):
                row_seed(seed)
                yield function(*row)

        return self.lend(run)

    def reader(self, start: Callable[[], Iterator[Row]]) -> Reader:
        """Makes a function that starts a pass into what the engine calls."""
        passes: dict[object, Iterator[Row]] = {}
        begin = self.lend(lambda key: passes.setdefault(key, start()))
        read = self.lend(lambda key, limit: itertools.islice(passes[key], limit))
        end = self.lend(passes.pop)
        return _reader(begin, read, end)

    def process_seconds(self) -> list[tuple[str, float]]:
        """The processor time of the worker processes of each step that has some."""
        return [(step, pool.cpu_seconds) for step, pool in self._pools]

    def close(self) -> None:
        for _, pool in self._pools:
            pool.close()


def _reader(begin: Callable[..., Any], read: Callable[..., Iterator[Row]], end: Callable[..., Any]) -> Reader:
    def start() -> tuple[Callable[[int], Iterator[Row]], Callable[[], None]]:
        begin(key := object())
        return lambda limit: read(key, limit), lambda: end(key)

    return start
