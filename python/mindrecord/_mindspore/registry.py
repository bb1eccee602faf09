"""The rules, by the exact class of the node that each translates."""

from __future__ import annotations

from typing import Any, Callable

from .facts import Declined, Place, Translated, check_attributes

Rule = Callable[[Any, list[Translated], Place], Translated]

# What every dataset has, and what `Model` leaves on one.
_COMMON = """children parent num_parallel_workers cache _device_iter _input_indexs saved_output_types
    saved_output_shapes estimated_output_shapes runtime_context _col_names dataset_size _batch_size _num_classes
    _repeat_count _class_indexing _sync _global_step _dataset_iter operator_mixed _dataset_helper _warmup_epoch"""
_RULES: dict[type, tuple[Rule, set[str] | None]] = {}


def rule(*classes: type, attributes: str | None) -> Callable[[Rule], None]:
    known = None if attributes is None else set(f"{_COMMON} {attributes}".split())
    return lambda function: _RULES.update(dict.fromkeys(classes, (function, known)))


def rule_for(node: Any) -> Rule:
    if type(node) not in _RULES:
        raise Declined(f"mindrecord does not offer {type(node).__name__}")
    function, known = _RULES[type(node)]
    if known is not None:
        check_attributes(node, known)
    if node.cache is not None:
        raise Declined("it has a cache")
    return function
