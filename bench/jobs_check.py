"""A job for jobs.py: finding copies that were planted among photos."""

import importlib.util
import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
from clock import warm
from PIL import Image
from workloads import PHOTOS, SEED

# The ending of each kind of copy, and how it is made.
COPIES = {
    "same.jpg": shutil.copy,
    "quality30.jpg": lambda source, path: Image.open(source).save(path, quality=30),
    "half.jpg": lambda source, path: Image.open(source).resize((250, 188)).save(path),
    "square.jpg": lambda source, path: Image.open(source).resize((224, 224), Image.NEAREST).save(path),
    "small.png": lambda source, path: Image.open(source).resize((64, 48)).save(path),
    "double.webp": lambda source, path: Image.open(source).resize((1000, 750)).save(path, method=0),
}


class Check:
    """Find 600 copies, of six kinds, among 5,000 JPEGs of 500 by 375. Those are views of eight photos, so many look
    alike. We read a dataset and the peers its files, in two processes. A miss is a copy that is not put with its
    original, and a false alarm a file that is put with any other."""

    unit, systems = "images", ("mindrecord", "cleanvision", "imagededup")

    def __init__(self, name, folder, scale):
        self.originals, self.copies = round(5000 * scale), round(600 * scale)
        self.files = folder / f"planted-{self.originals}"
        self.dataset = self.files.with_suffix(".mindrecord")
        self.command = Path(sys.executable).with_name("mindrecord")
        if not self.dataset.exists():
            self.plant()
            subprocess.run([self.command, "convert", self.files, self.dataset], check=True, capture_output=True)

    def plant(self):
        self.files.mkdir(exist_ok=True)
        samples = Path(importlib.util.find_spec("skimage").origin).parent / "data"
        photos = [Image.open(samples / name).convert("RGB") for name in PHOTOS]
        rng = np.random.default_rng(SEED)
        for number in range(self.originals):
            photo = photos[rng.integers(len(photos))]
            zoom = min(photo.size) / 625 * rng.uniform(0.5, 1)
            centre = [rng.uniform(312 * zoom, side - 312 * zoom) for side in photo.size]
            turn = zoom * np.exp(2j * np.pi * rng.random())
            corner = complex(*centre) - turn * complex(250, 187.5)
            matrix = (turn.real, -turn.imag, corner.real, turn.imag, turn.real, corner.imag)
            view = photo.transform((500, 375), Image.AFFINE, matrix, Image.BILINEAR)
            view.save(self.files / f"{number:06}-original.jpg", quality=90)
        for number, (ending, make) in zip(range(self.copies), [*COPIES.items()] * self.copies):
            make(self.files / f"{number:06}-original.jpg", self.files / f"{number:06}-{ending}")

    def amount(self, result):
        return self.originals + self.copies

    def check(self, system, result):
        return result["misses"] < self.copies / 2

    def prepare(self, system):
        groups = getattr(self, system)()
        warm(self.files)

        def run():
            found, alarms = set(), set()
            for group in groups():
                numbers = [Path(name).name[:6] for name in group]
                found.update(number for number in numbers if numbers.count(number) > 1)
                alarms.update(group if len(set(numbers)) > 1 else [])
            return {"misses": self.copies - len(found), "false_alarms": len(alarms)}

        return run

    def mindrecord(self):
        def groups():
            report = json.loads(
                subprocess.run([self.command, "check", self.dataset, "--json"], capture_output=True).stdout
            )
            return [[finding["name"], finding["other"]["name"]] for finding in report["findings"]]

        return groups

    def cleanvision(self):
        from cleanvision import Imagelab

        def groups():
            lab = Imagelab(str(self.files), verbose=False)
            kinds = {"exact_duplicates": {}, "near_duplicates": {}}
            lab.find_issues(kinds, n_jobs=2, verbose=False)
            return [group for kind in kinds for group in lab.info[kind]["sets"]]

        return groups

    def imagededup(self):
        from imagededup.methods import PHash

        def groups():
            near = PHash(verbose=False).find_duplicates(str(self.files), num_enc_workers=2, num_dist_workers=2)
            return [[name, other] for name, others in near.items() for other in others]

        return groups


JOBS = {"check": Check}
