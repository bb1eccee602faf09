"""Writes 100 rows of token ids and masks, of varying lengths, then reads them back in order."""

import numpy as np
from mindrecord import FileWriter
from mindrecord.dataset import MindDataset

NAME = "text.mindrecord"
FIELDS = [f"{side}_{end}_{kind}" for side in ("source", "target") for end in ("sos", "eos") for kind in ("ids", "mask")]

random = np.random.default_rng(0)
rows = [
    {name: random.integers(0, 30_000 if name.endswith("ids") else 2, 5 + number % 6) for name in FIELDS}
    for number in range(100)
]

with FileWriter(NAME, overwrite=True) as writer:
    writer.add_schema({name: {"type": "int64", "shape": [-1]} for name in FIELDS}, "sentence pairs")
    writer.write_raw_data(rows)

count = 0
for row in MindDataset(NAME, shuffle=False).create_dict_iterator(output_numpy=True):
    assert all(np.array_equal(row[name], rows[count][name]) for name in FIELDS)
    count += 1
print(f"Got {count} samples")
