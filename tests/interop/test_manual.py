"""The manual's examples that need MindSpore."""

import manual


def test_the_guide_to_mindrecord_run(tmp_path):
    manual.check("docs/mindspore.md", tmp_path, "mindspore")
