"""Builds MindCV's loaders over the folder `images`."""

import json

import mindspore as ms
import numpy as np
from mindcv.data import create_dataset, create_loader, create_transforms

ms.set_seed(5)


def batches(is_training, augment=None, **mixing):
    rows = create_dataset("", "images", "train", shuffle=False, num_parallel_workers=1)
    steps = create_transforms("imagenet", 32, is_training, auto_augment=augment)
    loader = create_loader(
        rows, 4, is_training=is_training, num_classes=3, transform=steps, num_parallel_workers=1, **mixing
    )
    epochs = loader.create_tuple_iterator(num_epochs=2, output_numpy=True)
    return [row for _ in range(2) for row in epochs]


augmented = batches(True, "randaug-m9-mstd0.5", mixup=0.2, cutmix=1.0, cutmix_prob=1.0)
seen = {
    "evaluation": [[images.round(4).tolist(), labels.tolist()] for images, labels in batches(False)],
    "training": [[str(one.dtype), one.shape] for row in augmented for one in row],
    "different": len({images.tobytes() for images, _ in augmented}),
    "weights": all(np.allclose(labels.sum(1), 1) for _, labels in augmented),
}
print(json.dumps(seen))
