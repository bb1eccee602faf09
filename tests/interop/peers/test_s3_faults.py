"""Servers that fail, and settings that are wrong."""

import collections
import ssl
import subprocess
import time
import traceback

import mindrecord
import pytest
import s3_servers
from support import numbered, read, write


@pytest.mark.parametrize("fault", ["503", "reset", "short", "lost", "hang"])
def test_every_request_may_fail_once(bucket, fault):
    tries = collections.Counter()

    def every_other(request):
        if fault == "hang" and request.completes and request.name != "x0":
            # Each is waited for ten times as long.
            return None
        key = (request.method, request.target, request.range)
        tries[key] += 1
        return fault if tries[key] % 2 else None

    bucket.proxy.fault = every_other
    rows, options = numbered(range(10), 3000), {"timeout": "500ms" if fault == "hang" else "60s"}
    write(bucket.url("x"), rows, shards=2, storage_options=options)
    assert read(bucket.url(), storage_options=options) == rows
    assert bucket.names() == ["x0", "x0.db", "x1", "x1.db"]


@pytest.mark.parametrize(
    ("fault", "text"),
    [("503", "answered 503 SlowDown"), ("reset", "broke"), ("short", "broke"), ("hang", "did not answer in time")],
)
def test_a_lasting_fault_is_an_error_and_no_damage(bucket, fault, text):
    path = write(bucket.url("x"), numbered(range(10)))
    options = {"max_retries": 1, "timeout": "500ms"}
    skipping = mindrecord.dataset.MindDataset(path, on_damage="skip", storage_options=options)
    rows = mindrecord.open(path, storage_options=options)
    bucket.proxy.fault = lambda request: fault
    with pytest.raises(RuntimeError, match=f"{path}: after 2 tries, .*{text}"):
        rows[0]
    with pytest.raises(RuntimeError, match=text):
        list(skipping.create_dict_iterator(1, True))
    bucket.proxy.fault = lambda request: None
    assert rows[3]["id"] == 3


SECRETS = {"access_key_id": "HIDDENKEY", "secret_access_key": "HIDDENSECRET", "session_token": "HIDDENTOKEN"}


@pytest.mark.parametrize(
    ("url", "options", "text"),
    [
        ("s3://absent/x", {}, 'no bucket "absent"'),
        ("s3://data/x", {"secret_access_key": "HIDDEN"}, "refused the credentials"),
        ("s3://data/x", SECRETS, "refused the credentials"),
        ("s3://data/x", {"anonymous": True}, "refused the credentials"),
        ("s3://data/x", {"access_key_id": "HIDDEN KEY"}, "has a space"),
        ("s3://data/x", {"secret_access_key": None}, "no credentials"),
        ("s3://data/x", {"endpoint": "http://HIDDEN:HIDDEN@127.0.0.1"}, "no user or password"),
        ("s3://data/x", {"secret_key": "HIDDEN"}, "no storage option"),
        ("s3://data/x", {"cache_size": "1"}, "1MB or more"),
        ("s3://data/x", {"timeout": "soon"}, "soon"),
        ("s3://data/a//b/x", {}, "a key cannot have //"),
        ("s3://HIDDEN:HIDDEN@data/x", {}, "the name of a bucket"),
        ("obs://data/x", {}, "use s3:// and set its endpoint"),
    ],
)
def test_a_wrong_setting_is_a_quick_error_without_credentials(bucket, url, options, text):
    options, start = {**bucket.options, **options}, time.monotonic()
    for attempt in (lambda: read(url, storage_options=options), lambda: write(url, [], storage_options=options)):
        with pytest.raises(RuntimeError, match=text) as caught:
            attempt()
        shown = "".join(traceback.format_exception(caught.type, caught.value, None))
        assert not any(secret in shown for secret in ("HIDDEN", s3_servers.KEY, s3_servers.SECRET))
    assert time.monotonic() - start < 3


def test_https_needs_a_certificate_that_is_trusted(bucket, minio, tmp_path, monkeypatch):
    for name in ("server", "other"):
        make = f"openssl req -x509 -newkey rsa:2048 -nodes -keyout {name}.key -out {name}.pem -subj /CN={name}"
        make += " -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE"
        subprocess.run(make.split(), cwd=tmp_path, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "server.pem", tmp_path / "server.key")
    with s3_servers.Proxy(minio[0], tls) as proxy:
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"https://127.0.0.1:{proxy.port}")
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "other.pem"))
        with pytest.raises(RuntimeError, match="certificate"):
            read(bucket.url("x"))
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "server.pem"))
        assert read(write(bucket.url("x"), numbered(range(3)))) == numbered(range(3))


def test_a_server_that_is_down_is_a_quick_error(bucket):
    with s3_servers.closed_port() as port, pytest.raises(RuntimeError, match="after 3 tries, cannot connect"):
        read(bucket.url("x"), storage_options=s3_servers.options(port))
