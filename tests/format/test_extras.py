"""What the package asks pip for."""

import json
import re
from pathlib import Path

from packaging.requirements import Requirement


def test_the_ray_extra_asks_for_ray_only_where_it_exists():
    extra = re.search(r"(?m)^ray = (.*)", (Path(__file__).parents[2] / "pyproject.toml").read_text())[1]
    [ray] = [wanted for wanted in map(Requirement, json.loads(extra)) if wanted.name == "ray"]
    assert [ray.marker.evaluate({"python_version": version}) for version in ("3.9", "3.10")] == [False, True]
