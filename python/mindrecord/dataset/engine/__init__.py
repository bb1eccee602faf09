"""An older home of the names in `mindrecord.dataset`."""

from .. import *  # noqa: F403
from .. import iterators as iterators
from .. import samplers as samplers
from .. import zip as zip
from . import datasets as datasets
