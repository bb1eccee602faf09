"""The seed of a pipeline that has none of its own. It is PyTorch's, and on several ranks that of the first."""

from __future__ import annotations

import contextlib
import datetime

import torch
import torch.distributed

_KEY = "mindrecord/seed"
# A rank that reads before the first does, as when it looks at a batch alone, waits this long and then sets the seed.
_PATIENCE = datetime.timedelta(seconds=30)


def can_reach_ranks() -> bool:
    return bool(torch.distributed.is_available() and torch.distributed.group.WORLD is not None)


def torch_seed() -> int:
    """PyTorch's seed, as rank 0 has it.

    It is shared through the process group's store and not by a collective, so ranks may call this at any time.
    """
    full = torch.initial_seed()
    seed = int(full ^ full >> 32) % 2**32
    if not can_reach_ranks() or torch.distributed.get_world_size() == 1:
        return seed
    store = torch.distributed.distributed_c10d._get_default_store()
    if torch.distributed.get_rank() > 0:
        with contextlib.suppress(RuntimeError):
            store.wait([_KEY], _PATIENCE)
    return int(store.compare_set(_KEY, "", str(seed)))


def check_seeds_agree(seed: int, times_seeded: int) -> None:
    """Ranks that shuffled differently would share out different orders, and so lose some rows and repeat others."""
    if can_reach_ranks() and torch.distributed.get_world_size() > 1:
        store = torch.distributed.distributed_c10d._get_default_store()
        other = int(store.compare_set(f"{_KEY}/{times_seeded}", "", str(seed)))
        if other != seed:
            raise ValueError(
                f"this rank has the seed {seed} in mindrecord.dataset.config, and another {other}, so they would not "
                "share out the same rows; give all the same, or none. Each row has draws of its own anyway"
            )
