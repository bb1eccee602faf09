"""What several test files need."""

import math
import os
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import mindrecord
import numpy as np

NUMBERED = {"id": {"type": "int64"}, "label": {"type": "int32"}, "data": {"type": "bytes"}}


def numbered(ids, size=10):
    return [{"id": i, "label": i % 3, "data": bytes([i % 251 + 1]) * size} for i in ids]


def write(path, rows, schema=NUMBERED, shards=1, module=mindrecord, page_size=1 << 15, index=None, **options):
    """Writes with small pages, and returns the first data file."""
    writer = module.FileWriter(str(path), shards, **options)
    writer.set_header_size(1 << 16)
    writer.set_page_size(page_size)
    writer.add_schema(schema, "test")
    if index:
        writer.add_index(index)
    if rows:
        writer.write_raw_data(list(rows))
    writer.commit()
    return str(path) + ("0" * len(str(shards - 1)) if shards > 1 else "")


def read(path, module=mindrecord, **options):
    reader = module.FileReader([str(p) for p in path] if isinstance(path, list) else str(path), **options)
    rows = list(reader.get_next())
    reader.close()
    return rows


def ids(path):
    return [row["id"] for row in read(path)]


def exact(value):
    """A form of a value, row or list of rows that is equal only for the same types and bits."""
    if isinstance(value, dict):
        return {name: exact(item) for name, item in value.items()}
    if isinstance(value, list):
        return [exact(item) for item in value]
    if isinstance(value, np.ndarray):
        return (value.dtype.str, value.shape, value.tobytes())
    if isinstance(value, float):
        return ("float", "nan" if math.isnan(value) else value.hex())
    return (type(value).__name__, value)


def command(script, *arguments):
    """The command that runs a script in a new interpreter, which can import this module."""
    prelude = f"import sys; sys.path.insert(0, {str(Path(__file__).parent)!r})\n"
    return [sys.executable, "-c", prelude + textwrap.dedent(script), *map(str, arguments)]


def run(script, *arguments, timeout=120):
    """Runs a script in a new interpreter, and returns what it prints."""
    done = subprocess.run(command(script, *arguments), capture_output=True, text=True, timeout=timeout)
    assert done.returncode == 0, done.stderr
    return done.stdout


def soon(holds, seconds):
    """Whether a condition comes true in time. The system lists a thread for a moment after it has been joined."""
    deadline = time.monotonic() + seconds
    while not holds():
        if time.monotonic() >= deadline:
            return False
        time.sleep(0.05)
    return True


def example(name, folder, *arguments):
    """Runs a script of examples/ in `folder`, and returns what it prints."""
    line = [sys.executable, Path(__file__).parents[1] / "examples" / name, *arguments]
    # Frameworks' threads spin while they wait, which takes very long on a busy machine.
    environment = {**os.environ, "OMP_NUM_THREADS": "1"}
    done = subprocess.run(line, cwd=folder, env=environment, capture_output=True, text=True, timeout=900)
    assert done.returncode == 0, done.stderr
    return done.stdout


def accuracy(output):
    return float(output.rsplit("Test accuracy: ", 1)[1].split("%")[0])
