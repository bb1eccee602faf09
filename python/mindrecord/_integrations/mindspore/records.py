"""The order in which MindSpore reads files of records: TFRecord and CSV."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .facts import Declined
from .orders import Order, Reshuffled, Rows, twister

# A global shuffle is that of the files, and then a buffer of this many files' rows, but of no more than this many.
_BUFFERED_FILES = 4
_LARGEST_BUFFER = 10_000


class Reading(NamedTuple):
    """How a source reads files that have these numbers of rows."""

    counts: Sequence[int]
    workers: int
    shards: int
    shard: int
    # Whether the shards are equal runs of rows, rather than every so many files.
    by_rows: bool
    shuffles: bool

    def is_as_stored(self) -> bool:
        return self.shards == 1 and (len(self.counts) == 1 or (self.workers == 1 and not self.shuffles))

    def order(self, seed: int) -> Order:
        # Ranks agree on the order of the files, as they take no notice of the seed.
        files = Reshuffled(
            lambda: np.arange(len(self.counts)),
            lambda files, epoch: (
                twister(seed if self.shards == 1 else epoch + 1).shuffled(files) if self.shuffles else files
            ),
        )
        if self.shuffles and self.shards > 1 and not self.by_rows and len(set(self.counts)) > 1:
            raise Declined("its epochs differ in length, as each gives this rank other files")
        length = sum(map(len, self._spans(files(0))))
        if not length:
            raise Declined("this rank has no rows")
        return Order(length, lambda epoch: self._interleaved(self._spans(files(epoch))), self.shuffles)

    def buffer_size(self) -> int:
        return min(-(-sum(self.counts) // self.shards) // len(self.counts) * _BUFFERED_FILES, _LARGEST_BUFFER)

    def _spans(self, files: Rows) -> list[range]:
        """The rows that this rank takes of each file."""
        starts = np.cumsum([0, *self.counts]).tolist()
        whole = [range(starts[file], starts[file + 1]) for file in files.tolist()]
        if not self.by_rows:
            return whole[self.shard :: self.shards]
        share = -(-starts[-1] // self.shards)
        skipped = self.shard * share
        spans: list[range] = []
        # The last ranks go round to the first files again.
        for span in itertools.cycle(whole):
            if share == 0:
                break
            if skipped == 0 or skipped < len(span):
                spans.append(span[skipped : skipped + share])
                share -= len(spans[-1])
            skipped = max(skipped - len(span), 0)
        return spans

    def _interleaved(self, spans: list[range]) -> Rows:
        """The workers take the files in turn, and then give a row each in turn."""
        arrays = [np.arange(span.start, span.stop) for span in spans]
        of_workers = [np.concatenate(arrays[worker :: self.workers]) for worker in range(min(self.workers, len(spans)))]
        turns = np.concatenate([np.arange(len(rows)) for rows in of_workers])
        rows: Rows = np.concatenate(of_workers)[np.argsort(turns, kind="stable")]
        return rows
