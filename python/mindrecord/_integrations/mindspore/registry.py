"""The rules, by the exact class of the node that each translates."""

from __future__ import annotations

from typing import Any, Callable

from .facts import Declined, Place, Translated, check_arguments

Rule = Callable[[Any, list[Translated], Place], Translated]

# The arguments that the rules need not name. A node with a `cache` is declined here.
_COMMON = "input_dataset num_parallel_workers cache"
RULES: dict[type, tuple[Rule, set[str]]] = {}


def rule(*classes: type, arguments: str) -> Callable[[Rule], None]:
    """Registers the rule for these classes. `arguments` lists those that it either honours or declines for."""
    known = set(f"{_COMMON} {arguments}".split())
    return lambda function: RULES.update(dict.fromkeys(classes, (function, known)))


def rule_for(node: Any) -> Rule:
    if type(node) not in RULES:
        raise Declined(f"mindrecord does not offer {type(node).__name__}")
    function, known = RULES[type(node)]
    check_arguments(node, known)
    if node.cache is not None:
        raise Declined("it has a cache")
    return function
