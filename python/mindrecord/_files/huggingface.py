"""Hugging Face's datasets as Arrow streams, with class names kept and media left encoded."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from typing import Any

# Rows of images are large, and a batch is held whole.
_BATCH_ROWS = 256


def stream(data: Any) -> Any | None:
    """The rows of a ``Dataset`` or ``DatasetDict``, or None for anything else and for one with a transform."""
    datasets = sys.modules.get("datasets")
    if not isinstance(data, tuple(getattr(datasets, name, ()) for name in ("Dataset", "DatasetDict"))):
        return None
    parts: dict[str | None, Any] = dict(data) if isinstance(data, dict) else {None: data}
    if not parts or any(part.format["type"] == "custom" for part in parts.values()):
        return None
    chosen = {name: _shown(part) for name, part in parts.items()}
    (first, model), *others = chosen.items()
    for name, part in others:
        if part.features != model.features:
            raise ValueError(f"the parts {first!r} and {name!r} have different features; write them one by one")

    pyarrow = sys.modules["pyarrow"]
    is_marked = first is not None and "split" not in model.column_names
    own = model.features.arrow_schema
    schema = own.append(pyarrow.field("split", pyarrow.string())) if is_marked else own

    def batches() -> Iterator[Any]:
        for name, part in chosen.items():
            for table in part.with_format("arrow").iter(_BATCH_ROWS):
                # Media that is only named by its path is read in.
                whole = sys.modules["datasets.table"].embed_table_storage(table).select(own.names)
                if is_marked:
                    whole = whole.append_column("split", pyarrow.repeat(str(name), len(whole)))
                yield from whole.cast(schema).to_batches()

    return pyarrow.RecordBatchReader.from_batches(schema, batches())


def _shown(dataset: Any) -> Any:
    """Without the columns that its format hides."""
    shown = dataset.format
    return dataset if shown["output_all_columns"] or not shown["columns"] else dataset.select_columns(shown["columns"])
