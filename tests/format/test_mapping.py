"""Shuffled rows are copied from memory maps. A file that shrinks is still an error, and SIGBUS is still others'."""

import signal
import subprocess
import textwrap

import pytest
from support import command, numbered, run, write
from systems import needs_linux

pytestmark = needs_linux

PRELUDE = """
import faulthandler, mmap, os, signal, mindrecord
path, scattered = sys.argv[1], list(range(0, 2000, 2))
def is_mapped():
    return path in open("/proc/self/maps").read()
def warm():
    rows = mindrecord.open(path)
    assert all([row["id"] for row in rows.__getitems__(scattered)] == scattered for _ in range(3))
    return rows
"""


@pytest.fixture
def path(tmp_path):
    path = write(tmp_path / "x", numbered(range(2000), 300))
    if run(PRELUDE + "rows = warm(); print(is_mapped())", path) == "False\n":
        kind = subprocess.run(["stat", "-f", "-c", "%T", path], capture_output=True, text=True).stdout
        assert not kind.startswith("ext")
        pytest.skip(f"files on {kind.strip()} are not mapped")
    return path


@pytest.mark.parametrize("before", ["", "faulthandler.enable()"])
@pytest.mark.parametrize("after", ["", "faulthandler.enable()", "signal.pthread_sigmask(0, [signal.SIGBUS])"])
def test_a_file_that_shrinks_is_an_error(path, before, after):
    script = f"""
        {before}
        rows = warm()
        {after}
        os.truncate(path, 200_000)
        try:
            rows.__getitems__(scattered)
        except RuntimeError as error:
            print(error)
        print(len(rows.__getitems__(scattered[:20])))
    """
    error, intact = run(PRELUDE + textwrap.dedent(script), path).splitlines()
    assert path in error and "cut short" in error and intact == "20"


@pytest.mark.parametrize("before", ["", "faulthandler.enable()"])
def test_a_fault_in_another_map_is_not_swallowed(path, before):
    script = f"""
        {before}
        rows = warm()
        with open(path + ".db", "r+b") as file:
            other = mmap.mmap(file.fileno(), 0)
            file.truncate(0)
            other[5000]
    """
    done = subprocess.run(command(PRELUDE + textwrap.dedent(script), path), capture_output=True, text=True, timeout=60)
    assert done.returncode == -signal.SIGBUS
    assert ("Bus error" in done.stderr) == bool(before)


def test_an_earlier_handler_gets_its_signals_and_maps_can_be_turned_off(path):
    script = """
        signal.signal(signal.SIGBUS, lambda *_: print("handled"))
        rows = warm()
        signal.raise_signal(signal.SIGBUS)
        del rows
        os.environ["MINDRECORD_MMAP"] = "0"
        rows = warm()
        print(is_mapped())
    """
    assert run(PRELUDE + textwrap.dedent(script), path).split() == ["handled", "False"]
