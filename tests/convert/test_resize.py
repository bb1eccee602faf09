"""`resize` shrinks photos, and all that is drawn on them."""

import io
import json

import foreign
import mindrecord as mr
import numpy as np
import pyarrow as pa
import pytest
from foreign import converted, decoded, encoded, put
from PIL import Image, ImageOps

pytestmark = pytest.mark.usefixtures("here")
PIXELS = foreign.pictures(1, (40, 30, 3))[0].repeat(2, 0).repeat(4, 1)
JPEG = encoded(PIXELS)


def opened(file):
    return Image.open(io.BytesIO(file))


@pytest.mark.parametrize(
    ("kind", "mode", "becomes"),
    [
        ("JPEG", "RGB", "JPEG RGB"),
        ("JPEG", "L", "JPEG L"),
        ("JPEG", "CMYK", "JPEG RGB"),
        ("WEBP", "RGB", "JPEG RGB"),
        ("PNG", "RGBA", "PNG RGBA"),
        ("PNG", "LA", "PNG LA"),
        ("PNG", "P", "PNG RGB"),
        ("BMP", "RGB", "PNG RGB"),
        ("TIFF", "L", "PNG L"),
    ],
)
def test_a_photo_looks_the_same(here, kind, mode, becomes):
    file = encoded(PIXELS, kind, mode)
    (row,), _ = converted(put(here / "in", {f"cat/1.{kind}": file}), resize=20)
    small = opened(row["data"])
    assert (small.size, f"{small.format} {small.mode}") == ((30, 20), becomes)
    expected = opened(file).convert(small.mode).resize((30, 20), Image.BOX)
    assert np.abs(np.int32(small) - np.int32(expected)).mean() < 2


def test_a_scan_keeps_its_16_bits():
    Image.fromarray(np.full((40, 60), 40_000, np.uint16)).save(file := io.BytesIO(), "PNG")
    np.testing.assert_array_equal(
        decoded(converted([{"scan": file.getvalue()}], resize=2)[0][0]["scan"]), [[40_000] * 3] * 2
    )


def test_small_images_and_other_bytes_stay_as_they_are():
    rows = [{"image": JPEG, "other": b"BM, but no image"}]
    assert converted(rows, resize=80) == (rows, "")
    assert "changed nothing" in converted([{"id": 1}], resize=8)[1]
    sizes = [len(converted(rows, resize=60, quality=quality)[0][0]["image"]) for quality in (30, None, 100)]
    assert sizes == sorted(set(sizes))
    for options in ({"quality": 50}, {"resize": 8, "quality": 0}, {"resize": 0}):
        with pytest.raises(ValueError, match=r"quality|resize"):
            converted(rows, **options)


def test_a_turned_photo_looks_the_same_in_a_viewer(here):
    exif = Image.Exif()
    exif[274] = 6
    Image.fromarray(PIXELS).save(photo := io.BytesIO(), "JPEG", exif=exif)
    expected = ImageOps.exif_transpose(opened(photo.getvalue())).resize((20, 30), Image.BOX)
    for source, size in [
        (put(here / "in", {"a/1.jpg": photo.getvalue()}), (20, 30)),
        ([{"data": photo.getvalue()}], (30, 20)),
    ]:
        small = opened(converted(source, resize=20)[0][0]["data"])
        assert small.size == size
        assert np.abs(np.int32(ImageOps.exif_transpose(small)) - np.int32(expected)).mean() < 2


@pytest.mark.parametrize("shards", [1, 2])
def test_a_broken_photo_is_refused_or_skipped(here, shards):
    put(here / "in", {"a/1.jpg": JPEG, "a/2.jpg": JPEG[:-200], "b/3.jpg": JPEG})
    for source in ("in", [{"data": file} for file in (JPEG, JPEG[:-200], JPEG)]):
        with pytest.raises(ValueError, match=r"(2\.jpg|row 1).*cut short"):
            mr.write(source, "x", resize=20, shards=shards, overwrite=True)
        with pytest.warns(UserWarning, match="skipped"):
            assert mr.write(source, "x", resize=20, shards=shards, skip_bad=True, overwrite=True) == 2


