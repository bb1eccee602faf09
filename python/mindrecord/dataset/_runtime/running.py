"""A loader with its worker processes."""

from __future__ import annotations

import threading
from typing import Callable

from ... import _native
from . import exit
from .context import Context


class Running:
    """A loader and its worker processes. Both end when this is closed or collected, or the interpreter exits."""

    _closed = True

    def __init__(
        self,
        build: Callable[[Context], _native.Plan],
        context: Context,
        epochs: int | None,
        prefetch: int,
        as_dicts: bool,
        subclass: type | None,
    ) -> None:
        try:
            plan = build(context)
            self.loader = _native.Loader(plan, context, epochs, prefetch, as_dicts, subclass)
        except BaseException:
            context.close()
            raise
        self.context = context
        self.columns = plan.columns()
        self._closed = False
        exit.running[id(self)] = self

    def raise_if_stopped(self) -> None:
        """Raises if the iterator was stopped. While the interpreter exits, a daemon thread just ends."""
        if self._closed and exit.begun.is_set() and threading.current_thread().daemon:
            raise SystemExit from None
        if self._closed:
            raise RuntimeError("the iterator is closed, since it was stopped; make a new one") from None

    def close(self) -> None:
        if not self._closed:
            self._closed = True
            # Worker processes go first, which frees the threads that wait for them.
            self.context.close()
            self.loader.close()

    __del__ = close
