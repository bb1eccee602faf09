"""What to say of a name that MindSpore has and we lack."""

from __future__ import annotations

_SOURCE = "Convert the data with `mindrecord convert`, or give GeneratorDataset any Python object that reads it."
_METHODS = {
    **dict.fromkeys(["to_device", "create_ir_tree"], "to_mindspore() gives a dataset of MindSpore's."),
    **dict.fromkeys(["use_sampler", "add_sampler"], "Give the sampler to the source, or use shard."),
    **dict.fromkeys(["sync_wait", "sync_update"], "Pass what changes through per_batch_map's BatchInfo."),
    "flat_map": "Yield the rows from a function, and give that to GeneratorDataset.",
    "to_json": "Print the dataset to see its steps.",
}


def not_offered(module: str, name: str) -> AttributeError:
    """The error for a name that `module` lacks."""
    message = f"module {module!r} has no attribute {name!r}"
    if name in ("audio", "text"):
        return AttributeError(f"{message}: mindrecord does not offer it. Any Python function can go in map() instead.")
    if not name[:1].isupper():
        return AttributeError(message)
    if "vision" in module or "transforms" in module:
        advice = "Any Python function can go in map() in its place."
    elif name.endswith("Sampler"):
        advice = "Derive a sampler of your own from Sampler."
    else:
        advice = _SOURCE if name.endswith("Dataset") else ""
    return AttributeError(f"{message}: mindrecord does not offer it. {advice}".strip())


def not_a_method(name: str) -> AttributeError:
    """The error for an attribute that datasets lack."""
    return AttributeError(f"mindrecord's datasets do not offer {name!r}. {_METHODS.get(name, '')}".strip())
