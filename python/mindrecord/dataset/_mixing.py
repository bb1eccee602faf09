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
    """The type of dataset that `mix` returns."""

    def __init__(self, node: Node, names: list[Name]) -> None:
        super().__init__(node)
        self._names = names

    def describe(self) -> dict[Name, dict[str, float]]:
        """Tells how much of each dataset goes into one epoch.

        Returns:
            A dict by name or position. For each dataset it has the `items` that it contributes, their `share` of the
            epoch, the dataset's own `size`, and how many `passes` over it that makes.
        """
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
    """Interleaves datasets in fixed proportions, as when a language model is trained on several corpora.

    Each dataset gives its items in its own order, and starts over when it runs out. In the next epoch of the mix it
    goes on where it stopped. Pack before you mix, and shard and batch afterwards.

    A shuffled dataset that is not packed starts under a new seed after every 8 million rows, or after each of its
    epochs if that is longer. This keeps resuming from a late step fast.

    ```python
    stream = mix({"web": web, "code": code}, {"web": 0.8, "code": 0.2}, size=1_000_000)
    ```

    Args:
        datasets: A dict by name, or a list. They need the same columns and class names, and may contain no sharding,
            `filter` or generator that cannot be indexed.
        weights: The weight of each dataset, in the same form. Weights count items, so pack first if they should count
            tokens. They need not add up to 1.
        size: The number of items in an epoch. By default the epoch ends just before any dataset would repeat.
        source_column: If given, the name of an extra column that holds the position of each item's dataset in
            `datasets`.

    Raises:
        RuntimeError: The datasets cannot be mixed, or a weight is too small to get any item.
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
