"""Fashion-MNIST as MindRecord, for the two training examples. The data is by Zalando Research (MIT licence)."""

import argparse
import gzip
from pathlib import Path

import mindrecord
import mindrecord.dataset as ds
import numpy as np
from mindrecord.dataset import vision


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser()
    parser.add_argument(
        "--source",
        type=Path,
        default="/usr/share/datasets/fashion-mnist",
        help="the four .gz files; by default where Debian's dataset-fashion-mnist puts them",
    )
    parser.add_argument("--epochs", type=int, default=5)
    return parser.parse_args()


def convert(source: Path, part: str) -> str:
    """Writes the part "train" or "t10k" into the working directory, and returns its name."""
    images = np.frombuffer(gzip.decompress((source / f"{part}-images-idx3-ubyte.gz").read_bytes()), np.uint8, offset=16)
    labels = np.frombuffer(gzip.decompress((source / f"{part}-labels-idx1-ubyte.gz").read_bytes()), np.uint8, offset=8)
    name = f"fashion-{part}.mindrecord"
    with mindrecord.FileWriter(name, overwrite=True) as writer:
        writer.add_schema({"image": {"type": "uint8", "shape": [28, 28, 1]}, "label": {"type": "int32"}})
        writer.write_raw_data(
            [{"image": image, "label": label} for image, label in zip(images.reshape(-1, 784), labels)]
        )
    return name


def pipeline(name: str, training: bool) -> ds.Dataset:
    dataset = ds.MindDataset(name, ["image", "label"], shuffle=training)
    return dataset.map([vision.Normalize([73], [90]), vision.HWC2CHW()], "image").batch(128, drop_remainder=training)
