"""The manual's examples that need PyTorch."""

import manual


def test_the_guide_to_pytorch(tmp_path):
    manual.check("docs/pytorch.md", tmp_path, "torch")
