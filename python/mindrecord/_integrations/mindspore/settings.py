"""What becomes of each setting in `mindspore.dataset.config`. They are named as their setters are, without `set_`."""

from __future__ import annotations

import os

from mindspore.dataset import config

from .facts import Declined

# Our engine follows these.
FOLLOWED = ("seed", "prefetch_size", "num_parallel_workers", "fast_recovery")
# These are about parts of MindSpore that still run, or change no row and nothing that a script can rely on.
WITHOUT_EFFECT = (
    "sending_batches",
    "dynamic_shape",
    "video_backend",
    "callback_timeout",
    "monitor_sampling_interval",
    "enable_autotune",
    "autotune_interval",
    "enable_shared_mem",
    "enable_watchdog",
    "multiprocessing_timeout_interval",
    "iterator_mode",
)
# With any other value than this, the steps of this kind stay with MindSpore.
ONLY_AT = {
    "debug_mode": (False, "every"),
    "auto_num_workers": (False, "every"),
    "auto_offload": (False, "map"),
    "error_samples_mode": (config.ErrorSamplesMode.RETURN, "map"),
    "multiprocessing_start_method": ("fork", "processes"),
    # MindSpore binds the whole process when its engine starts, so the rows go through that.
    "numa_enable": (False, "iterator"),
}


def check(kind: str) -> None:
    """Declines if a setting keeps this kind of step with MindSpore."""
    for name, (usual, steps) in ONLY_AT.items():
        if steps == kind and (value := getattr(config, f"get_{name}")()) != usual:
            raise Declined(f"the script has called set_{name}({getattr(value, 'name', value)})")
    if kind == "every" and os.environ.get("MS_INDEPENDENT_DATASET", "").lower() == "true":
        raise Declined("MS_INDEPENDENT_DATASET moves its datasets to another process")
