"""`mindrecord check`: duplicates, leaks, conflicting labels and broken images."""

import csv
import io
import json
import os
import subprocess
from pathlib import Path

import mindrecord as mr
import numpy as np
import pytest
from foreign import COMMAND, command
from PIL import Image, ImageDraw
from systems import IS_WINDOWS


def photo(seed, size=(96, 72)):
    return Image.fromarray(np.random.default_rng(seed).integers(0, 256, (6, 8, 3), np.uint8)).resize(
        size, Image.BICUBIC
    )


def saved(image, format="JPEG", **options):
    file = io.BytesIO()
    image.save(file, format, **options)
    return file.getvalue()


def store(path, files, labels=None, **options):
    rows = [
        {"file_name": f"{n}.jpg", "data": file, "label": labels[n] if labels else 0} for n, file in enumerate(files)
    ]
    mr.write(rows, path, durable=False, **options)


def found(*arguments):
    """Each finding as its problem, its row and the row that stays."""
    done = subprocess.run([*COMMAND, "check", *arguments, "--json"], capture_output=True)
    report = json.loads(done.stdout)
    assert done.returncode == (0 if report["clean"] else 1)
    return [(one["problem"], one["row"], one["other"] and one["other"]["row"]) for one in report["findings"]]


@pytest.fixture
def planted():
    files = [saved(photo(seed), quality=90) for seed in range(8)]
    copies = [files[0], saved(photo(1).resize((48, 36))), files[2], files[3][:400], b"<html>Not found</html>"]
    store("train", files + copies, [0] * 10 + [1, 0, 0], shards=2, classes={"label": ["cat", "dog"]})
    store("val", [saved(photo(20)), saved(photo(5), "PNG")], [1, 1], classes={"label": ["dog", "cat"]})


def test_each_kind_is_found_and_named(planted):
    assert found("train", "val") == [
        ("undecodable", 11, None),
        ("undecodable", 12, None),
        ("leak", 5, 1),
        ("label_conflict", 10, 2),
        ("duplicate", 8, 0),
        ("near_duplicate", 9, 1),
    ]
    text = command("check", "train0", "train1", "val", code=1).stdout
    assert "train0: 13 rows, compared by data, labelled by label" in text
    assert "train0, row 5 (5.jpg) looks the same as val, row 1 (1.jpg)\n" in text
    assert "row 10 (10.jpg) labelled dog is the same as train0, row 2 (2.jpg) labelled cat" in text
    assert "OK" in command("check", "val").stdout


def test_the_table_and_the_page(planted):
    for _ in range(2):
        command("check", "train", "val", "--table", "bad.csv", "--page", "pairs.html", code=1)
    lines = list(csv.DictReader(Path("bad.csv").read_text().splitlines()))
    assert [(line["row"], line["other_name"]) for line in lines[1:3]] == [("12", ""), ("5", "1.jpg")] and len(
        lines
    ) == 6
    page = Path("pairs.html").read_text(encoding="utf-8")
    assert page.count('class="pair"') == 6 and page.count("<img") == 8
    Path("mine.csv").write_text("a\n")
    assert "--overwrite" in command("check", "val", "--table", "mine.csv", code=1).stderr
    assert "dataset itself" in command("check", "train", "val", "--table", "val", "--overwrite", code=2).stderr


def test_deleting_what_the_table_lists_leaves_nothing_to_find(planted):
    command("check", "train", "val", "--table", "bad.csv", code=1)
    command("edit", "train", "--delete", "bad.csv")
    assert mr.open("train")["file_name"] == [f"{n}.jpg" for n in (0, 1, 2, 3, 4, 6, 7)]
    assert found("train", "val") == []


def test_users_text_stays_text_and_private_data_private():
    name = '=1+1"><script>\x1b[2J'
    mr.write({"name": [name] * 2, "text": ["<b>"] * 2}, "a")
    os.chmod("a", 0o600)
    assert "\x1b" not in command("check", "a", "--table", "t.csv", "--page", "p.html", code=1).stdout
    assert next(csv.DictReader(Path("t.csv").read_text().splitlines()))["name"] == "'" + name
    assert "<script" not in Path("p.html").read_text() and "<b>" not in Path("p.html").read_text()
    assert IS_WINDOWS or [os.stat(path).st_mode & 0o77 for path in ("t.csv", "p.html")] == [0, 0]


