"""The checks that a pipeline must pass before an epoch of it is read, since it could give a model wrong data."""

from __future__ import annotations

from . import config
from ._arguments.holdout import check_holdout
from ._arguments.map import check_draws
from ._spec import Node


def check_epoch(node: Node, is_first: bool) -> None:
    seed = config._chosen_seed()
    check_draws(node, seed is not None)
    check_holdout(node, seed, is_first)
