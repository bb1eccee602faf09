"""The launcher of `mindrecord run`, which needs no MindSpore."""

import os
import signal
import subprocess
import sys

import pytest
from launching import RUN, launch
from systems import needs_unix, needs_windows

SHOWS = "import sys\nprint(__name__, sys.argv, sys.path, 'mindrecord' in sys.modules)\n"


@pytest.mark.parametrize("ending", ["", "sys.exit(7)", "raise KeyError('lost')"])
@pytest.mark.parametrize("start", [["train.py"], ["-m", "train"]])
def test_a_script_runs_as_under_python(tmp_path, start, ending):
    (tmp_path / "train.py").write_text(SHOWS + ending)
    arguments = [*start, "--exact", "--help", "a b", "--", ""]
    plain, ours = (launch([*line, *arguments], tmp_path) for line in ([sys.executable], RUN))
    assert (ours.returncode, ours.stdout) == (plain.returncode, plain.stdout)
    assert ours.stderr.startswith(plain.stderr + "mindrecord: nothing ran on mindrecord")
    assert ours.stdout.endswith("False\n")


@needs_unix
@pytest.mark.parametrize("start", [[], ["--", "env", sys.executable]])
def test_a_signal_reaches_the_script(tmp_path, start):
    script = "import time; time.sleep(0.2); print(flush=True); time.sleep(60)"
    line, environment = [*RUN, *start, "-c", script], {**os.environ, "TMPDIR": str(tmp_path)}
    with subprocess.Popen(line, stdout=subprocess.PIPE, env=environment) as process:
        process.stdout.readline()
        process.terminate()
        assert (process.stdout.read(), process.wait()) == (b"", -signal.SIGTERM)


@pytest.mark.parametrize(
    "start",
    [
        ["python", "train.py"],
        [sys.executable, "train.py"],
        pytest.param(["train.sh"], marks=needs_unix),
        pytest.param(["./launch"], marks=needs_unix),
        pytest.param(["train.bat"], marks=needs_windows),
    ],
)
def test_a_command_or_a_shell_script_needs_no_dashes(tmp_path, start):
    (tmp_path / "train.py").write_text("import os, sys; print(sys.argv[1:], os.environ['MINDRECORD_RUN']); exit(3)")
    (tmp_path / "train.sh").write_text('python train.py "$@"')
    (tmp_path / "launch").write_text('#!/usr/bin/env sh\npython train.py "$@"')
    (tmp_path / "train.bat").write_text("@python train.py %*")
    (tmp_path / "temporary").mkdir()
    path = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
    done = launch([*RUN, "--exact", *start, "a b"], tmp_path, PATH=path, TMPDIR=str(tmp_path / "temporary"))
    assert (done.returncode, done.stdout) == (3, "['a b'] exact\n")
    assert (done.stderr.count("nothing ran on mindrecord"), os.listdir(tmp_path / "temporary")) == (1, [])


@needs_unix
def test_a_python_that_is_not_reached_is_told_of():
    line = ["--", "sh", "-c", f'PYTHONPATH=. "{sys.executable}" -c pass']
    for flags, code in (([], 0), (["--strict"], 1)):
        done = launch([*RUN, *flags, *line])
        assert (done.returncode, "PYTHONPATH is replaced" in done.stderr) == (code, True)


@needs_unix
def test_a_launcher_that_leaves_its_ranks_running_is_no_failure(tmp_path):
    os.mkfifo(tmp_path / "started")
    rank = "import time; open('started', 'w').close(); time.sleep(3)"
    done = launch([*RUN, "--strict", "sh", "-c", f'"{sys.executable}" -c "{rank}" >&- 2>&- & cat started'], tmp_path)
    assert (done.returncode, "still running" in done.stderr) == (0, True)


def test_another_sitecustomize_still_runs(tmp_path):
    (tmp_path / "sitecustomize.py").write_text("mark = 'theirs'")
    script = "import sitecustomize; print(sitecustomize.mark)"
    assert launch([*RUN, "-c", script], PYTHONPATH=str(tmp_path)).stdout == "theirs\n"


@needs_unix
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
