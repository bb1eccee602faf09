"""Writes 100 JPEGs with their labels, then loads and decodes them."""

import io

import numpy as np
from mindrecord import FileWriter
from mindrecord.dataset import MindDataset
from mindrecord.dataset.vision import Decode
from PIL import Image

NAME = "images.mindrecord"


def make_row(number: int) -> dict[str, object]:
    side = 10 * (number + 1)
    picture = io.BytesIO()
    Image.linear_gradient("L").rotate(3.6 * number).resize((side, side)).convert("RGB").save(picture, "JPEG")
    return {"file_name": f"{number}.jpg", "label": number, "data": picture.getvalue()}


writer = FileWriter(NAME, shard_num=1, overwrite=True)
writer.add_schema({"file_name": {"type": "string"}, "label": {"type": "int32"}, "data": {"type": "bytes"}}, "images")
writer.add_index(["file_name", "label"])
for start in range(0, 100, 10):
    writer.write_raw_data([make_row(number) for number in range(start, start + 10)])
writer.commit()

dataset = MindDataset(dataset_files=NAME).map(operations=Decode(), input_columns=["data"], num_parallel_workers=2)
count = 0
for row in dataset.create_dict_iterator(output_numpy=True):
    side = 10 * (int(row["label"]) + 1)
    assert (row["data"].shape, row["data"].dtype) == ((side, side, 3), np.uint8)
    count += 1
assert count == dataset.get_dataset_size()
print(f"Got {count} samples")
