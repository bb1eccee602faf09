"""Photos with an EXIF tag come out of Decode as viewers show them, and their boxes with them."""

import io
import json

import mindrecord as mr
import numpy as np
import pyarrow as pa
import pytest
from foreign import command, converted, put
from mindrecord.dataset import vision
from PIL import Image, ImageOps

pytestmark = pytest.mark.usefixtures("here")
BOX = [30, 4, 12, 8]


def photo(tag, kind="PNG"):
    """Black, and white within `BOX` of its stored pixels."""
    pixels = np.zeros((32, 48, 3), np.uint8)
    pixels[4:12, 30:42] = 255
    exif = Image.Exif()
    exif[274] = tag
    Image.fromarray(pixels).save(file := io.BytesIO(), kind, exif=exif, lossless=True)
    return file.getvalue()


def shown(file):
    return np.asarray(ImageOps.exif_transpose(Image.open(io.BytesIO(file))))


def white_box(pixels):
    down, across = np.nonzero(pixels[..., 0])
    return [int(side) for side in (across.min(), down.min(), np.ptp(across) + 1, np.ptp(down) + 1)]


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP"])
def test_a_converted_photo_is_upright_and_any_other_as_stored(here, kind):
    files = [photo(tag, kind) for tag in range(1, 9)]
    rows, _ = converted(put(here / "in", {f"cat/{number}.{kind}": file for number, file in enumerate(files)}))
    assert rows[0]["data"] == files[0]
    for row, file in zip(rows, files):
        assert row["data"].startswith(file)
        for options in ({}, {"to_pil": True}, {"unchanged": True}):
            np.testing.assert_array_equal(vision.Decode(**options)(row["data"]), shown(file))
            np.testing.assert_array_equal(vision.Decode(**options)(file), Image.open(io.BytesIO(file)))
        np.testing.assert_array_equal(vision.Decode(upright=False)(row["data"]), vision.Decode()(file))
    command("export", "out", "files/")
    assert [row["data"] for row in converted("files")[0]] == [row["data"] for row in rows]


def test_hugging_faces_images_are_upright_and_plain_bytes_as_stored():
    about = {"huggingface": json.dumps({"info": {"features": {"image": {"_type": "Image"}}}})}
    table = pa.table({"image": [{"bytes": photo(6), "path": ""}], "raw": [photo(6)]}, metadata=about)
    (row,), _ = converted(table)
    assert (vision.Decode()(row["image.bytes"]).shape, row["raw"]) == ((48, 32, 3), photo(6))


def coco(root, file, size, box, **more):
    document = {
        "images": [{"id": 1, "file_name": "1.png", **dict(zip(["width", "height"], size))}],
        "annotations": [{"image_id": 1, "category_id": 1, "bbox": box, **more}],
        "categories": [{"id": 1, "name": "cat"}],
    }
    put(root / "in", {"1.png": file, "annotations.json": json.dumps(document)})
    notes = converted("in")[1]
    row = mr.open("out")[0]
    pixels = vision.Decode()(row["data"])
    (annotation,) = json.loads(row["annotations"])
    assert row["boxes"].tolist() == [annotation["bbox"]] == [white_box(pixels)]
    return pixels, annotation, notes


@pytest.mark.parametrize("tag", range(1, 9))
def test_boxes_of_the_picture_that_viewers_show(here, tag):
    upright = shown(photo(tag))
    for size in (upright.shape[1::-1], ()):
        np.testing.assert_array_equal(coco(here, photo(tag), size, white_box(upright))[0], upright)


@pytest.mark.parametrize("tag", range(5, 9))
def test_annotations_of_the_stored_pixels_are_turned(here, tag):
    shapes = {"segmentation": [[30, 4, 42, 4, 42, 12, 30, 12]], "keypoints": [36, 8, 2, 0, 0, 0]}
    pixels, annotation, _ = coco(here, photo(tag), (48, 32), BOX, **shapes)
    np.testing.assert_array_equal(pixels, shown(photo(tag)))
    x, y, width, height = white_box(pixels)
    corners = np.reshape(annotation["segmentation"], (4, 2))
    assert (corners.min(0).tolist(), corners.max(0).tolist()) == ([x, y], [x + width, y + height])
    assert annotation["keypoints"] == [x + width / 2, y + height / 2, 2, 0, 0, 0]


def test_a_run_length_mask_keeps_its_photo_as_stored(here):
    pixels, _, notes = coco(here, photo(6), (48, 32), BOX, segmentation={"size": [32, 48], "counts": [1536]})
    assert (pixels.shape, "run-length" in notes) == ((32, 48, 3), True)
