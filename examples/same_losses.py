"""A plain MindSpore script that trains with augmentation. It prints the same losses with and without mindrecord:

python examples/same_losses.py
mindrecord run examples/same_losses.py
"""

import json

import mindspore as ms
import mindspore.dataset as ds
import numpy as np
from mindspore import nn
from mindspore.dataset import vision

ms.set_seed(1)
ds.config.set_num_parallel_workers(2)

# The class of an image is its brightest channel.
labels = np.random.randint(3, size=256).astype(np.int32)
images = np.random.randint(160, size=(256, 12, 12, 3)) + 90 * np.eye(3)[labels][:, None, None]

augmentation = [
    vision.RandomCrop(12, padding=2),
    vision.RandomHorizontalFlip(),
    vision.CutOut(4),
    vision.Normalize([128] * 3, [64] * 3),
    vision.HWC2CHW(),
]
dataset = ds.NumpySlicesDataset({"image": images.astype(np.uint8), "label": labels}, shuffle=True)
dataset = dataset.map(augmentation, "image").batch(32)

network = nn.SequentialCell(nn.Conv2d(3, 4, 3), nn.ReLU(), nn.Flatten(), nn.Dense(4 * 12 * 12, 3))
model = ms.Model(network, nn.CrossEntropyLoss(), nn.SGD(network.trainable_params(), 0.01))

losses = []
note = ms.train.LambdaCallback(on_train_step_end=lambda run: losses.append(float(run.original_args().net_outputs)))
model.train(3, dataset, callbacks=note, dataset_sink_mode=False)
print(json.dumps([round(loss, 6) for loss in losses]))
