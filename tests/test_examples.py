"""The examples that need no framework."""

import re

from support import example


def test_pretraining_learns_and_resumes_on_other_ranks(tmp_path):
    output = example("pretrain.py", tmp_path)
    first, last = map(float, re.findall(r"\d\.\d\d", output))
    assert last < 1.2 < first and output.endswith("True\n")


def test_fine_tuning_keeps_every_answer(tmp_path):
    assert re.fullmatch(r"1000 answers in \d+ packs, 99\.\d% full\n", example("finetune.py", tmp_path))