@pytest.mark.parametrize("mode", ["P", "L", "I;16"])
def test_a_mask_keeps_its_values(here, mode):
    values = (np.arange(80 * 120).reshape(80, 120) * 7 % 3 * (300 if mode == "I;16" else 3)).astype(
        "u2" if mode == "I;16" else "u1"
    )
    mask = Image.fromarray(values)
    if mode == "P":
        mask.putpalette(range(30))
    mask.save(file := io.BytesIO(), "PNG")
    put(here, {"in/images/1.jpg": JPEG, "in/masks/1.png": file.getvalue()})
    put(here, {"a.tar": foreign.tar({"1.jpg": JPEG, "1.png": file.getvalue()})})
    for source, column in [("in", "mask"), ("a.tar", "png")]:
        small = opened(converted(source, resize=16)[0][0][column])
        assert (small.mode, small.getpalette()) == (mode, opened(file.getvalue()).getpalette())
        np.testing.assert_array_equal(small, values[2::5, 2::5])


@pytest.mark.parametrize("counts", [[3200, 6400], "PT3PX6"])
def test_coco_is_scaled_also_from_a_stored_dataset(here, counts):
    shapes = {"bbox": [40, 8, 20, 4], "area": 80, "keypoints": [40, 8, 2, 0, 0, 0], "num_keypoints": 1}
    common = {"image_id": 1, "category_id": 1}
    document = {
        "images": [{"id": 1, "file_name": "a.jpg", "width": 120, "height": 80}],
        "annotations": [
            {**common, **shapes, "segmentation": [[40, 8, 60, 8, 60, 12]]},
            {**common, "bbox": [40, 0, 80, 80], "iscrowd": 1, "segmentation": {"size": [80, 120], "counts": counts}},
        ],
        "categories": [{"id": 1, "name": "cup"}],
    }
    mr.write(put(here / "in", {"a.jpg": JPEG, "annotations.json": json.dumps(document)}), "large")
    for source in ("in", "large"):
        (row,), _ = converted(source, resize=20)
        assert (row["width"], row["height"], decoded(row["data"]).shape) == (30, 20, (20, 30, 3))
        assert row["boxes"] == [[10, 2, 5, 1], [10, 0, 20, 20]]
        one, crowd = json.loads(row["annotations"])
        small = {"bbox": [10, 2, 5, 1], "area": 5, "keypoints": [10, 2, 2, 0, 0, 0], "num_keypoints": 1}
        assert one == {**common, **small, "segmentation": [[10, 2, 15, 2, 15, 3]]}
        assert crowd["segmentation"] == {"size": [20, 30], "counts": "X6`<" if counts == "PT3PX6" else [200, 400]}


def test_the_boxes_of_other_tables():
    row = {"image": {"bytes": JPEG}, "area": 64, "objects": {"bbox": [[40.0, 8, 20, 4]], "area": [80]}, "width": 120}
    for source in ([row], pa.Table.from_pylist([row])):
        (found,), _ = converted(source, resize=20)
        found.pop("image.bytes")
        assert found == {"area": 64, "objects.bbox": [[10, 2, 5, 1]], "objects.area": [5], "width": 30}
    assert converted([{"image": JPEG, "box": [0.5, 0.25, 1, 1]}], resize=20)[0][0]["box"] == [0.5, 0.25, 1, 1]
    assert "not scaled" in converted([{"image": JPEG, "bbox_x": 7}], resize=20)[1]
    with pytest.raises(ValueError, match=r'"boxes".*cannot be scaled'):
        converted([{"image": JPEG, "boxes": [{"left": 3}]}], resize=20)