def test_copies_in_other_sizes_and_encodings():
    large = photo(0, (400, 300))
    tag = Image.Exif()
    tag[274] = 6
    copies = [
        saved(large.resize((224, 224), Image.NEAREST)),
        saved(large, quality=20, progressive=True),
        saved(large.resize((64, 48)), "PNG"),
        saved(large, "WEBP"),
        saved(large.convert("CMYK")),
        saved(large.transpose(Image.ROTATE_90), exif=tag),
    ]
    store("a", [*copies, saved(large.resize((800, 600)))])
    assert found("a") == [("near_duplicate", row, 6) for row in range(6)]
    store("b", [copies[-1], saved(large.transpose(Image.ROTATE_90))])
    assert found("b") == [("near_duplicate", 1, 0)]


def test_what_only_resembles_a_photo_is_no_copy():
    large = photo(0, (400, 300))
    marked = large.copy()
    ImageDraw.Draw(marked).rectangle((200, 150, 212, 162), "black")
    others = [large, marked, large.convert("L"), large.crop((20, 0, 400, 300)), large.transpose(Image.FLIP_LEFT_RIGHT)]
    others += [photo(seed).point(lambda level: level // 24) for seed in (1, 2)]
    others += [Image.new("RGB", (size, size), "white") for size in (50, 60)]
    for number in range(6):
        others.append(Image.new("L", (400, 300), 255))
        ImageDraw.Draw(others[-1]).text((20, 20), f"Invoice {str(number) * 8}", 0, font_size=16)
    digit = photo(3, (28, 28))
    digits = [saved(digit, "PNG"), saved(digit.point(lambda level: level + 3), "PNG")]
    store("a", [*map(saved, others), *digits])
    assert found("a") == []


def test_a_slow_film_is_not_one_photo():
    frames = [Image.blend(photo(0), photo(1), step / 40) for step in range(41)]
    store("a", [saved(frame, quality=95) for frame in frames])
    assert all(abs(row - other) <= 4 for _, row, other in found("a"))


def test_the_commonest_label_stays():
    store("a", [b"sound"] * 3, [1, 2, 2])
    assert found("a") == [("label_conflict", 0, 1), ("duplicate", 2, 1)]


@pytest.mark.parametrize("content", [{"text": ["a shirt"] * 3}, {"state": np.ones((3, 4), np.float32)}])
@pytest.mark.parametrize("beside", [{"price": [9.5, 12.0, 9.5]}, {"size": ["S", "L", "S"]}])
def test_rows_that_differ_in_a_number_or_a_short_string_are_not_duplicates(content, beside):
    mr.write({**content, **beside, "crawl_date": ["May", "June", "July"], "source": ["a", "b", "c"]}, "train")
    assert found("train") == [("duplicate", 2, 0)]
    mr.write({name: values[1:2] for name, values in {**content, **beside}.items()}, "val")
    assert found("train", "val") == [("leak", row, 0) for row in range(3)]


def test_what_counts_as_content():
    mr.write({"id": [1, 2, 3], "text": ["a", "a", "b"], "score": [0.1, 0.2, 0.1]}, "texts")
    assert found("texts", "--content", "text") == [("duplicate", 1, 0)]
    assert found("texts", "--content", "score") == [("duplicate", 2, 0)]
    assert found("texts", "--label", "score") == [("label_conflict", 1, 0)]
    mr.write({"city": ["a", "a", "a"], "x": [1, 2, 1], "id": [1, 2, 3]}, "table")
    assert found("table") == [("duplicate", 2, 0)]
    mr.write({"image": [b"a"] * 3, "caption": ["one", "two", "one"]}, "captions")
    assert found("captions") == [("duplicate", 2, 0)]
    for name, dtype in [("narrow", np.uint16), ("wide", np.int64)]:
        mr.write([{"input_ids": np.array(ids, dtype)} for ids in ([1, 2], [len(name)])], name)
    assert found("narrow", "wide") == [("leak", 0, 0)]
    assert "--content" in command("check", "narrow", "texts", code=2).stderr
    assert "nowhere" in command("check", "texts", "--content", "nowhere", code=2).stderr
