"""Encryption settings. They apply to every reader and writer that the process opens afterwards."""

from __future__ import annotations

import contextlib
import contextvars
import io
from collections.abc import Iterator
from typing import IO, Any, Callable, Union

from . import _native

CipherFunction = Callable[[IO[bytes], int, IO[bytes], str], Any]
_Mode = Union[str, CipherFunction]

_HASH_MODES = ("sha256", "sha384", "sha512", "sha3_256", "sha3_384", "sha3_512")

_key: str | None = None
_enc_mode: _Mode = "AES-GCM"
_dec_mode: _Mode | None = None
_hash_mode: object = None
_key_applies = contextvars.ContextVar("key_applies", default=True)


def set_enc_key(enc_key: str | None) -> None:
    """Sets the key with which datasets are encrypted and decrypted.

    Call it before you open a dataset or write its first rows. While a key is set, files that are not encrypted are
    refused. An encrypted dataset has one shard of at most 4 GiB, and is decrypted in memory.

    Args:
        enc_key: A string of 16, 24 or 32 characters, or `None` to turn encryption off. It is used as the AES key as it
            is, so make it random.

    Raises:
        ValueError: The key is not a string of such a length.
    """
    global _key
    if enc_key is not None:
        if not isinstance(enc_key, str):
            raise ValueError(f"an encryption key is a string or None, not {type(enc_key).__name__}")
        _native.Encryption(enc_key)
    _key = enc_key


def set_enc_mode(enc_mode: _Mode = "AES-GCM") -> None:
    """Sets how new files are encrypted.

    Args:
        enc_mode: `"AES-GCM"`, or your own function `(source_file, size, target_file, key)`, which reads `size` bytes
            from the first file object and writes them, encrypted, to the second.
    """
    global _enc_mode
    if not callable(enc_mode) and enc_mode != "AES-GCM":
        raise ValueError(
            f'the encryption mode is "AES-GCM" or a function, not {enc_mode!r}. '
            "Files in the older CBC modes are read with the key alone"
        )
    _enc_mode = enc_mode


def set_dec_mode(dec_mode: _Mode | None = "AES-GCM") -> None:
    """Sets how files are decrypted. You need it only if you gave `set_enc_mode` a function.

    Args:
        dec_mode: A function `(source_file, size, target_file, key)` that reverses yours. The names `"AES-GCM"`,
            `"AES-CBC"` and `"SM4-CBC"` all select the built-in ciphers, among which the file itself tells the right
            one. `None` follows the encryption mode.
    """
    global _dec_mode
    if not callable(dec_mode) and dec_mode not in (None, "AES-GCM", "AES-CBC", "SM4-CBC"):
        raise ValueError(
            f'the decryption mode is "AES-GCM", "AES-CBC", "SM4-CBC", a function or None, not {dec_mode!r}'
        )
    _dec_mode = dec_mode


def set_hash_mode(hash_mode: str | Callable[..., Any] | None) -> None:
    """Accepts the integrity setting of MindSpore 2.3 and 2.4.

    You do not need it: the hashes that those versions added to files are always verified, and new files get checksums
    instead.

    Args:
        hash_mode: `None`, or a name such as `"sha256"`, has no effect. A function turns the verification of those
            hashes off, since mindrecord does not call it.
    """
    global _hash_mode
    if not callable(hash_mode) and hash_mode not in (None, *_HASH_MODES):
        raise ValueError(f"the hash mode is None, a function or one of {', '.join(_HASH_MODES)}, not {hash_mode!r}")
    _hash_mode = hash_mode


def _checks_hashes() -> bool:
    return not callable(_hash_mode)


@contextlib.contextmanager
def _without_key() -> Iterator[None]:
    """For opening files that have been decrypted."""
    before = _key_applies.set(False)
    try:
        yield
    finally:
        _key_applies.reset(before)


def _key_check() -> Callable[[], None]:
    """Returns a function that raises once there is a key, and it or its mode is not that of now."""
    before = (_key, _enc_mode)

    def check() -> None:
        if _key is not None and (_key, _enc_mode) != before:
            raise RuntimeError(
                "the encryption key or mode was set after the writer had started, so its rows are discarded and "
                "nothing is left of them. Call set_enc_key before the first rows, and write them again"
            )

    return check


def _encryption(writing: bool = False) -> _native.Encryption | None:
    """The present settings, for the extension."""
    key = _key
    encrypt = _enc_mode
    decrypt = _dec_mode
    if key is None or not _key_applies.get():
        return None
    if not callable(encrypt if writing or decrypt is None else decrypt):
        return _native.Encryption(key)

    def on_bytes(mode: _Mode | None, setter: str) -> Callable[[bytes], bytes]:
        def run(data: bytes) -> bytes:
            if not callable(mode):
                raise RuntimeError(f"a cipher function is in use, but its counterpart is not set; call {setter}")
            target = io.BytesIO()
            mode(io.BytesIO(data), len(data), target, key)
            return target.getvalue()

        return run

    return _native.Encryption.custom(on_bytes(encrypt, "set_enc_mode"), on_bytes(decrypt, "set_dec_mode"))
