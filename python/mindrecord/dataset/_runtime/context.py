"""What a pipeline is built with, and what must be closed after it has run."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, Callable, Optional

from .. import config
from .keeper import Keeper
from .seeds import iteration_seed, row_seed

if TYPE_CHECKING:
    from .processes import Processes

Row = tuple[Any, ...]
Runner = Callable[[list[Row], list[int], Optional[int]], Iterator[Row]]
Reader = Callable[[], tuple[Callable[[int], Iterator[Row]], Callable[[], None]]]


class Context:
    """One use of a pipeline. The plan that it has built works for as long as it lives.

    Args:
        seed: The seed of the iteration, by default the configured one or a random one.
        rank: The number of ranks, this rank, and whether shards are equal, for sources that are not sharded yet.
        processes: Whether functions get the worker processes that they ask for. Looking at a row needs none.
    """

    # The last node of the pipeline, once its plan has been built.
    node: Any = None

    def __init__(
        self, seed: int | None = None, rank: tuple[int, int, bool] | None = None, processes: bool = True
    ) -> None:
        # Ranks that have no seed still agree on the order that they share out.
        self.seeds = (iteration_seed(), config.get_seed()) if seed is None else (seed, seed)
        self.rank = rank
        self.is_for_reading = processes
        self._pools: list[tuple[str, Processes]] = []
        self.lend = Keeper().lend

    def runner(self, step: str, function: Callable[..., Row], processes: int | None) -> Runner:
        """Makes a function of one row into what the engine calls with many. `step` is the engine's name for it."""
        if processes and self.is_for_reading:
            from .processes import Processes  # It imports multiprocessing, which most pipelines never need.

            self._pools.append((step, Processes(function, processes)))
            return self.lend(self._pools[-1][1].run)

        def run(rows: list[Row], seeds: list[int], worker: int | None) -> Iterator[Row]:
            for row, seed in zip(rows, seeds):
                row_seed(seed, worker)
                yield function(*row)

        return self.lend(run)

    def reader(self, start: Callable[[], Iterator[Row]]) -> Reader:
        """Makes a function that starts an epoch into what the engine calls."""
        epochs: dict[object, Iterator[Row]] = {}
        begin = self.lend(lambda key: epochs.setdefault(key, start()))
        read = self.lend(lambda key, limit: itertools.islice(epochs[key], limit))
        end = self.lend(epochs.pop)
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
