"""Profiles, and keys that expire."""

import datetime
import json
import time

import mindrecord
import pytest
from s3_servers import KEY, SECRET, temporary_keys
from support import ids, numbered, read, write

EXPIRED = b"HTTP/1.1 400 Bad Request\r\nContent-Length: 40\r\n\r\n<Error><Code>ExpiredToken</Code></Error>"


@pytest.fixture
def aws(bucket, tmp_path, monkeypatch):
    """An empty ``~/.aws``, with a dataset ``x`` in the bucket and no keys in the variables."""
    write(bucket.url("x"), numbered(range(9)))
    for name in ("ACCESS_KEY_ID", "SECRET_ACCESS_KEY", "CONFIG_FILE", "SHARED_CREDENTIALS_FILE"):
        monkeypatch.delenv(f"AWS_{name}")
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / ".aws").mkdir()
    return tmp_path / ".aws"


def section(name, key, secret, token=""):
    return f"[{name}]\naws_access_key_id = {key}\naws_secret_access_key = {secret}\naws_session_token = {token}\n"


def test_profiles_give_keys_and_region(bucket, aws, monkeypatch):
    path = bucket.url("x")
    (aws / "credentials").write_text(section("default", KEY, SECRET) + section("wrong", KEY, "HIDDEN"))
    (aws / "config").write_text("[default]\nregion = eu-west-1\ns3 =\n  addressing_style = path\n")
    assert len(ids(path)) == 9 and "/eu-west-1/s3/" in bucket.proxy.log[-1].signer
    monkeypatch.setenv("AWS_PROFILE", "wrong")
    with pytest.raises(RuntimeError, match="refused the credentials"):
        read(path)
    assert read(path, storage_options={"profile": "default"}) == read(path, storage_options=bucket.options)
    with pytest.raises(RuntimeError, match='the profile "absent" is not in'):
        read(path, storage_options={"profile": "absent"})


def use_process(aws, keys, seconds):
    expiry = datetime.datetime.now(datetime.timezone.utc) + datetime.timedelta(seconds=seconds)
    names = ("AccessKeyId", "SecretAccessKey", "SessionToken")
    (aws / "new").write_text(json.dumps({"Version": 1, **dict(zip(names, keys)), "Expiration": expiry.isoformat()}))
    (aws / "new").rename(aws / "keys.json")
    (aws / "config").write_text(f"[default]\ncredential_process = cat {aws}/keys.json\n")


@pytest.mark.parametrize("source", ["file", "process", "variables"])
def test_refused_keys_are_renewed_in_mid_read(bucket, aws, minio, monkeypatch, source):
    def use(keys):
        if source == "file":
            (aws / "credentials").write_text(section("default", *keys))
        elif source == "process":
            use_process(aws, keys, 3600)
        else:
            for name, value in zip(("ACCESS_KEY_ID", "SECRET_ACCESS_KEY", "SESSION_TOKEN"), keys):
                monkeypatch.setenv(f"AWS_{name}", value)

    old, new = temporary_keys(minio[0]), temporary_keys(minio[0])
    use(old)
    rows = mindrecord.open(bucket.url("x"))
    bucket.proxy.fault = lambda request: EXPIRED if old[0] in request.signer else None
    with pytest.raises(RuntimeError, match=r"refused the credentials \(400 ExpiredToken"):
        rows[0]
    use(new)
    assert rows[::2] == numbered(range(0, 9, 2)) and new[0] in bucket.proxy.log[-1].signer


def test_keys_are_renewed_before_they_expire(bucket, aws, minio):
    old, new = temporary_keys(minio[0]), temporary_keys(minio[0])
    use_process(aws, old, 2)
    rows = mindrecord.open(bucket.url("x"))
    use_process(aws, new, 3600)
    time.sleep(1.5)
    bucket.proxy.log.clear()
    assert rows[3]["id"] == 3 and all(new[0] in request.signer for request in bucket.proxy.log)


def test_a_process_that_fails_is_named(bucket, aws):
    (aws / "config").write_text(f"[default]\ncredential_process = cat {aws}/absent\n")
    with pytest.raises(RuntimeError, match=r'the profile "default" gave no keys .*absent'):
        read(bucket.url("x"))
