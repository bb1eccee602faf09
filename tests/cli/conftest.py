import os

import mindrecord
import pytest


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", os.path.dirname(mindrecord.__path__[0]))
    monkeypatch.delenv("MINDRECORD_KEY", raising=False)
    monkeypatch.chdir(tmp_path)
