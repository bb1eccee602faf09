"""Settings that apply to all pipelines of the process."""

from __future__ import annotations

import enum
import sys
from typing import Any

from .. import _native
from .._base import checks

_DEFAULT_SEED = 5489
_DEFAULT_WORKERS = 8

_seed: int | None = None
_times_seeded = 0
_settings: dict[str, Any] = {
    "prefetch_size": 16,
    "num_parallel_workers": None,
    "error_samples_mode": "RETURN",
    # Forking takes lambdas and closures along, as MindSpore does. Elsewhere it is unsafe or missing.
    "start_method": "fork" if sys.platform == "linux" else "spawn",
    "enable_shared_mem": True,
    "numa_enable": False,
    "enable_autotune": False,
    "autotune_interval": 0,
}


def set_seed(seed: int) -> None:
    """Sets the seed, which makes shuffling and random transforms repeatable.

    Call it before you create the datasets, and with the same value on all ranks. Sources then give their rows in the
    order that MindSpore gives for that seed. If you never call it, a seed that was set in MindSpore is used.

    Args:
        seed: An integer from 0 to `2**32 - 1`.
    """
    global _seed, _times_seeded
    _seed = checks.integer("seed", seed, 0, 2**32 - 1)
    _times_seeded += 1


def get_seed() -> int:
    """Returns the seed that was set here or in MindSpore, or 5489 if there is none."""
    seed = _chosen_seed()
    return _DEFAULT_SEED if seed is None else seed


def _chosen_seed() -> int | None:
    """The seed that was set here, or else for MindSpore's datasets, or else for all of MindSpore."""
    framework = sys.modules.get("mindspore")
    if _seed is not None or framework is None or not hasattr(framework, "get_seed"):
        return _seed
    # Its datasets take their default seed to mean none.
    seed: int = (
        sys.modules["mindspore.dataset"].config.get_seed() if "mindspore.dataset" in sys.modules else _DEFAULT_SEED
    )
    return framework.get_seed() if seed == _DEFAULT_SEED else seed


def set_prefetch_size(size: int) -> None:
    """Sets how far iterators that are created from now on work ahead of your loop.

    Args:
        size: The most finished batches that wait for you, by default 16. Rows and small batches count in groups of up
            to 1 MB. Fewer wait if they would take more than 128 MB together.
    """
    _settings["prefetch_size"] = checks.integer("size", size, 1, checks.INT32_MAX)


def get_prefetch_size() -> int:
    """Returns the prefetch size, by default 16."""
    return int(_settings["prefetch_size"])


def set_num_parallel_workers(num: int) -> None:
    """Sets the number of workers for every step that is not given a `num_parallel_workers` of its own.

    Without it, a built-in step may use this rank's share of the host's cores, and a Python function up to 8 of those.

    Args:
        num: The most workers of each step, at least 1. It may be more than the number of cores.
    """
    _settings["num_parallel_workers"] = checks.integer("num", num, 1, checks.INT32_MAX)


def get_num_parallel_workers() -> int:
    """Returns the number that `set_num_parallel_workers` has set, or 8."""
    return int(_settings["num_parallel_workers"] or _DEFAULT_WORKERS)


def _workers(asked: int | None, runs_user_code: bool) -> int | None:
    """The workers of a step. With `None` the engine decides."""
    named: int | None = asked or _settings["num_parallel_workers"]
    if not runs_user_code:
        return named
    share, most = _native.worker_limits()
    return min(named or min(_DEFAULT_WORKERS, share), most)


class ErrorSamplesMode(enum.IntEnum):
    """What happens to a row on which a `map` fails."""

    RETURN = 1
    """The iterator raises `RuntimeError`."""
    REPLACE = 2
    """The last good row takes its place, or at the start of an epoch the next one."""
    SKIP = 3
    """The row is left out."""


def set_error_samples_mode(error_samples_mode: ErrorSamplesMode) -> None:
    """Sets what happens to a row on which a `map` fails, in iterators that are created from now on.

    Args:
        error_samples_mode: Whether to raise, which is the default, or to replace or skip the row with a warning.
    """
    if type(error_samples_mode).__name__ != "ErrorSamplesMode":
        raise TypeError(f"error_samples_mode must be an ErrorSamplesMode, not {error_samples_mode!r}")
    _settings["error_samples_mode"] = error_samples_mode.name


def get_error_samples_mode() -> ErrorSamplesMode:
    """Returns the mode that `set_error_samples_mode` has set, by default `ErrorSamplesMode.RETURN`."""
    return ErrorSamplesMode[_settings["error_samples_mode"]]


def set_multiprocessing_start_method(start_method: str = "fork") -> None:
    """Sets how worker processes are started. Linux forks them by default, and other systems always spawn them.

    Args:
        start_method: `"fork"` or `"spawn"`. Spawn them if your function uses a GPU or another device. It must then be
            picklable, so it cannot be a lambda.
    """
    if start_method not in ("fork", "spawn"):
        error = ValueError if isinstance(start_method, str) else TypeError
        raise error(f'start_method must be "fork" or "spawn", not {start_method!r}')
    _settings["start_method"] = start_method if sys.platform == "linux" else "spawn"


def get_multiprocessing_start_method() -> str:
    """Returns how worker processes are started: `"fork"` or `"spawn"`."""
    return str(_settings["start_method"])


def set_enable_shared_mem(enable: bool) -> None:
    """Accepts MindSpore's setting for shared memory, which has no effect here."""
    _settings["enable_shared_mem"] = checks.flag("enable", enable)


def get_enable_shared_mem() -> bool:
    """Returns what `set_enable_shared_mem` stored."""
    return bool(_settings["enable_shared_mem"])


def set_numa_enable(numa_enable: bool) -> None:
    """Accepts MindSpore's setting for NUMA binding, which has no effect here."""
    _settings["numa_enable"] = checks.flag("numa_enable", numa_enable)


def get_numa_enable() -> bool:
    """Returns what `set_numa_enable` stored."""
    return bool(_settings["numa_enable"])


def set_enable_autotune(enable: bool, filepath_prefix: str | None = None) -> None:
    """Accepts MindSpore's setting for autotuning, which has no effect here."""
    _settings["enable_autotune"] = checks.flag("enable", enable)


def get_enable_autotune() -> bool:
    """Returns what `set_enable_autotune` stored."""
    return bool(_settings["enable_autotune"])


def set_autotune_interval(interval: int) -> None:
    """Accepts MindSpore's interval for autotuning, which has no effect here."""
    _settings["autotune_interval"] = checks.integer("interval", interval, 0, checks.INT32_MAX)


def get_autotune_interval() -> int:
    """Returns what `set_autotune_interval` stored."""
    return int(_settings["autotune_interval"])
