"""Training-data pipelines. Stands in for ``mindspore.dataset``."""

from . import config as config
