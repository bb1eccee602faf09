"""An older home of the datasets in `mindrecord.dataset`."""

from .. import *  # noqa: F403
from .. import zip as zip
