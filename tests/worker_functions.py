"""Functions for worker processes. One that is spawned cannot import a test's own module."""

import os
import random

import numpy as np


def noisy(value):
    return np.array([value, random.random(), np.random.rand(), os.getpid()])


def jitter(value):
    return value + np.random.rand()


def picky(value):
    return {7: None}[7 if value != 7 else "seven"] or value


def exit_with_3(_):
    os._exit(3)
