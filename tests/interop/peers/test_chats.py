"""Chats give transformers' ids, TRL's masks, and packed in the Trainer the loss that they give one by one."""

import os
from pathlib import Path

import pytest
from launching import results


@pytest.fixture(scope="module")
def found(tmp_path_factory):
    script = Path(__file__).with_name("compare_chats.py")
    return results(script, os.environ["MINDRECORD_TEST_CHAT_MODEL"], folder=tmp_path_factory.mktemp("chats"))[0]


def test_ids_and_masks_were_compared(found):
    assert found["real"] == 3 and found["ids"] > 300 and found["masks"] >= 70


def test_the_trainers_loss_on_packs_is_that_of_each_chat_by_itself(found):
    assert found["trainer"] == pytest.approx(found["single"], rel=1e-5)
    assert found["together"] != pytest.approx(found["single"], rel=1e-3)
