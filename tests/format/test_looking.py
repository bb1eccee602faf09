"""Looking at a dataset from Python: columns, data frames, notebooks and help."""

import io
import os
import pickle
import pydoc
import subprocess
import sys

import mindrecord
import numpy as np
import pytest
from PIL import Image
from systems import needs_unix


def png(level):
    file = io.BytesIO()
    Image.new("RGB", (20, 12), (level, 0, 0)).save(file, "PNG")
    return file.getvalue()


@pytest.fixture
def rows(tmp_path):
    data = [
        {"image": png(n), "label": n % 3, "name": f"<b>{n}", "box": np.float32([n, 1]), "ids": np.arange(n + 1)}
        for n in range(12)
    ]
    mindrecord.write(data, tmp_path / "a.mindrecord", classes={"label": ["cat", "dog", "eel"]})
    return mindrecord.open(tmp_path / "a.mindrecord")


def test_a_name_gives_a_column(rows):
    assert rows["label"].tolist() == [0, 1, 2] * 4
    assert rows["name"][11] == "<b>11"
    assert rows["image"][2] == png(2)
    assert rows["box"].dtype == np.float32 and rows["box"].shape == (12, 2)
    assert [len(ids) for ids in rows["ids"]] == list(range(1, 13))
    with pytest.raises(KeyError, match=r"no column 'labl'.*'label'"):
        rows["labl"]


def test_lists_and_masks_give_rows(rows):
    def names(index):
        return [row["name"][3:] for row in rows[index]]

    assert names([1, 5, -1]) == ["1", "5", "11"]
    assert names(np.array([5])) == ["5"]
    assert names(rows["label"] == 2) == ["2", "5", "8", "11"]
    assert names([]) == []
    assert rows[np.int64(4)]["name"] == "<b>4"
    for wrong, error in [([12], IndexError), ([True], IndexError), ([0.5], TypeError), (["label"], TypeError)]:
        with pytest.raises(error):
            rows[wrong]


def test_to_pandas(rows, tmp_path):
    frame = rows.to_pandas()
    assert list(frame) == ["label", "name", "box", "ids", "image"]
    assert frame["box"][3].tolist() == [3, 1] and frame["image"][3] == png(3) and frame["ids"][1].tolist() == [0, 1]
    assert list(rows.to_pandas(["name", "label"])) == ["name", "label"]
    assert mindrecord.open(tmp_path / "a.mindrecord", where="label == 1").to_pandas()["name"][1] == "<b>4"
    assert mindrecord.open(tmp_path / "a.mindrecord", where="label == 7").to_pandas().shape == (0, 5)


def test_a_row_does_not_print_its_bytes(rows):
    for row in (rows[0], rows[:1][0], rows[[0]][0], next(iter(rows)), pickle.loads(pickle.dumps(rows[0]))):
        assert f"'image': <{len(png(0))} bytes>" in repr(row)
        assert isinstance(row, dict) and row["image"] == png(0)


def test_a_notebook_shows_thumbnails_and_class_names(rows):
    table = rows._repr_html_()
    assert table.count('src="data:image/png;base64,') == 10
    assert "<td>dog</td>" in table and "<b>" not in table and "The first 10 of 12 rows" in table


def test_help_shows_every_function_and_a_star_import_hides_no_builtin():
    functions = pydoc.plain(pydoc.render_doc(mindrecord)).split("\nFUNCTIONS\n")[1]
    for name in ("open", "write", "run", "set_enc_key", "set_hash_mode"):
        assert f"\n    {name}(" in "\n" + functions
    names = {}
    exec("from mindrecord import *", names)
    assert "FileWriter" in names and "open" not in names


SLOW_WORK = {
    "Reading": "mindrecord.write(({'n': time.sleep(0.01) or n} for n in range(30)), sys.argv[1])",
    "Saving": "ds.GeneratorDataset(lambda: ((time.sleep(0.01) or n,) for n in range(30)), ['n']).save(sys.argv[1])",
}


@needs_unix
@pytest.mark.parametrize("verb", SLOW_WORK)
def test_progress_shows_only_on_a_terminal(verb, tmp_path):
    line = [sys.executable, "-c", f"import sys, time, mindrecord, mindrecord.dataset as ds; {SLOW_WORK[verb]}"]
    terminal, device = os.openpty()
    subprocess.run([*line, tmp_path / "a"], stderr=device, check=True, env={**os.environ, "TERM": "xterm"})
    os.set_blocking(terminal, False)
    shown = os.read(terminal, 1 << 16).decode()
    os.close(device)
    os.close(terminal)
    assert verb in shown and "rows" in shown
    assert verb not in subprocess.run([*line, tmp_path / "b"], capture_output=True, text=True, check=True).stderr
