"""Writes first inputs for the fuzzers, which would take long to find a sound file by themselves."""

import io
import json
import pickle
import struct
import tempfile
import zlib
from pathlib import Path

import mindrecord
import numpy as np
from PIL import Image

SCHEMA = {
    "a": {"type": "int32"},
    "b": {"type": "uint8", "shape": [-1, 1]},
    "c": {"type": "string"},
    "名": {"type": "bytes"},
}
PAGE = 1 << 15
HEADER = 1 << 14
SMALL_PAGE = 256
SMALL_HEADER = 1200

BATCH = {"data": np.zeros((1, 4), np.uint8), "labels": [1], "label_names": ["a"]}
FOREIGN = {
    "csv/quoted": b'\0a,"b\r\n""c""",\n1,2',
    "json/nested": rb'{"a":[1.5,NaN,{"b":"\ud83d\ude00"}],"c":null}',
    "json/flat": b'{"a":1,"b":"x"}\n{"a": -2.5, "b": "\\n"}',
    "annotations/coco": b'[{"bbox":[1,2,3,4],"area":9,"keypoints":[4,4,2],"segmentation":{"counts":"<T1"}}]',
    "protobuf/example": b"\x0a\x0c\x0a\x0a\x0a\x01y\x12\x05\x1a\x03\x0a\x01\x07",
    "megatron/index": b"MMIDIDX\0\0" + struct.pack("<QBQQ2i2q2q", 1, 8, 2, 2, 2, 1, 0, 4, 0, 2),
    **{f"pickle/{protocol}": pickle.dumps(BATCH, protocol) for protocol in range(2, 6)},
}


def sample() -> bytes:
    """A data file of three rows."""
    with tempfile.TemporaryDirectory() as folder:
        with mindrecord.FileWriter(Path(folder) / "x") as writer:
            writer.set_header_size(HEADER)
            writer.set_page_size(PAGE)
            writer.add_schema(SCHEMA)
            writer.write_raw_data([{"a": i, "b": np.arange(9 * i) * 9, "c": "text", "名": b"bytes"} for i in range(3)])
        return (Path(folder) / "x").read_bytes()


def png_chunks() -> bytes:
    """An image of 3 by 4 pixels in the form that targets/png.rs takes: its size, a window, and then its chunks."""
    data = zlib.compress(b"".join(bytes([row + 2, *range(12)]) for row in range(3)))
    chunks = [(b"tEXt", b"a\0b"), (b"IDAT", data[:9]), (b"IDAT", data[9:]), (b"IEND", b"")]
    return bytes([2, 3, 0, 0, 2, 3]) + b"".join(bytes([len(body)]) + kind + body for kind, body in chunks)


def main() -> None:
    """Fills corpus/, with the sample's padding cut out so that most changes hit something."""
    data = sample()
    header = json.loads(data[8 : 8 + int.from_bytes(data[:8], "little")])
    header.update(header_size=SMALL_HEADER, page_size=SMALL_PAGE)
    raw, blob = data[HEADER : HEADER + PAGE], data[HEADER + PAGE :]
    pages = raw[: SMALL_PAGE - 48] + raw[-48:] + blob
    seeds = {"records/raw": b"\x54" + raw[8:19], "records/blob": b"\x54" + blob[8:33], **FOREIGN}
    seeds["png/chunks"] = png_chunks()
    for name, document in [("sealed", header), ("plain", {**header, "mindrecord": None})]:
        text = json.dumps(document, separators=(",", ":")).encode()
        seeds[f"header/{name}"] = text
        seeds[f"table/{name}"] = (len(text).to_bytes(8, "little") + text).ljust(SMALL_HEADER, b"\0") + pages
    for kind, options in {"plain": {}, "progressive": {"progressive": True}}.items():
        Image.effect_noise((24, 20), 30).convert("RGB").save(
            file := io.BytesIO(), "JPEG", restart_marker_blocks=2, **options
        )
        seeds[f"jpeg/{kind}"] = file.getvalue()
    for name, content in seeds.items():
        path = Path(__file__).parent / "corpus" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)


if __name__ == "__main__":
    main()
