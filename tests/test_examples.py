"""The examples that need no framework."""

import re

import chats
from support import example


def test_pretraining_learns_and_resumes_on_other_ranks(tmp_path):
    output = example("pretrain.py", tmp_path)
    first, last = map(float, re.findall(r"\d\.\d\d", output))
    assert last < 1.2 < first and output.endswith("True\n")


def test_fine_tuning_learns_every_answer_and_its_end(tmp_path):
    output = example("finetune.py", tmp_path, chats.model(tmp_path / "model", chats.HEADED))
    answers = [" ".join(map(str, range(1, n + 1))) for n in range(1, 101)]
    assert output.startswith(f"{10 * sum(len(answer) + 1 for answer in answers)} tokens to learn in ")
