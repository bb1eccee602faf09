"""COCO, VOC, YOLO, masks and transcripts."""

import base64
import io
import json
import re
from pathlib import Path

import foreign
import mindrecord as mr
import numpy as np
import pytest
from foreign import command, converted, put
from PIL import Image

pytestmark = pytest.mark.usefixtures("here")
JPEG, OTHER = map(foreign.encoded, foreign.pictures(2, (40, 80, 3)))
MASK = foreign.encoded(np.eye(40, 80, dtype=np.uint8), "PNG", "L")
WAV = foreign.wav()


def coco(images=((1, "a.jpg"),), boxes=((1, 1),), categories=((1, "cup"),), size=(80, 40), **more):
    return json.dumps(
        {
            "images": [{"id": i, "file_name": name, "width": size[0], "height": size[1]} for i, name in images],
            "annotations": [
                {"id": n, "image_id": image, "category_id": category, "bbox": [20, 10, 40, 20], **more}
                for n, (image, category) in enumerate(boxes)
            ],
            "categories": [{"id": i, "name": name} for i, name in categories],
        }
    )


@pytest.mark.parametrize(
    ("document", "cause"),
    [
        (coco(images=[(1, "a.jpg"), (1, "b.jpg")]), "image 1: its id 1 is also"),
        (coco(images=[(1, "a.jpg"), (2, "a.jpg")]), "image 1: its file_name a.jpg is also"),
        (coco(categories=[(1, "cup"), (1, "pot")]), "category 1: its id 1 is also"),
        (coco(boxes=[(1, 1), (1, 1)], id=7), "annotation 1: its id 7 is also"),
        (coco(bbox=[9, 9, -1, 1]), "below 0"),
        (coco(size=(160, 80)), "80 by 40 pixels, but its annotations are for 160 by 80"),
        (coco(size=(40, 80)), "for 40 by 80"),
    ],
)
def test_coco_that_contradicts_itself(here, document, cause):
    with pytest.raises(ValueError, match=cause):
        converted(put(here / "in", {"a.jpg": JPEG, "b.jpg": JPEG, "annotations.json": document}))


def test_coco_tells_crowds(here):
    rows, _ = converted(put(here / "in", {"a.jpg": JPEG, "annotations.json": coco(iscrowd=1)}))
    assert rows[0]["iscrowd"] == [True]


COCO_LAYOUTS = [
    ("annotations/instances_{}2017.json", "{}2017/a.jpg"),
    ("annotations/{}_instances.json", "images/{}/a.jpg"),
    ("annotations/{}.json", "{}/images/a.jpg"),
    ("{}/_annotations.coco.json", "{}/a.jpg"),
    ("{}/annotations/all.json", "{}/images/a.jpg"),
    ("{}.json", "{}_images/a.jpg"),
]


@pytest.mark.parametrize(("annotations", "image"), COCO_LAYOUTS)
@pytest.mark.parametrize("of_val", [[(3, "pot")], [(0, "pot"), (1, "cup")]])
def test_the_splits_of_coco_have_their_own_images_and_the_same_labels(here, annotations, image, of_val):
    files = {
        annotations.format("train"): coco(categories=[(1, "cup"), (3, "pot")]),
        annotations.format("val"): coco(boxes=[(1, of_val[0][0])], categories=of_val),
        image.format("train"): JPEG,
        image.format("val"): OTHER,
        "images/a.jpg": JPEG,
    }
    put(here / "in", files)
    for source, options in [("in", {"split": "val"}), ("in/" + annotations.format("val"), {})]:
        (row,), _ = converted(source, **options)
        assert (row["data"], row["labels"], mr.open("out").class_names("labels")) == (OTHER, [1], ["cup", "pot"])
    Path("in", image.format("val")).rename(Path("in", image.format("val")).with_name("b.jpg"))
    with pytest.raises(ValueError, match=r"a\.jpg: it cannot be read"):
        converted("in", split="val")


