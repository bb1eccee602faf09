"""Chats give transformers' ids, TRL's masks, and packed in the Trainer the loss that they give one by one."""

import json
import os
import sys
from pathlib import Path

import pytest
from launching import launch


@pytest.fixture(scope="module")
def found(tmp_path_factory):
    script = Path(__file__).with_name("compare_chats.py")
    folders = os.pathsep.join([os.environ["MINDRECORD_TEST_TRANSFORMERS"], str(script.parents[2])])
    line = [sys.executable, script, os.environ["MINDRECORD_TEST_CHAT_MODEL"]]
    done = launch(line, tmp_path_factory.mktemp("chats"), PYTHONPATH=folders)
    assert done.returncode == 0, done.stderr[-6000:]
    return json.loads(done.stdout.splitlines()[-1])


def test_ids_and_masks_were_compared(found):
    assert found["real"] == 3 and found["ids"] > 300 and found["masks"] >= 70


def test_the_trainers_loss_on_packs_is_that_of_each_chat_by_itself(found):
    assert found["trainer"] == pytest.approx(found["single"], rel=1e-5)
    assert found["together"] != pytest.approx(found["single"], rel=1e-3)
