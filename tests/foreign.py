"""Makes files of other formats, and runs the command."""

import gzip
import io
import json
import os
import pickle
import struct
import subprocess
import sys
import tarfile
import warnings
import wave

import mindrecord
import numpy as np
from PIL import Image

COMMAND = [sys.executable, "-W", "ignore", "-m", "mindrecord"]


def command(*arguments, code=0, env=None, stdin=None):
    done = subprocess.run(
        [*COMMAND, *map(str, arguments)],
        capture_output=True,
        encoding="utf-8",
        env={**os.environ, **(env or {})},
        input=stdin,
        timeout=120,
    )
    assert done.returncode == code, done.stderr
    return done


def report(*arguments, **options):
    return json.loads(command(*arguments, "--json", **options).stdout)


def pictures(count, shape, seed=0):
    """Smooth images, which JPEG changes little, with other colours in each."""
    random = np.random.default_rng(seed)
    ramp = np.add.outer(np.arange(shape[0]), 2 * np.arange(shape[1]))[..., None]
    return (ramp + random.integers(0, 150, (count, 1, 1, shape[2]))).astype(np.uint8)


def encoded(pixels, format="JPEG", mode="RGB"):
    file = io.BytesIO()
    Image.fromarray(pixels).convert(mode).save(file, format)
    return file.getvalue()


def decoded(data):
    return np.asarray(Image.open(io.BytesIO(data)))


def wav(frames=100):
    with wave.open(file := io.BytesIO(), "wb") as sound:
        sound.setparams((1, 2, 16000, 0, "NONE", ""))
        sound.writeframes(b"\1\2" * frames)
    return file.getvalue()


def put(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return root


def cifar(folder, classes, binary, rows=3, protocol=2):
    """Returns the images and the label columns of each file."""
    names = ["data_batch_1", "data_batch_2", "test_batch"] if classes == 10 else ["train", "test"]
    keys = ["label"] if classes == 10 else ["coarse_label", "fine_label"]
    written = {}
    for seed, name in enumerate(names):
        images = pictures(rows, (32, 32, 3), seed)
        labels = {key: (np.arange(rows) + seed + 3 * shift) % 10 for shift, key in enumerate(keys)}
        planes = np.ascontiguousarray(images.transpose(0, 3, 1, 2)).reshape(rows, -1)
        if binary:
            put(folder, {f"{name}.bin": np.column_stack([*labels.values(), planes]).astype(np.uint8).tobytes()})
        else:
            batch = {b"data": planes, **{f"{key}s".encode(): column.tolist() for key, column in labels.items()}}
            put(folder, {name: pickle.dumps(batch, protocol)})
        written[name] = (images, labels)
    return written


def mnist(folder, zipped=True):
    """Returns the images and labels of each part."""
    written = {}
    for name, rows in (("train", 5), ("t10k", 3)):
        images, labels = pictures(rows, (28, 28, 1), rows), np.arange(rows, 2 * rows, dtype=np.uint8)
        files = {
            f"{name}-images-idx3-ubyte": struct.pack(">4I", 2051, rows, 28, 28) + images.tobytes(),
            f"{name}-labels-idx1-ubyte": struct.pack(">2I", 2049, rows) + labels.tobytes(),
        }
        put(folder, {f"{name}.gz": gzip.compress(data) for name, data in files.items()} if zipped else files)
        written[name] = (images, labels)
    return written


def _varint(number):
    number %= 2**64
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)


def _field(number, content):
    return _varint(number << 3 | 2) + _varint(len(content)) + content


def _feature(values):
    if values and isinstance(values[0], bytes):
        return _field(1, b"".join(_field(1, value) for value in values))
    if values and isinstance(values[0], float):
        return _field(2, _field(1, struct.pack(f"<{len(values)}f", *values)))
    return _field(3, _field(1, b"".join(map(_varint, values))))


def _checked(data):
    crc = 0xFFFFFFFF
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ 0x82F63B78 * (crc & 1)
    crc ^= 0xFFFFFFFF
    return data + struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) % 2**32)


def tfrecord(examples):
    """The bytes of a file of examples, each a dict of lists."""
    records = [
        _field(1, b"".join(_field(1, _field(1, k.encode()) + _field(2, _feature(v))) for k, v in example.items()))
        for example in examples
    ]
    return b"".join(_checked(struct.pack("<Q", len(record))) + _checked(record) for record in records)


def examples(ids):
    return [
        {"id": [i], "box/x": [0.5, i + 0.25], "name": [f"图{i}".encode()], "raw": [b"\xff\0"], "ids": [-1, 300][:i]}
        for i in ids
    ]


def lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def tar(files):
    file = io.BytesIO()
    with tarfile.open(fileobj=file, mode="w") as archive:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return file.getvalue()


def converted(data, **options):
    """The rows that `mindrecord.write` makes in the working folder, with arrays as lists, and its notes."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        mindrecord.write(data, "out", overwrite=True, durable=False, **options)
    rows = [
        {name: getattr(value, "tolist", lambda v=value: v)() for name, value in row.items()}
        for row in mindrecord.open("out")
    ]
    return rows, "\n".join(str(warning.message) for warning in caught)


def tokenizer(words, **more):
    """A tokenizer.json that splits at spaces, and numbers these words from 2 on."""
    special = {"single_word": False, "lstrip": False, "rstrip": False, "normalized": False, "special": True}
    vocabulary = {word: number for number, word in enumerate(["<unk>", "</s>", *words])}
    return json.dumps(
        {
            "version": "1.0",
            **dict.fromkeys(["truncation", "padding", "normalizer", "post_processor", "decoder"]),
            "added_tokens": [{"id": 1, "content": "</s>", **special}],
            "pre_tokenizer": {"type": "WhitespaceSplit"},
            "model": {"type": "WordLevel", "vocab": vocabulary, "unk_token": "<unk>"},
            **more,
        }
    )