def voc(name="pot", corners=(21, 11, 60, 30), size=(80, 40)):
    box = "".join(f"<{key}>{value}</{key}>" for key, value in zip(["xmin", "ymin", "xmax", "ymax"], corners))
    part = "<part><name>lid</name><bndbox><xmin>1</xmin><ymin>1</ymin><xmax>2</xmax><ymax>2</ymax></bndbox></part>"
    return (
        f'<?xml version="1.0"?>\n<annotation><size><width>{size[0]}</width><height>{size[1]}</height></size>\n'
        f"<object><name>{name}</name><difficult>1</difficult><bndbox>{box}</bndbox>{part}</object></annotation>"
    )


YOLO = "1 0.5 0.5 0.5 0.5\n"
DETECTION = {
    "coco": {
        "train/a.jpg": JPEG,
        "val/b.jpg": JPEG,
        "annotations/train.json": coco(),
        "annotations/val.json": coco([(1, "b.jpg")], [(1, 2)], [(2, "pot")]),
    },
    "voc": {
        **{f"VOCdevkit/VOC2012/JPEGImages/{name}.jpg": JPEG for name in "abc"},
        "VOCdevkit/VOC2012/Annotations/a.xml": voc("cup"),
        "VOCdevkit/VOC2012/Annotations/b.xml": voc(),
        "VOCdevkit/VOC2012/SegmentationClass/c.png": MASK,
        **{
            f"VOCdevkit/VOC2012/ImageSets/{name}.txt": text
            for name, text in {
                "Main/train": "a",
                "Main/val": "b",
                "Main/trainval": "a\nb",
                "Main/cup_train": "a  1",
                "Segmentation/train": "c",
            }.items()
        },
    },
    "voc beside": {"train/a.jpg": JPEG, "train/a.xml": voc("cup"), "val/b.jpg": JPEG, "val/b.xml": voc(size=(0, 0))},
    "yolo": {
        "images/train/a.jpg": JPEG,
        "images/val/a.jpg": JPEG,
        "labels/train/a.txt": "0 0.1 0.1 0.1 0.1",
        "labels/val/a.txt": YOLO,
        "data.yaml": "train: images/train\nnames:\n  0: cup\n  1: pot  # a comment\n",
    },
    "yolo of roboflow": {
        "train/images/a.b.jpg": JPEG,
        "val/images/b.jpg": JPEG,
        "train/labels/a.b.txt": "",
        "val/labels/b.txt": "1 0.25 0.25 0.75 0.25 0.75 0.75\r\n",
        "data.yaml": "train: ../train/images\nnc: 2\nnames: ['cup', 'pot']",
        "README.roboflow.txt": "Made with 2 classes",
    },
    "yolo of darknet": {
        "obj/a.jpg": JPEG,
        "obj/b.jpg": JPEG,
        "obj/b.txt": YOLO,
        "obj.names": "cup\npot\n",
        "train.txt": "data/obj/a.jpg",
        "val.txt": "data\\obj\\b.jpg",
    },
}


@pytest.mark.parametrize("layout", DETECTION)
def test_coco_voc_and_yolo_give_the_same_columns(here, layout):
    assert len(converted(put(here / "in", DETECTION[layout]))[0]) == 1
    rows = mr.open("out.val")
    (row,) = rows
    assert rows.class_names("labels") == mr.open("out").class_names("labels") == ["cup", "pot"]
    assert {name: field["type"] for name, field in rows.schema.items()} == {
        **dict.fromkeys(["annotations", "file_name", "split"], "string"),
        **dict.fromkeys(["width", "height", "labels"], "int32"),
        **{"data": "bytes", "image_id": "int64", "boxes": "float32", "iscrowd": "bool"},
    }
    found = [np.asarray(row[name]).tolist() for name in ("boxes", "labels", "iscrowd", "width", "height")]
    assert found == [[[20, 10, 40, 20]], [1], [False], 80, 40]
    assert json.loads(row["annotations"])[0]["bbox"] == [20, 10, 40, 20]


def test_voc_with_a_corner_at_0_gives_edges(here):
    rows, _ = converted(put(here / "in", {"a.jpg": JPEG, "a.xml": voc(corners=(0, 10, 80, 30))}))
    assert (rows[0]["boxes"], json.loads(rows[0]["annotations"])[0]["difficult"]) == ([[0, 10, 80, 20]], 1)


