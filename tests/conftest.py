import signal

import mindrecord
import mindrecord.dataset
import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
# A job in the background ignores Ctrl-C, and so would every process that a test starts.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def fresh_settings(monkeypatch):
    """Undoes whatever a test sets for the whole process."""
    for name in ("_key", "_enc_mode", "_dec_mode", "_hash_mode"):
        monkeypatch.setattr(mindrecord.config, name, getattr(mindrecord.config, name))
    monkeypatch.setattr(mindrecord.dataset.config, "_seed", None)
    monkeypatch.setattr(mindrecord.dataset.config, "_settings", dict(mindrecord.dataset.config._settings))
