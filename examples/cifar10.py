"""Saves CIFAR-10 as MindRecord. Usage: cifar10.py [FOLDER], where FOLDER has the binary distribution."""

import sys
import tempfile
from pathlib import Path

import numpy as np
from mindrecord.dataset import Cifar10Dataset, MindDataset

OUTPUT = Path("cifar10") / "cifar10.mindrecord"


def generate(folder: Path) -> None:
    """Six files of 10,000 records, each a label and 3,072 bytes."""
    random = np.random.default_rng(0)
    for name in [*(f"data_batch_{number}" for number in range(1, 6)), "test_batch"]:
        records = random.integers(0, 256, (10_000, 3073), np.uint8)
        records[:, 0] %= 10
        records.tofile(folder / f"{name}.bin")


OUTPUT.parent.mkdir(exist_ok=True)
with tempfile.TemporaryDirectory() as scratch:
    if len(sys.argv) == 1:
        print("No CIFAR-10 folder was given, so 60,000 random images in its layout stand in for it.")
        generate(Path(scratch))
    Cifar10Dataset(sys.argv[1] if len(sys.argv) > 1 else scratch).save(OUTPUT, overwrite=True)

print(f"Got {sum(1 for _ in MindDataset(OUTPUT))} samples")
print("Files:", *sorted(path.name for path in OUTPUT.parent.iterdir()))