def test_yolo_keypoints(here):
    files = {"a.jpg": JPEG, "a.txt": "0 .5 .5 .5 .5 .5 .25 0 0", "a.yaml": "names: [cup]\nkpt_shape: [2, 2]"}
    rows, _ = converted(put(here / "in", files))
    assert json.loads(rows[0]["annotations"])[0]["keypoints"] == [40, 10, 2, 0, 0, 0]


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"labels/b.txt": "0 40 20 10 10"}, "line 1: .* not in fractions"),
        ({"labels/b.txt": YOLO + "2 .5 .5 .1 .1"}, "line 2: it has the class 2"),
        ({"labels/b.txt": "0 .5 .5"}, "not a class with a box"),
        ({"labels/b.txt": YOLO, "labels/c.txt": YOLO}, "c.txt: there is no sample"),
        ({"annotations/b.xml": voc()[:-20]}, "b.xml: this is not a VOC annotation"),
        ({"annotations/b.xml": voc(corners=(9, 9, 2, "x"))}, "not four numbers"),
        ({"annotations/b.xml": voc(size=(8, 4))}, "for 8 by 4"),
        ({"annotations/b.txt": "?"}, "b.jpg: it has no XML"),
        ({"masks/b.png": foreign.encoded(np.zeros((4, 8), np.uint8), "PNG")}, "8 by 4 pixels, but its image is 80"),
        ({"masks/c.png": MASK, "masks/b.png": MASK}, "c.png: there is no sample"),
        ({"masks/notes.md": ""}, "b.jpg: it has no mask"),
    ],
)
def test_a_broken_annotation_spoils_only_its_image(here, files, cause):
    kind = next(iter(files)).split("/")[0]
    good = {"labels": ("txt", YOLO), "annotations": ("xml", voc()), "masks": ("png", MASK)}[kind]
    common = {"images/a.jpg": JPEG, "images/b.jpg": JPEG, f"{kind}/a.{good[0]}": good[1], "classes.txt": "cup\npot"}
    with pytest.raises(ValueError, match=cause):
        converted(put(here / "in", {**common, **files}))
    assert converted("in", skip_bad=True)[0][0]["file_name"] == "images/a.jpg"


@pytest.mark.parametrize(
    ("image", "mask", "others"),
    [
        (
            "leftImg8bit/train/ulm/ulm_{}_leftImg8bit.png",
            "gtFine/train/ulm/ulm_{}_gtFine_labelIds.png",
            [f"gtFine/train/ulm/ulm_1_gtFine_{kind}.png" for kind in ("color", "instanceIds", "labelTrainIds")],
        ),
        ("train/{}.jpg", "train_masks/{}_mask.gif", []),
        ("train/{}.jpg", "trainannot/{}.png", []),
        ("train/images/{}.jpg", "train/masks/{}.png", []),
        ("images/training/{}.jpg", "annotations/training/{}.png", []),
        ("img_dir/{}.jpg", "ann_dir/{}.png", []),
        ("imgs/img_{}.jpg", "GT/gt_{}.png", []),
        ("JPEGImages/{}.jpg", "SegmentationClass/{}.png", ["SegmentationObject/1.png"]),
        ("ISIC_Training_Input/ISIC_{}.jpg", "ISIC_Training_GroundTruth/ISIC_{}_segmentation.png", []),
        ("cells/{}.jpg", "cells_masks/{}.png", []),
        ("scan {0}/scan ({0}).jpg", "scan {0}/scan ({0})_mask.png", []),
        ("case{}/image.jpg", "case{}/mask.png", []),
    ],
)
def test_each_image_gets_its_mask(here, image, mask, others):
    files = {name.format(n): content for n in (1, 2) for name, content in [(image, JPEG), (mask, MASK)]}
    rows, _ = converted(put(here / "in", {**files, **dict.fromkeys(others, OTHER)}))
    assert [{name: value for name, value in row.items() if name != "split"} for row in rows] == [
        {"file_name": image.format(n), "data": JPEG, "mask_file_name": mask.format(n), "mask": MASK} for n in (1, 2)
    ]


