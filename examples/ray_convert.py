"""Converts an image folder, which has a folder for each class, to one MindRecord dataset on Ray.

    python examples/ray_convert.py /shared/imagenet/train s3://bucket/imagenet/train.mindrecord

Every node must see the folder. Ray joins the cluster in RAY_ADDRESS, or else starts one on this machine.
"""

import argparse
from pathlib import Path

import ray
from mindrecord.ray import write_mindrecord

SUFFIXES = {".jpg", ".jpeg", ".png", ".bmp", ".webp"}


def visible(paths):
    return sorted(path for path in paths if not path.name.startswith("."))


def convert(folder, destination, shards=None):
    folder = Path(folder).resolve()
    classes = [path.name for path in visible(folder.iterdir()) if path.is_dir()]
    files = [
        {"file_name": path.relative_to(folder).as_posix(), "label": label}
        for label, name in enumerate(classes)
        for path in visible((folder / name).rglob("*"))
        if path.suffix.lower() in SUFFIXES
    ]
    # Only names are shuffled, which is cheap. A block shuffle in training needs rows in random order.
    images = ray.data.from_items(files).random_shuffle()
    images = images.map(lambda row: {**row, "image": (folder / row["file_name"]).read_bytes()})
    return write_mindrecord(images, destination, shards=shards, types={"label": "int32"}, classes={"label": classes})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder")
    parser.add_argument("destination", help="a path that every node shares, or an s3:// URL")
    parser.add_argument("--shards", type=int, help="by default, one for each GB")
    print(convert(**vars(parser.parse_args())), "images written")
