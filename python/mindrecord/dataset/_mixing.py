"""Mixing datasets by weight."""

from __future__ import annotations

import numbers
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from .._base import checks
from ._dataset import Dataset, _nodes
from ._nodes.mix import Mix, Name


class MixedDataset(Dataset):
    """What `mix` returns."""

    _node: Mix

    def describe(self) -> dict[Name, dict[str, float]]:
        """Returns for each dataset its ``share``, its ``items`` in an epoch, its own ``size``, and the ``passes``."""
        return self._node.shares()


def _by_name(what: str, given: object) -> dict[Any, Any]:
    if not isinstance(given, (Mapping, list, tuple, np.ndarray)):
        raise TypeError(f"{what} must be a dict by name or a list, not {type(given).__name__}")
    return dict(given if isinstance(given, Mapping) else enumerate(given))


def mix(
    datasets: Mapping[str, Dataset] | Sequence[Dataset],
    weights: Mapping[str, float] | Sequence[float],
    size: int | None = None,
    *,
    source_column: str | None = None,
) -> MixedDataset:
    """Takes items from datasets with the same columns, in proportion to their weights.

    Each dataset gives its items in its own order, through as many of its epochs as it takes, and goes on from there
    in the mix's next epoch. The datasets are unsharded and can seek; `Dataset.shard` comes afterwards.

    Args:
        datasets: A dict by name, or a list.
        weights: One for each dataset, in the same form.
        size: The items in an epoch. By default it ends when the first dataset would repeat.
        source_column: The name of a last column, which holds the position of each item's dataset.
    """
    named, shares = _by_name("datasets", datasets), _by_name("weights", weights)
    if not named or named.keys() != shares.keys():
        raise ValueError(f"each dataset needs one weight, but the datasets are {[*named]} and the weights {[*shares]}")
    if not all(isinstance(weight, numbers.Real) for weight in shares.values()):
        raise TypeError(f"weights must be numbers, not {weights!r}")
    if not isinstance(source_column, (str, type(None))):
        raise TypeError(f"source_column must be a column name, not {source_column!r}")
    ordered, size = {name: float(shares[name]) for name in named}, checks.optional_integer("size", size, 1)
    return MixedDataset(Mix(_nodes(list(named.values())), ordered, size, source_column))
