"""Uses what `mindrecord run` replaces without `--exact`, and prints what came of it."""

import io
import json
import pickle

import mindspore as ms
import mindspore.dataset as ds
import numpy as np
from mindspore import nn
from mindspore.dataset import transforms, vision
from mindspore.mindrecord import SUCCESS, FileReader, FileWriter, MindPage
from PIL import Image

seen = {}


def file(number, kind):
    made = io.BytesIO()
    Image.fromarray(np.random.RandomState(number).randint(0, 255, (24, 24, 3), np.uint8)).save(made, kind)
    return made.getvalue()


def batches(rows):
    return [[value.tolist() for value in row] for row in rows.create_tuple_iterator(num_epochs=1, output_numpy=True)]


writer = FileWriter("rows", overwrite=True)
writer.add_schema({"image": {"type": "bytes"}, "label": {"type": "int32"}})
writer.add_index(["label"])
images = [file(i, ["JPEG", "PNG", "BMP", "TIFF", "PPM"][i % 5]) for i in range(15)]
# Stock decodes a JPEG whose end is missing.
images.append(file(15, "JPEG")[:-2])
seen["written"] = writer.write_raw_data([{"image": one, "label": i % 2} for i, one in enumerate(images)]) == SUCCESS
writer.commit()
seen["read"] = [row["image"] for row in FileReader("rows").get_next()] == images
seen["modules"] = [one.__module__.split(".")[0] for one in (FileWriter, FileReader, MindPage)]


def source():
    return ds.MindDataset("rows", ["image", "label"], 1, shuffle=False)


seen["decoded"] = batches(source().map(vision.Decode(), "image", num_parallel_workers=1))
ds.config.set_seed(3)
turned = source().take(1).repeat(8).map([vision.Decode(), vision.RandomRotation(90)], "image", num_parallel_workers=1)
seen["turns"] = len({str(row) for row in batches(turned)})

steps = [vision.Decode(), vision.Resize((4, 4)), vision.Rescale(1 / 255, 0), lambda image: image.reshape(-1)]
rows = (
    source()
    .map(steps, "image", num_parallel_workers=1)
    .map(transforms.TypeCast(ms.int32), "label", num_parallel_workers=1)
)
rows = rows.batch(4, num_parallel_workers=1)
seen["class"] = [isinstance(rows, ds.BatchDataset), type(pickle.loads(pickle.dumps(vision.Decode()))).__module__]
ms.set_seed(1)
net, losses = nn.Dense(48, 2), []


class Losses(ms.Callback):
    def on_train_step_end(self, context):
        losses.append(round(float(context.original_args().net_outputs), 5))


model = ms.Model(net, nn.SoftmaxCrossEntropyWithLogits(True, "mean"), nn.SGD(net.trainable_params(), 0.1))
model.train(2, rows, Losses(), dataset_sink_mode=False)
seen["losses"] = losses
print(json.dumps(seen))
