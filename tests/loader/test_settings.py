"""The settings of `config` that change what a pipeline does."""

import os

import mindrecord.dataset as ds
import numpy as np
import pytest
import support


def fails_on_some(number):
    if number in (0, 1, 5, 6, 9):
        raise ValueError(f"not {number}")
    return number


@pytest.mark.parametrize(("mode", "rows"), [("SKIP", [2, 3, 4, 7, 8]), ("REPLACE", [2, 2, 2, 3, 4, 4, 4, 7, 8, 8])])
def test_rows_on_which_a_map_fails_are_skipped_or_replaced(mode, rows):
    dataset = ds.NumpySlicesDataset({"id": np.arange(10)}, shuffle=False).map(fails_on_some).batch(3)
    ds.config.set_error_samples_mode(ds.config.ErrorSamplesMode[mode])
    with pytest.warns(UserWarning, match="the first is.*not 0"):
        assert [int(row) for (batch,) in dataset for row in batch] == rows


def test_a_source_that_fails_is_an_error_in_any_mode():
    ds.config.set_error_samples_mode(ds.config.ErrorSamplesMode.SKIP)
    with pytest.raises(RuntimeError, match="not 0"):
        list(ds.GeneratorDataset(lambda: map(fails_on_some, range(9)), "id").map(abs))


def test_workers_can_be_spawned(tmp_path):
    (tmp_path / "marks.py").write_text("mark = 0\ndef read(_):\n    return mark\n")
    script = """
        sys.path.insert(0, sys.argv[1])
        import marks, mindrecord.dataset as ds
        marks.mark = 1
        rows = ds.NumpySlicesDataset([0]).map(marks.read, python_multiprocessing=True)
        for method, inherited in (("fork", int(sys.platform == "linux")), ("spawn", 0)):
            ds.config.set_multiprocessing_start_method(method)
            assert [int(mark) for (mark,) in rows] == [inherited]
    """
    support.run(script, os.fspath(tmp_path))
