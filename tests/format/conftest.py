import os
import subprocess
import sys
from pathlib import Path

import pytest
from systems import needs_linux


@pytest.fixture(scope="session")
def faulty(tmp_path_factory):
    """Runs a command with the faults of faulty_fs.c that the keywords name."""
    if sys.platform != "linux":
        pytest.skip(needs_linux.kwargs["reason"])
    library = tmp_path_factory.mktemp("faulty") / "faulty_fs.so"
    subprocess.run(
        ["cc", "-shared", "-fPIC", "-o", library, Path(__file__).with_name("faulty_fs.c"), "-ldl"], check=True
    )

    def run(command, **faults):
        variables = {name.upper(): str(value) for name, value in faults.items()}
        environment = {**os.environ, "LD_PRELOAD": str(library), "PYTHONDONTWRITEBYTECODE": "1", **variables}
        return subprocess.run(list(map(str, command)), env=environment, capture_output=True, text=True, timeout=120)

    return run
