"""Worker processes for Python functions. The engine's threads each borrow one for a run of rows."""

from __future__ import annotations

import contextlib
import multiprocessing
import os
import pickle
import queue
import random
import signal
import sys
import threading
import time
import traceback
from collections.abc import Iterator
from multiprocessing.connection import wait
from typing import Any, Callable

import numpy as np

from .. import config
from . import exit
from .channel import Channel
from .seeds import row_seed

Row = tuple[Any, ...]
_PARENT_CHECK_SECONDS = 1.0
_NEEDS_OF_SPAWNING = (
    "Spawned workers, as on Windows and macOS, import the script again. So define the function at the top level of a "
    'module and start the work under `if __name__ == "__main__":`, or set python_multiprocessing=False'
)

# Again, so that it comes before multiprocessing ends the workers under a running iterator.
exit.come_first()


class WorkerTraceback(Exception):
    """Shows where in a worker process an exception came from."""


def _call_seeded(function: Callable[..., Row], row: Row, seed: int, dealt_to: int | None) -> Row:
    """A worker to which rows are dealt keeps its generators going, as MindSpore's do."""
    if dealt_to is None:
        random.seed(seed)
        np.random.seed(seed % 2**32)
        if (torch := sys.modules.get("torch")) is not None:
            torch.default_generator.manual_seed(seed)
    row_seed(seed, dealt_to)
    return function(*row)


def _portable(error: BaseException) -> BaseException:
    """The exception, or one with its text if it does not survive pickling."""
    try:
        copy: BaseException = pickle.loads(pickle.dumps(error))
    except Exception:
        return RuntimeError(f"{type(error).__name__}: {error}")
    return copy


def _serve(function: Callable[..., Row], connection: Any, parent: int) -> None:
    # Ctrl-C reaches the whole process group, and is the parent's to handle.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    channel = Channel(connection)
    with contextlib.suppress(EOFError, OSError):
        while os.getppid() == parent:
            if connection.poll(_PARENT_CHECK_SECONDS):
                start = time.process_time()
                channel.send((_answer(function, channel), time.process_time() - start))


def _answer(function: Callable[..., Row], channel: Channel) -> tuple[BaseException, str] | None:
    try:
        rows, (seeds, dealt_to) = channel.receive()
        for done, (row, seed) in enumerate(zip(rows, seeds), 1):
            # At once, because the function may reuse its arrays.
            channel.add(_call_seeded(function, row, seed, dealt_to), len(rows) - done)
    except Exception as error:
        return _portable(error), traceback.format_exc()
    return None


class Processes:
    """Processes that each run `function` on rows, with ``random``, NumPy and PyTorch seeded for each row."""

    def __init__(self, function: Callable[..., Row], count: int) -> None:
        self._function = function
        self.cpu_seconds = 0.0
        self._owner = os.getpid()
        self._lock = threading.Lock()
        self._workers: list[tuple[Any, Channel]] = []
        self._idle: queue.SimpleQueue[tuple[Any, Channel]] = queue.SimpleQueue()
        method = config.get_multiprocessing_start_method()
        self._is_spawned = method == "spawn"
        context: Any = multiprocessing.get_context(method)
        # A worker of another loader may have no children, and is a process of its own already.
        for _ in range(0 if multiprocessing.current_process().daemon else count):
            ours, theirs = context.Pipe()
            process = context.Process(target=_serve, args=(function, theirs, self._owner), daemon=True)
            try:
                process.start()
            except (pickle.PicklingError, AttributeError, TypeError) as error:
                raise RuntimeError(f"cannot send a function to a worker: {error}. {_NEEDS_OF_SPAWNING}") from error
            finally:
                theirs.close()
            self._workers.append((process, Channel(ours, feeds_engine=True)))
            self._idle.put(self._workers[-1])

    def run(self, rows: list[Row], seeds: list[int], dealt_to: int | None) -> Iterator[Row]:
        if not self._workers or os.getpid() != self._owner:
            with self._lock:
                yield from (_call_seeded(self._function, row, seed, dealt_to) for row, seed in zip(rows, seeds))
            return
        results, (failure, seconds) = self._ask(rows, seeds, dealt_to)
        self.cpu_seconds += seconds
        yield from results
        if failure is not None:
            raise failure[0] from WorkerTraceback(f"\n{failure[1]}")

    def _ask(self, rows: list[Row], seeds: list[int], dealt_to: int | None) -> tuple[list[Row], Any]:
        process, channel = worker = self._idle.get() if dealt_to is None else self._workers[dealt_to]
        try:
            channel.forget_rows()
            for done, row in enumerate(rows, 1):
                channel.add(row, len(rows) - done)
            with contextlib.suppress(EOFError, OSError):
                channel.send((seeds, dealt_to))
                if channel.connection in wait([channel.connection, process.sentinel]):
                    return channel.receive()
            process.join(_PARENT_CHECK_SECONDS)
            hint = "A negative code is a signal: -9 often means too little memory"
            raise RuntimeError(
                f"a worker process ended with code {process.exitcode} on this row or one soon after it. "
                + (_NEEDS_OF_SPAWNING if self._is_spawned and process.exitcode == 1 else hint)
            )
        finally:
            if dealt_to is None:
                self._idle.put(worker)

    def close(self) -> None:
        if os.getpid() == self._owner:
            for process, _ in self._workers:
                process.kill()
            for process, channel in self._workers:
                process.join()
                channel.close()
