"""Data loading for training. This package replaces `mindspore.dataset`.

A pipeline starts with a source such as `MindDataset`. Methods such as `map` and `batch` add steps to it, and an
iterator runs it on several threads.
"""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING

from . import config, transforms, vision
from ._advice import not_offered as _not_offered
from ._arguments.batch import BatchInfo
from ._cache import DatasetCache
from ._dataset import BatchDataset, ConcatDataset, Dataset, RepeatDataset
from ._dataset import zip as zip
from ._mixing import mix
from ._sources.files import (
    Cifar10Dataset,
    Cifar100Dataset,
    CSVDataset,
    ImageFolderDataset,
    MnistDataset,
    TFRecordDataset,
)
from ._sources.generator import GeneratorDataset, NumpySlicesDataset, PaddedDataset
from ._sources.mind import MindDataset
from ._sources.schema import Schema
from .samplers import (
    DistributedSampler,
    PKSampler,
    RandomSampler,
    Sampler,
    SequentialSampler,
    Shuffle,
    SubsetRandomSampler,
    SubsetSampler,
    WeightedRandomSampler,
)

__all__ = [
    "BatchDataset",
    "BatchInfo",
    "CSVDataset",
    "Cifar10Dataset",
    "Cifar100Dataset",
    "ConcatDataset",
    "Dataset",
    "DatasetCache",
    "DistributedSampler",
    "GeneratorDataset",
    "ImageFolderDataset",
    "MindDataset",
    "MnistDataset",
    "NumpySlicesDataset",
    "PKSampler",
    "PaddedDataset",
    "RandomSampler",
    "RepeatDataset",
    "Sampler",
    "Schema",
    "SequentialSampler",
    "Shuffle",
    "SubsetRandomSampler",
    "SubsetSampler",
    "TFRecordDataset",
    "WeightedRandomSampler",
    "config",
    "mix",
    "transforms",
    "vision",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name == "engine":
            return _import_module(".engine", __name__)
        raise _not_offered(__name__, name)
