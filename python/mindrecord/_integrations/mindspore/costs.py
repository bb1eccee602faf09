"""Rough costs of work in MindSpore's engine, where reading a small row counts as 1.

Where MindSpore runs a later step, each of our items must be handed to its engine.
That pays only if we have spared it more.
"""

# Handing an item over costs about as much as a small row. The rest is a margin for our own work.
HANDOVER = 2.5
# Passing an item through one more step's queue and threads.
STEP = 0.5
# MindSpore copies a row several times as it reads it. This many bytes cost as much as the row itself.
BYTES_OF_A_ROW = 4096
# A row from Python, whose size is not known.
PYTHON_ROW = 1.5
# A transform of an image, or a trip to a worker process.
HEAVY = 4.0


def of_batch(row: float, size: object) -> float:
    return row * size + 1 if isinstance(size, int) else HEAVY
