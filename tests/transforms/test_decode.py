import io
import struct
import zlib

import numpy as np
import pytest
from mindrecord.dataset import vision
from PIL import Image


def picture(height=37, width=53, channels=3):
    noise = np.random.default_rng(height).integers(0, 60, (height, width, channels))
    return (np.add.outer(np.arange(height) * 2, np.arange(width) * 3)[..., None] + noise).astype(np.uint8)


def encode(kind, mode="RGB", size=(37, 53), **options):
    file = io.BytesIO()
    Image.fromarray(picture(*size)).convert(mode).save(file, kind, **options)
    return file.getvalue()


def by_pillow(file):
    return np.asarray(Image.open(io.BytesIO(file)).convert("RGB"))


@pytest.mark.parametrize("subsampling", [0, 1, 2])
@pytest.mark.parametrize("options", [{}, {"optimize": True}, {"progressive": True}, {"restart_marker_blocks": 3}])
def test_jpeg_pixels_are_pillows(subsampling, options):
    for size in [(1, 1), (2, 3), (5, 4), (4, 5), (16, 16), (17, 33), (64, 31), (50, 130)]:
        for quality in (10, 90, 100):
            file = encode("JPEG", size=size, quality=quality, subsampling=subsampling, **options)
            np.testing.assert_array_equal(vision.Decode()(file), by_pillow(file))


@pytest.mark.parametrize(
    ("kind", "mode", "options"),
    [
        ("JPEG", "L", {}),
        ("JPEG", "L", {"progressive": True}),
        ("JPEG", "RGB", {"keep_rgb": True}),
        *[("PNG", mode, {}) for mode in ("RGB", "RGBA", "L", "LA", "P", "1")],
        *[("BMP", mode, {}) for mode in ("RGB", "L", "P", "1")],
        *[("TIFF", mode, {}) for mode in ("RGB", "L", "1")],
        *[("TIFF", "RGB", {"compression": name}) for name in ("tiff_lzw", "tiff_adobe_deflate", "packbits")],
        ("WEBP", "RGB", {"lossless": True}),
        ("WEBP", "RGB", {}),
        ("GIF", "P", {}),
    ],
)
def test_other_kinds_of_file(kind, mode, options):
    file = encode(kind, mode, **options)
    np.testing.assert_array_equal(vision.Decode()(file), by_pillow(file))


def test_cmyk_jpeg_is_within_one_of_pillow():
    file = io.BytesIO()
    Image.frombytes("CMYK", (53, 37), picture(channels=4).tobytes()).save(file, "JPEG")
    assert np.abs(vision.Decode()(file.getvalue()).astype(int) - by_pillow(file.getvalue())).max() <= 1


def test_a_file_may_be_bytes_or_an_array():
    file = encode("JPEG")
    for form in (bytearray(file), np.frombuffer(file, np.uint8), np.array(file), np.array([file], "S9999")):
        np.testing.assert_array_equal(vision.Decode()(form), by_pillow(file))
        np.testing.assert_array_equal(vision.Decode(to_pil=True)(form), by_pillow(file))
    for wrong in ("photo.jpg", picture(), np.array("text"), None):
        with pytest.raises(TypeError, match="needs an image file"):
            vision.Decode()(wrong)


@pytest.mark.parametrize("progressive", [False, True])
def test_harmless_oddities_are_accepted(progressive):
    file = encode("JPEG", progressive=progressive)
    tables = file.index(b"\xff\xdb")
    stray_in_header = file[:tables] + b"stray bytes" + file[tables:]
    stray_at_end = file[:-2] + bytes(20) + file[-2:]
    for odd in (file + b"trailer", stray_in_header, stray_at_end):
        np.testing.assert_array_equal(vision.Decode()(odd), by_pillow(file))


def test_a_video_frame_without_huffman_tables_uses_the_standard_ones():
    file = encode("JPEG")
    bare = file[: file.index(b"\xff\xc4")] + file[file.index(b"\xff\xda") :]
    np.testing.assert_array_equal(vision.Decode()(bare), by_pillow(file))


def test_exif_rotation_is_ignored():
    exif = Image.Exif()
    exif[0x0112] = 6
    assert vision.Decode()(encode("JPEG", exif=exif)).shape == (37, 53, 3)


@pytest.mark.parametrize(
    ("kind", "options"),
    [("JPEG", {}), ("JPEG", {"progressive": True}), ("PNG", {}), ("BMP", {}), ("TIFF", {}), ("WEBP", {})],
)
def test_a_truncated_file_is_an_error_and_leaves_no_file_behind(kind, options, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    file = encode(kind, **options)
    for length in range(20, len(file) - 20, len(file) // 40):
        with pytest.raises(RuntimeError, match=f"(?i)Decode: the {kind} image is damaged, cut short"):
            vision.RandomCropDecodeResize(4, scale=(0.01, 0.02))(file[:length])
    assert not list(tmp_path.iterdir())


def test_a_progressive_jpeg_cut_between_scans_is_an_error():
    file = encode("JPEG", progressive=True)
    for marker in (b"\xff\xda", b"\xff\xc4"):
        with pytest.raises(RuntimeError, match="cut short"):
            vision.Decode()(file[: file.rindex(marker)])


@pytest.mark.parametrize("kind", ["PNG", "BMP", "TIFF", "WEBP"])
def test_a_damaged_file_gives_an_image_or_an_error(kind):
    file, rng, refused = encode(kind, size=(9, 9)), np.random.default_rng(0), 0
    for _ in range(300):
        damaged = bytearray(file)
        damaged[rng.integers(min(len(file), 150))] ^= 1 << rng.integers(8)
        try:
            assert vision.Decode()(damaged).shape[2] == 3
        except RuntimeError:
            refused += 1
    assert refused > 10


def test_a_palette_tiff_needs_pillow():
    file = encode("TIFF", "P")
    with pytest.raises(RuntimeError, match="unsupported kind"):
        vision.Decode()(file)
    np.testing.assert_array_equal(vision.Decode(to_pil=True)(file), by_pillow(file))


def test_what_is_no_image_is_named():
    with pytest.raises(RuntimeError, match='starting "P6'):
        vision.Decode()(encode("PPM"))
    with pytest.raises(RuntimeError, match="these 0 bytes"):
        vision.Decode()(b"")
    with pytest.raises(ValueError, match="Pillow cannot read"):
        vision.Decode(to_pil=True)(b"nothing")


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("to_pil", [False, True])
def test_an_image_past_the_limit_is_refused(to_pil):
    file = encode("PNG")
    header = b"IHDR" + struct.pack(">II", 12000, 12000) + file[24:29]
    with pytest.raises(RuntimeError, match="past the limit of 134217728 pixels"):
        vision.Decode(to_pil)(file[:12] + header + struct.pack(">I", zlib.crc32(header)) + file[33:])
