"""Worker processes that are spawned, which is the only way on Windows and macOS."""

import sys

import pytest
from launching import launch

PRELUDE = """
import os, sys
import mindrecord.dataset as ds
import numpy as np

def noisy(i):
    return np.full(20_000, i + np.random.random()), np.int64(os.getpid())

class Squares:
    def __len__(self):
        return 9

    def __getitem__(self, i):
        return i * i

def mapped(function, workers):
    ds.config.set_multiprocessing_start_method("spawn")
    ds.config.set_seed(1)
    rows = ds.NumpySlicesDataset({"i": np.arange(9)}, shuffle=False)
    return list(rows.map(function, "i", ["x", "process"], workers, python_multiprocessing=True))
"""


def run_script(folder, text):
    (folder / "训练.py").write_text(PRELUDE + text, encoding="utf-8")
    return launch([sys.executable, folder / "训练.py"])


def test_any_number_of_workers_give_the_same_rows(tmp_path):
    script = """
if __name__ == "__main__":
    one, two = mapped(noisy, 1), mapped(noisy, 2)
    assert [int(x[-1]) for x, _ in two] == list(range(9))
    assert all(np.array_equal(a[0], b[0]) and b[1] != os.getpid() for a, b in zip(one, two))
    squares = ds.GeneratorDataset(Squares(), "n", shuffle=False, python_multiprocessing=True)
    print([int(n) for (n,) in squares])
"""
    done = run_script(tmp_path, script)
    assert done.stdout == f"{[i * i for i in range(9)]}\n", done.stderr


@pytest.mark.parametrize("script", ["if __name__ == '__main__': mapped(lambda i: (i, i), 1)", "mapped(noisy, 1)"])
def test_a_lambda_or_a_script_without_a_guard_is_told_what_to_do(tmp_path, script):
    done = run_script(tmp_path, script)
    assert done.returncode == 1 and "define the function at the top level" in done.stderr


def test_a_source_with_several_workers_needs_no_guard_by_default(tmp_path):
    done = run_script(tmp_path, "print(sum(n for (n,) in ds.GeneratorDataset(Squares(), 'n', num_parallel_workers=2)))")
    assert done.stdout == "204\n", done.stderr