def test_a_test_split_needs_no_masks(here):
    converted(put(here / "in", {"train/1.jpg": JPEG, "train_masks/1.png": MASK, "test/1.jpg": OTHER}))
    assert list(mr.open("out.test")) == [{"file_name": "test/1.jpg", "data": OTHER, "split": "test"}]


@pytest.mark.parametrize("column", ["file_name", "image_file_name"])
def test_metadata_names_the_masks(here, column):
    files = {"a/1.jpg": JPEG, "b/x.png": MASK, "metadata.csv": f"{column},mask_file_name,n\na/1.jpg,b/x.png,3"}
    row = {"file_name": "a/1.jpg", "data": JPEG, "mask_file_name": "b/x.png", "mask": MASK, "n": 3}
    assert converted(put(here / "in", files))[0] == [row]
    (here / "in/b/x.png").unlink()
    with pytest.raises(ValueError, match=r"x\.png: it cannot be read"):
        converted("in")


@pytest.mark.parametrize("turned", [False, True])
def test_a_photo_is_turned_only_if_its_mask_is(here, turned):
    exif = Image.Exif()
    exif[274] = 6
    Image.new("RGB", (80, 40)).save(photo := io.BytesIO(), "JPEG", exif=exif)
    mask = foreign.encoded(np.zeros((80, 40) if turned else (40, 80), np.uint8), "PNG")
    (row,), _ = converted(put(here / "in", {"images/1.jpg": photo.getvalue(), "masks/1.png": mask}))
    decode = mr.dataset.vision.Decode()
    assert decode(row["data"]).shape == decode(row["mask"]).shape


@pytest.mark.parametrize(
    "names",
    [
        ["images/1.jpg", "masks/x.png"],
        ["images/1.jpg", "annotations/1.mat"],
        ["cat/1.jpg", "dog/1.jpg", "ground_truth/x.png"],
        ["images/train/1.jpg", "labels/train/1.json"],
    ],
)
def test_annotations_that_cannot_be_paired_are_no_class(here, names):
    with pytest.raises(ValueError, match="not classes"):
        converted(put(here / "in", {name: JPEG if name.endswith("g") else "0" for name in names}))


@pytest.mark.parametrize("classes", [["mask", "no_mask"], ["with_mask", "without_mask"], ["cap", "hat", "mask"]])
def test_a_class_may_be_called_mask(here, classes):
    converted(put(here / "in", {**{f"{name}/1.jpg": JPEG for name in classes}, "annotations/notes.mat": "0"}))
    assert mr.open("out").class_names() == classes


def test_a_folder_that_may_be_a_class_or_masks_must_be_told(here):
    put(here / "in", {"face/1.jpg": JPEG, "mask/1.png": MASK})
    with pytest.raises(ValueError, match=r'format="images".*format="masks"'):
        converted("in")
    assert [row["label"] for row in converted("in", format="images")[0]] == [0, 1]
    assert [row["mask"] for row in converted("in", format="masks")[0]] == [MASK]


SAID = ['"No", she said', "007"]
SPEECH = {
    "LJSpeech": {"wavs/a.wav": WAV, "wavs/b.wav": WAV, "metadata.csv": f"b|{SAID[1]}|seven\na|{SAID[0]}|No\n"},
    "LibriSpeech": {
        "LibriSpeech/train-clean-100/19/198/19-198-0.flac": WAV,
        "LibriSpeech/train-clean-100/19/198/19-198-1.flac": WAV,
        "LibriSpeech/train-clean-100/19/198/19-198.trans.txt": f"19-198-0 {SAID[0]}\n19-198-1 {SAID[1]}\n",
        "LibriSpeech/dev-clean/7/8/7-8-0.flac": WAV,
        "LibriSpeech/dev-clean/7/8/7-8.trans.txt": "7-8-0 OTHER",
        "LibriSpeech/SPEAKERS.TXT": ";ID |SEX",
    },
    "Common Voice": {
        **{f"en/clips/{name}.mp3": WAV for name in "abcd"},
        "en/train.tsv": f"client_id\tpath\tsentence\tup_votes\nx\ta.mp3\t{SAID[0]}\t2\ny\tb.mp3\t{SAID[1]}\t3\n",
        "en/test.tsv": 'client_id\tpath\tsentence\tup_votes\nx\tc.mp3\t"Open\t2\n',
        "en/validated.tsv": "client_id\tpath\tsentence\tup_votes\nx\td.mp3\tMore\t2\n",
    },
    "beside": {"a.wav": WAV, "a.txt": f"\ufeff{SAID[0]}\r\n", "b.wav": WAV, "b.txt": SAID[1]},
    "VCTK": {"wav48/p1/a.wav": WAV, "wav48/p2/a.wav": WAV, "txt/p1/a.txt": SAID[0], "txt/p2/a.txt": SAID[1]},
}


