"""What the loader advises."""

import mindrecord.dataset as ds
import pytest
from mindrecord import _native
from mindrecord.dataset._runtime.stats import Stats


@pytest.mark.parametrize(
    ("threads", "cpu", "advice"),
    [
        (1, 1.0, "python_multiprocessing=True"),
        (8, 1.0, "python_multiprocessing=True"),
        (8, 7.5, "raise its num_parallel_workers"),
        (8, 0.01, "raise its num_parallel_workers"),
        (24, 0.01, "raise its num_parallel_workers"),
        (24, 23.0, "more cores"),
    ],
    ids=["alone", "holds the GIL", "releases the GIL", "sleeps", "sleeps on every core", "uses every core"],
)
def test_a_slow_function_on_threads(monkeypatch, threads, cpu, advice):
    monkeypatch.setattr(_native, "worker_limits", lambda: (24, 96))
    # Each thread has been in the function for the whole second.
    step = ("map(slow)", 100, cpu, float(threads), threads, True, None)
    assert advice in Stats._from_engine([step], 1.0, 1.0, 0.0, []).advice


@pytest.mark.parametrize(
    ("cpu", "bottleneck"), [(0.9, "map(slow)"), (0.2, "read"), (4.0, "read")], ids=["holds it", "light", "releases it"]
)
def test_a_source_that_only_waits_for_the_gil_is_not_the_bottleneck(cpu, bottleneck):
    steps = [("read", 100, 0.05, 0.95, 1, True, None), ("map(slow)", 100, cpu, 6.0, 8, True, None)]
    assert Stats._from_engine(steps, 1.0, 1.0, 0.0, []).bottleneck == bottleneck


@pytest.mark.parametrize("package", ["audio", "text"])
def test_a_package_that_we_lack_says_so(package):
    with pytest.raises(AttributeError, match="does not offer"):
        getattr(ds, package)
