"""Hugging Face's datasets as Arrow streams, with class names kept and media left encoded."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from typing import Any

# Rows of images are large, and a batch is held whole.
_BATCH_ROWS = 256


def splits(data: Any) -> dict[str, Any]:
    """Each split of a ``DatasetDict`` as a ``DatasetDict`` of its own, by name. For other data it is empty."""
    datasets = sys.modules.get("datasets")
    if datasets is None or not isinstance(data, datasets.DatasetDict):
        return {}
    first: dict[str, Any] = {}
    for name, split in data.items():
        for column, feature in split.features.items():
            names = getattr(getattr(feature, "feature", feature), "names", None)
            if names is not None and first.setdefault(column, names) != names:
                raise ValueError(
                    f"column {column!r} has other class names in the split {name!r} than before, so equal labels would "
                    "mean different things; give all splits one list with their align_labels_with_mapping"
                )
    return {str(name): datasets.DatasetDict({name: split}) for name, split in data.items()}


def stream(data: Any) -> Any | None:
    """The rows of a ``Dataset`` or ``DatasetDict``, or None for anything else and for one with a transform."""
    datasets = sys.modules.get("datasets")
    if not isinstance(data, tuple(getattr(datasets, name, ()) for name in ("Dataset", "DatasetDict"))):
        return None
    by_split: dict[str | None, Any] = dict(data) if isinstance(data, dict) else {None: data}
    if not by_split or any(split.format["type"] == "custom" for split in by_split.values()):
        return None
    chosen = {name: _shown(split) for name, split in by_split.items()}
    (first, model), *others = chosen.items()
    for name, split in others:
        if split.features != model.features:
            raise ValueError(
                f"the splits {first!r} and {name!r} have different features, so they cannot be one dataset"
            )

    pyarrow = sys.modules["pyarrow"]
    is_marked = first is not None and "split" not in model.column_names
    own = model.features.arrow_schema
    schema = own.append(pyarrow.field("split", pyarrow.string())) if is_marked else own

    def batches() -> Iterator[Any]:
        for name, split in chosen.items():
            for table in split.with_format("arrow").iter(_BATCH_ROWS):
                # Media that is only named by its path is read in.
                whole = sys.modules["datasets.table"].embed_table_storage(table).select(own.names)
                if is_marked:
                    whole = whole.append_column("split", pyarrow.repeat(str(name), len(whole)))
                yield from whole.cast(schema).to_batches()

    return pyarrow.RecordBatchReader.from_batches(schema, batches())


def _shown(dataset: Any) -> Any:
    """The dataset without the columns that its format hides."""
    shown = dataset.format
    return dataset if shown["output_all_columns"] or not shown["columns"] else dataset.select_columns(shown["columns"])
