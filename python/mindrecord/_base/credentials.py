"""Storage options that travel to worker processes whole, and into any other pickle without their credentials."""

from __future__ import annotations

import sys
import uuid
from multiprocessing.reduction import ForkingPickler
from typing import Any

_SECRET_WORDS = ("key", "secret", "token")

# The credentials that pickles have left out. So this process, and one forked from it, can load its own pickles.
_withheld: dict[str, dict[str, str]] = {}


def _is_credential(name: str, value: str) -> bool:
    name = name.lower()
    if name.endswith("proxy_url"):
        return "@" in value
    return any(word in name for word in _SECRET_WORDS) and not name.endswith("_file")


def _withhold(credentials: dict[str, str]) -> str:
    """Returns a random reference to the credentials, which is the same for the same ones."""
    reference = next((known for known, kept in list(_withheld.items()) if kept == credentials), uuid.uuid4().hex)
    _withheld[reference] = credentials
    return reference


def _restore(public: dict[str, str], reference: str) -> GuardedOptions:
    return GuardedOptions({**public, **_withheld.get(reference, {})})


def _reduce_whole(options: GuardedOptions) -> tuple[Any, ...]:
    return GuardedOptions, (options.values,)


class GuardedOptions:
    """Holds `storage_options`, and keeps their credentials out of pickles.

    A process that loads such a pickle uses its own environment variables or profile.
    """

    def __init__(self, values: dict[str, str]) -> None:
        self.values = values

    def __reduce__(self) -> tuple[Any, ...]:
        credentials = {name: value for name, value in self.values.items() if _is_credential(name, value)}
        # Ray may be imported after us, so no reducer can be registered with it. Its pickler is what calls this.
        is_for_ray = sys._getframe(1).f_globals.get("__name__", "").startswith("ray.cloudpickle")
        if is_for_ray or not credentials:
            return _reduce_whole(self)
        public = {name: value for name, value in self.values.items() if name not in credentials}
        return _restore, (public, _withhold(credentials))


ForkingPickler.register(GuardedOptions, _reduce_whole)
