"""Every benchmark runs once at a tiny scale. Each checks its own result, and none is judged by its time."""

import importlib
import json
import os
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import foreign
import pytest

BENCH = Path(__file__).parents[3] / "bench"


def bench(script, *arguments):
    done = subprocess.run([sys.executable, BENCH / script, *map(str, arguments)], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.splitlines()


def workloads():
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(BENCH)
        # `sink_tokens` needs MindSpore, and runs with its tests.
        return [name for name in importlib.import_module("race").WORKLOADS if name != "sink_tokens"]


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """It has what the benchmarks would download, or take long to make."""
    root = tmp_path_factory.mktemp("bench")
    photos = pickle.dumps([foreign.encoded(pixels // 16) for pixels in foreign.pictures(16, (375, 500, 3))])
    foreign.put(root, {"peers/jpegs.pickle": photos, "jobs/jpegs.pickle": photos})
    model = shutil.copytree(os.environ["MINDRECORD_TEST_CHAT_MODEL"], root / "jobs" / "smollm2")
    shutil.copy(model / "tokenizer.json", root / "jobs")
    yield root
    shutil.rmtree(root)


@pytest.mark.parametrize("name", workloads())
def test_a_workload(data, name):
    assert json.loads(bench("race.py", name, "mindrecord", "--dir", data / "peers", "--scale", 0.01)[-1])["ok"]


@pytest.mark.parametrize("name", [line.split(":")[0] for line in bench("jobs.py", "--list")])
def test_a_job(data, name):
    lines = bench("jobs.py", name, "mindrecord", "--dir", data / "jobs", "--scale", 0.01, "--repeat", 1)
    assert json.loads(lines[-1])["ok"]


def test_the_table_shows_the_results_that_are_kept(data):
    lines = bench("compare.py", "write_small", "--rivals", "raw_fsync", "--dir", data, "--scale", 0.01)
    [result] = map(json.loads, (data / "results.jsonl").read_text().splitlines())
    ratio = result["theirs"]["wall"] / result["ours"]["wall"]
    assert lines[-1].startswith("| write_small | raw_fsync |") and f"| {ratio:.2f} |" in lines[-1]


def test_the_chart_shows_mindspore_and_the_fastest_other_tool(tmp_path):
    seconds = {"mindspore": 24, "dali": 7, "opencv": 5, "torchvision": 9}
    results = ({"workload": "jpeg", "rival": rival, "theirs": {"wall": wall}} for rival, wall in seconds.items())
    (tmp_path / "results.jsonl").write_text("\n".join(json.dumps({**one, "ours": {"wall": 2}}) for one in results))
    bench("chart.py", tmp_path / "speed.svg", "--dir", tmp_path)
    chart = (tmp_path / "speed.svg").read_text("utf-8")
    assert ">12×<" in chart and ">2.5×  simplejpeg with OpenCV<" in chart and "DALI" not in chart


def test_growth(data):
    assert len(bench("scaling.py", "--dir", data, "--scale", 0.002, "--repeat", 1)) >= 18


def test_a_large_host(data):
    assert len(bench("large_host.py", "--dir", data, "--scale", 0.01, "--repeat", 1)) == 9


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="the server needs a core of its own")
def test_a_bucket(data):
    options = ("--dir", data / "peers", "--rows", 64, "--batch", 8, "--delay", 1, "--repeat", 1)
    rows, blocks, cached = map(json.loads, bench("bucket.py", "rows", "blocks", "cached", *options))
    assert rows["requests_an_epoch"] > blocks["requests_an_epoch"] > cached["requests_an_epoch"]
