import os

import mindrecord as mr
import pytest
from support import NUMBERED, ids, numbered, read, write

KEY = "0123456789abcdef"


@pytest.mark.parametrize("key", [KEY, KEY + "8 more..", "密钥" * 16])
def test_no_plaintext_touches_the_disk(tmp_path, key):
    def leaks():
        return [path for path in tmp_path.rglob("*") if path.is_file() and b"secret" in path.read_bytes()]

    mr.set_enc_key(key)
    rows = [{"name": "secret" * 9, "data": b"secret" * 2000}] * 300
    path = write(tmp_path / "x", rows[:1], {"name": {"type": "string"}, "data": {"type": "bytes"}})
    with mr.FileWriter.open_for_append(path) as writer:
        writer.write_raw_data(rows[1:])
        assert leaks() == []
    assert (read(path), leaks(), sorted(os.listdir(tmp_path))) == (rows, [], ["x", "x.db"])


def test_the_wrong_setting_is_explained(tmp_path):
    plain = write(tmp_path / "plain", numbered([1]))
    mr.set_enc_key(KEY)
    encrypted = write(tmp_path / "x", numbered([1]))
    with pytest.raises(RuntimeError, match="single shard"):
        mr.FileWriter(tmp_path / "y", 2)
    for key, path, hint in [
        (KEY, plain, "not encrypted"),
        (KEY[::-1], encrypted, "key is wrong"),
        (None, encrypted, "set its key"),
    ]:
        mr.set_enc_key(key)
        with pytest.raises(RuntimeError, match=hint):
            read(path)
    for call in (lambda: mr.set_enc_key("short"), lambda: mr.set_enc_mode("AES-CBC"), lambda: mr.set_hash_mode("md5")):
        with pytest.raises(ValueError):
            call()


def test_a_changed_byte_is_noticed(tmp_path):
    mr.set_enc_key(KEY)
    with open(write(tmp_path / "x", numbered([1])), "r+b") as file:
        file.seek(5000)
        byte = file.read(1)[0]
        file.seek(5000)
        file.write(bytes([byte ^ 1]))
    with pytest.raises(RuntimeError, match="damaged"):
        read(tmp_path / "x")


def test_a_cipher_of_ones_own(tmp_path):
    def reverse(source, size, target, key):
        assert key == KEY
        target.write(source.read(size)[::-1])

    mr.set_enc_key(KEY)
    mr.set_enc_mode(reverse)
    path = write(tmp_path / "x", numbered([1, 2]), NUMBERED)
    with pytest.raises(RuntimeError, match="set_dec_mode"):
        read(path)
    mr.set_dec_mode(reverse)
    assert ids(path) == [1, 2]
