"""Folders of images, with a map of their labels, to MindRecord."""

from __future__ import annotations

import codecs
import os

from .. import _native
from .._base import paths as _paths
from .._base.warnings import warn
from .._files.filewriter import FileWriter
from ..common.exceptions import PathNotExistsError
from . import _common

__all__ = ["ImageNetToMR"]


class ImageNetToMR:
    """Converts a folder of images for each class to a dataset, like MindSpore's class of this name.

    Call `transform` to convert. Each row has `label`, `file_name` and `image`, which is the file's bytes. A photo with
    an EXIF orientation gets a short mark after its end, by which our `Decode` turns it upright. Other decoders ignore
    the mark.

    Unlike MindSpore, it takes images with any extension in any letter case, also in nested folders, sorted by name.
    Missing folders, empty files and files that are not images are left out with a warning. An image that cannot be
    decoded is kept, with a warning.

    Args:
        map_file: A text file with a line `FOLDER LABEL` for each class, such as `n01440764 0`.
        image_dir: The folder that holds the class folders.
        destination: The path of the dataset to write.
        partition_number: The number of files (shards) to write. Each holds consecutive rows, and together they are one
            dataset.
    """

    def __init__(
        self, map_file: _paths.Path, image_dir: _paths.Path, destination: _paths.Path, partition_number: int = 1
    ) -> None:
        self.map_file = _paths.text(map_file)
        self.image_dir = _paths.text(image_dir)
        self.destination = _paths.writable(destination)
        self.partition_number = _common.partitions(partition_number)
        # The writer's own checks of the name and the number of shards.
        FileWriter(self.destination, self.partition_number)

    def _labels(self) -> dict[str, int]:
        """The label of each folder in the map."""
        with open(self.map_file, "rb") as file:
            content = file.read()
        is_wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        try:
            text = content.decode("utf-16" if is_wide else "utf-8-sig")
        except UnicodeDecodeError as error:
            raise ValueError(f"{self.map_file} is not UTF-8 ({error}); save it as that") from None
        labels: dict[str, int] = {}
        for number, line in enumerate(text.splitlines(), 1):
            # A folder's name may have spaces in it, and a class's name may follow the label.
            words = [line.strip().rsplit(None, 1), line.split()[:2]]
            pairs = [pair for pair in words if len(pair) == 2 and pair[1].removeprefix("-").isdecimal()]
            pairs.sort(key=lambda pair: not os.path.isdir(os.path.join(self.image_dir, pair[0])))
            if line.strip() and (not pairs or labels.setdefault(pairs[0][0], int(pairs[0][1])) != int(pairs[0][1])):
                raise ValueError(f"{self.map_file}, line {number}: {line!r} is not a new folder and its label")
        return labels

    def run(self) -> int:
        """The same as `transform`, but returns 0."""
        listed = {os.path.join(self.image_dir, name): label for name, label in self._labels().items()}
        folders = {folder: label for folder, label in listed.items() if os.path.isdir(folder)}
        if not folders:
            raise PathNotExistsError(f"{self.image_dir} has none of the folders that {self.map_file} names")
        _tell([folder for folder in listed if folder not in folders], "there is no such folder")
        sources = [self.map_file, self.image_dir, *(path for folder in folders for path in _paths.with_tree(folder))]
        options = _common.write_options(sources, self.partition_number, _common.PAGE_SIZE)
        _native.convert_images(_files(folders), self.destination, options)
        return 0

    def transform(self) -> None:
        """Writes the dataset.

        Raises:
            ValueError: A line of the map file is malformed, or gives a folder a second label.
            PathNotExistsError: None of the folders in the map file exists.
        """
        self.run()


def _files(folders: dict[str, int]) -> list[tuple[str, int]]:
    """The images that are not empty, with their labels."""
    labels = {}
    others = []
    for folder, label in folders.items():
        images, rest = _native.list_images(folder)
        labels.update(dict.fromkeys(images, label))
        others += rest
    empty = {name for name in labels if not os.path.getsize(name)}
    _tell(others, "it is not an image")
    _tell(sorted(empty), "it is empty")
    return [(name, label) for name, label in labels.items() if name not in empty]


def _tell(paths: list[str], reason: str) -> None:
    if paths:
        warn(f"{paths[0]} was left out, as {reason} ({len(paths)} in all)")
