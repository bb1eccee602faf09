"""Where a dataset's next pass starts, in memory that a rank shares with its DataLoader's workers."""

from __future__ import annotations

import json
import multiprocessing
from typing import Any, NamedTuple

# Ranks that were forked or spawned from one process share the memory too, so each has a slot in it.
_SLOTS = 64
_SLOT_BYTES = 8192


class Start(NamedTuple):
    epoch: int = 0
    # The last state that was loaded. Its seeds hold for all later epochs.
    state: dict[str, Any] | None = None
    # Whether the pass goes on from that state, and is not whole.
    resumes: bool = False
    # Whether a worker ran the last pass.
    after_worker: bool = False


class Schedule:
    def __init__(self, start: Start | None = None) -> None:
        self._last = start or Start()
        self._memory: Any = multiprocessing.RawArray("c", _SLOTS * _SLOT_BYTES)
        self._rank = 0

    def __reduce_ex__(self, protocol: Any) -> Any:
        """A copy gets its own memory, except when it is pickled to spawn a worker, which must share this one's."""
        if multiprocessing.context.get_spawning_popen():
            return super().__reduce_ex__(protocol)
        return Schedule, (self.get(self._rank),)

    def get(self, rank: int) -> Start:
        self._rank = rank
        offset = rank % _SLOTS * _SLOT_BYTES
        stored = self._memory[offset : offset + _SLOT_BYTES].partition(b"\0")[0]
        return Start(*json.loads(stored)) if stored else self._last

    def put(self, rank: int, start: Start) -> None:
        stored = json.dumps(start).encode() + b"\0"
        offset = rank % _SLOTS * _SLOT_BYTES
        if len(stored) > _SLOT_BYTES:
            raise ValueError(f"the state has {len(stored)} bytes, and at most {_SLOT_BYTES} can be loaded here")
        self._rank = rank
        self._last = start
        self._memory[offset : offset + len(stored)] = stored
