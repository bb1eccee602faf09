"""Prints who is given some pipelines, and what MindSpore has that `mindrecord run` has not classified."""

import inspect
import io
import itertools
import json
import os
import threading

import mindspore.dataset as ds
import mindspore.dataset.vision.c_transforms as c_vision
import numpy as np
from mindrecord._integrations.mindspore import registry, settings, translation
from mindspore.dataset.transforms import c_transforms, py_transforms
from mindspore.dataset.vision import py_transforms as py_vision
from mindspore.mindrecord import FileWriter
from PIL import Image

ds.config.set_num_parallel_workers(1)
writer = FileWriter("tokens")
writer.add_schema({"ids": {"type": "int32", "shape": [-1]}})
writer.write_raw_data([{"ids": np.arange(2**16, 2**16 + 1024, dtype=np.int32)}] * 8)
writer.commit()


def who(rows):
    """Who runs the last step before the device queue."""
    queue = translation.translate(rows.device_que())
    translation.bridged(queue)
    return "mindrecord" if queue.inputs[0].is_served else "MindSpore"


class Callback(ds.DSCallback):
    def ds_begin(self, context):
        pass


def numbers(workers=1):
    return ds.GeneratorDataset(list(np.arange(8)), "n", num_parallel_workers=workers)


marked = numbers().batch(2)
marked.class_names = ["cat"]
seen = {
    "batches of one": who(ds.MindDataset("tokens").batch(1)),
    "batches of two": who(marked),
    "small rows": who(numbers()),
    "an attribute": who(marked.repeat(2)),
}
for name, value in [
    ("error_samples_mode", ds.config.ErrorSamplesMode.SKIP),
    ("multiprocessing_start_method", "spawn"),
]:
    before = getattr(ds.config, f"get_{name}")()
    getattr(ds.config, f"set_{name}")(value)
    seen[name] = who(numbers(2).map(abs).batch(4))
    getattr(ds.config, f"set_{name}")(before)


def resumed(rows):
    rows.set_init_step(10)
    return [row[0].item() for row in rows.create_tuple_iterator(num_epochs=2, output_numpy=True)]


ds.config.set_fast_recovery(False)
seen["fast_recovery"] = []
for callbacks in (None, [Callback()]):
    counter = itertools.count()
    counting = ds.GeneratorDataset(lambda counter=counter: ([next(counter)] for _ in range(8)), "n").batch(1)
    counting = counting.map(abs, callbacks=callbacks)
    counting.dataset_size = 8
    seen["fast_recovery"].append(resumed(counting))
ds.config.set_fast_recovery(True)

os.register_at_fork(before=lambda: seen.setdefault("forked by", threading.current_thread().name))
list(numbers(2).batch(4).map(abs, callbacks=[Callback()]))

setters = {name.removeprefix("set_") for name in vars(ds.config) if name.startswith("set_")}
seen["unclassified"] = sorted(setters - {*settings.FOLLOWED, *settings.WITHOUT_EFFECT, *settings.ONLY_AT})
for kind, (_, known) in registry.RULES.items():
    seen["unclassified"] += [
        f"{kind.__name__}.{name}" for name in inspect.signature(kind).parameters if name not in known
    ]

Image.new("RGB", (4, 4)).save(file := io.BytesIO(), "PNG")
files = ds.GeneratorDataset([(np.frombuffer(file.getvalue(), np.uint8),) * 2], ["a", "b"])
on_pil = [py_vision.Decode(), py_vision.Resize(2), py_vision.ToTensor(), py_vision.Normalize([0.5] * 3, [0.5] * 3)]
files = files.map(py_transforms.Compose(on_pil), "a").map(
    c_transforms.Compose([c_vision.Decode(), c_vision.Resize(2)]), "b"
)
seen["legacy"] = [[list(value.shape) for value in next(iter(files))], type(c_vision.Decode(rgb=True)).__module__]
print(json.dumps(seen))
