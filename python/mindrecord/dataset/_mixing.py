"""Mixing datasets by weight."""

from __future__ import annotations

import json
import math
import numbers
from collections.abc import Mapping, Sequence
from typing import Any, Union

import numpy as np

from .._base import checks
from ._dataset import Dataset, _nodes
from ._spec import Call, Node, Step

Name = Union[str, int]


class MixedDataset(Dataset):
    """What `mix` returns."""

    def __init__(self, node: Node, names: list[Name]) -> None:
        super().__init__(node)
        self._names = names

    def describe(self) -> dict[Name, dict[str, float]]:
        """Returns for each dataset its ``share``, its ``items`` in an epoch, its own ``size``, and the ``passes``."""
        quotas = json.loads(self._node.inspect().summary())
        total = sum(quota["items"] for quota in quotas)
        return {
            name: {"share": quota["items"] / total, **quota, "passes": quota["items"] / max(quota["size"], 1)}
            for name, quota in zip(self._names, quotas)
        }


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
    named = _by_name("datasets", datasets)
    shares = _by_name("weights", weights)
    if not named or named.keys() != shares.keys():
        raise ValueError(f"each dataset needs one weight, but the datasets are {[*named]} and the weights {[*shares]}")
    if not all(isinstance(weight, numbers.Real) for weight in shares.values()):
        raise TypeError(f"weights must be numbers, not {weights!r}")
    if not isinstance(source_column, (str, type(None))):
        raise TypeError(f"source_column must be a column name, not {source_column!r}")
    ordered = {name: float(shares[name]) for name in named}
    settings = {"size": checks.optional_integer("size", size, 1), "source_column": source_column}
    listed = [(f"dataset {name!r}", weight if math.isfinite(weight) else None) for name, weight in ordered.items()]
    steps = [Step("mix", {"weights": listed, **settings})]
    node = Node(_nodes(list(named.values())), steps, Call("mix", (), {"weights": ordered, **settings}))
    # Whatever cannot be mixed is refused at once.
    node.inspect()
    return MixedDataset(node, list(named))