@pytest.mark.parametrize("layout", SPEECH)
def test_recordings_get_their_transcripts(here, layout):
    rows, _ = converted(put(here / "in", SPEECH[layout]))
    assert [(row["text"], row["data"], "label" in row) for row in rows] == [(text, WAV, False) for text in SAID]
    own = {"LJSpeech": ("normalized_text", "No"), "LibriSpeech": ("speaker_id", 19), "Common Voice": ("up_votes", 2)}
    assert own.get(layout, ("data", WAV)) in rows[0].items()


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"metadata.csv": "a|One"}, "b.wav: it has no transcript"),
        ({"metadata.csv": "a|One\nb|Two\nc|Three"}, 'lists "c"'),
        ({"metadata.csv": "a|One\nb|Two\na|Three"}, "line 3"),
        ({"wavs/a.txt": "One"}, "b.wav: it has no transcript"),
        ({"metadata.csv": "a;One\nb;Two"}, r"line 1: .*NAME\|TEXT"),
        ({"clips/c.mp3": WAV, "train.tsv": "PATH\tSENTENCE\nc.mp3\tOne"}, "lacks the column path or sentence"),
    ],
)
def test_recordings_and_transcripts_must_match(here, files, cause):
    with pytest.raises(ValueError, match=cause):
        converted(put(here / "in", {"wavs/a.wav": WAV, "wavs/b.wav": WAV, **files}))


@pytest.mark.parametrize(
    ("lines", "texts"),
    [
        ('a|"""No"", she said"\nb|007', SAID),
        ('"a"|"One"\n"b"|"Two"', ["One", "Two"]),
        ('a|"One"\nb|Two', ['"One"', "Two"]),
        ("a|One|1|\n||\nb|Two|2|", ["One", "Two"]),
    ],
)
def test_transcripts_that_a_spreadsheet_saved(here, lines, texts):
    rows, _ = converted(put(here / "in", {"wavs/a.wav": WAV, "wavs/b.wav": WAV, "metadata.csv": lines}))
    assert [row["text"] for row in rows] == texts


@pytest.mark.parametrize(
    ("name", "content"), [("annotations.json", ""), ("annotations.json", f"// mine\n{coco()}"), ("a.xml", "")]
)
def test_damaged_annotations_are_not_left_out(here, name, content):
    with pytest.raises(ValueError, match=name):
        converted(put(here / "in", {"a.jpg": JPEG, name: content}))


def test_preview_draws_boxes_and_masks(here, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", mr.__path__[0] + "/..")
    document = coco(categories=[(1, "<cup>")], segmentation=[[1, 2, 3, 4, 5, 6]])
    converted(put(here / "boxes", {"a.jpg": JPEG, "annotations.json": document}))
    command("preview", "out")
    page = Path("out.html").read_text()
    for part in ('viewBox="0 0 80 40"', 'x="20.0" y="10.0" width="40.0" height="20.0"', "&#60;cup&#62;", "<polygon"):
        assert part in page
    converted(put(here / "masks", {"images/a.jpg": JPEG, "masks/a.png": MASK}))
    command("preview", "out")
    _, tint = re.findall(r'href="data:image/png;base64,(.*?)"', Path("out.html").read_text())
    np.testing.assert_array_equal(foreign.decoded(base64.b64decode(tint))[..., 3], 128 * np.eye(40, 80))
