"""The launcher of `mindrecord run`, which needs no MindSpore."""

import signal
import subprocess
import sys

import pytest
from launching import RUN, launch

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="it needs a shell and signals")
SHOWS = "import sys\nprint(__name__, sys.argv, sys.path, 'mindrecord' in sys.modules)\n"


@pytest.mark.parametrize("ending", ["", "sys.exit(7)", "raise KeyError('lost')"])
@pytest.mark.parametrize("start", [["train.py"], ["-m", "train"]])
def test_a_script_runs_as_under_python(tmp_path, start, ending):
    (tmp_path / "train.py").write_text(SHOWS + ending)
    arguments = [*start, "--exact", "--help", "a b", "--", ""]
    plain, ours = (launch([*line, *arguments], tmp_path) for line in ([sys.executable], RUN))
    assert (ours.returncode, ours.stdout, ours.stderr) == (plain.returncode, plain.stdout, plain.stderr)
    assert ours.stdout.endswith("False\n")


def test_a_signal_reaches_the_script():
    script = "import time; print(flush=True); time.sleep(60)"
    with subprocess.Popen([*RUN, "-c", script], stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        process.terminate()
        assert process.wait() == -signal.SIGTERM


def test_another_sitecustomize_still_runs(tmp_path):
    (tmp_path / "sitecustomize.py").write_text("mark = 'theirs'")
    script = "import sitecustomize; print(sitecustomize.mark)"
    assert launch([*RUN, "-c", script], PYTHONPATH=str(tmp_path)).stdout == "theirs\n"


def test_another_version_runs_as_stock_even_below_a_shell(tmp_path):
    (tmp_path / "mindspore.py").write_text("__version__ = '2.2.0'")
    line = ["--", "sh", "-c", f'"{sys.executable}" -c "import mindspore; print(mindspore.__version__)"']
    done = launch([*RUN, *line], tmp_path)
    assert (done.returncode, done.stdout) == (0, "2.2.0\n")
    assert "supports MindSpore 2.7 to 2.10, so 2.2.0 runs its own datasets" in done.stderr
    assert launch([*RUN, "--strict", *line], tmp_path).returncode == 1


@pytest.mark.parametrize(
    ("arguments", "code", "text"),
    [
        ([], 2, "Usage"),
        (["--explian", "a.py"], 2, "--explain"),
        (["--"], 2, "Usage"),
        (["--", "no-such"], 127, "no-such"),
    ],
)
def test_a_wrong_line_is_told(arguments, code, text):
    done = launch([*RUN, *arguments])
    assert done.returncode == code and text in done.stderr


def test_the_command_starts_without_numpy():
    script = "import sys, mindrecord.__main__; print('numpy' in sys.modules, mindrecord.tools.csv_to_mr.CsvToMR)"
    assert launch([sys.executable, "-c", script]).stdout == "False <class 'mindrecord.tools.csv_to_mr.CsvToMR'>\n"
