"""What a pipeline is built with, and what must be closed after it has run."""

from __future__ import annotations

import copy
import os
from collections.abc import Iterator
from typing import Any, Callable

from . import config
from ._transform import row_seed

Row = tuple[Any, ...]
Runner = Callable[[list[Row], list[int]], Iterator[Row]]


def iteration_seed() -> int:
    """The configured seed, or else a random one."""
    seed = config._chosen_seed()
    return int.from_bytes(os.urandom(4), "little") if seed is None else seed


def default_workers(workers: int | None) -> int:
    return config.get_num_parallel_workers() if workers is None else workers


class Context:
    """One use of a pipeline.

    Args:
        seed: The seed of the iteration.
        rank: The number of ranks, this rank, and whether shards are equal, for sources that are not sharded yet.
        processes: Whether functions get the worker processes that they ask for. Looking at a row needs none.
    """

    def __init__(self, seed: int, rank: tuple[int, int, bool] | None = None, processes: bool = True) -> None:
        self.seed = seed
        self.rank = rank
        self._processes = processes
        self._closers: list[Callable[[], None]] = []

    def unranked(self) -> Context:
        """The context for the inputs of a dataset that shards itself."""
        other = copy.copy(self)
        other.rank = None
        return other

    def runner(self, function: Callable[..., Row], workers: int, in_processes: bool) -> Runner:
        """Makes a function of one row into what the engine calls with many."""
        if in_processes and self._processes:
            from ._processes import Processes  # It imports multiprocessing, which most pipelines never need.

            pool = Processes(function, workers)
            self._closers.append(pool.close)
            return pool.run

        def run(rows: list[Row], seeds: list[int]) -> Iterator[Row]:
            for row, seed in zip(rows, seeds):
                row_seed(seed)
                yield function(*row)

        return run

    def close(self) -> None:
        while self._closers:
            self._closers.pop()()
