"""A value gives the same result whichever way it comes in, and nothing in a row is dropped in silence."""

import datetime as dt
import io
from types import SimpleNamespace

import mindrecord as mr
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from chats import each, exchange, model, say, shown
from foreign import converted, lines, put, report, tar, tfrecord
from mindrecord.dataset import vision
from PIL import Image

pytestmark = pytest.mark.usefixtures("here")
STORED = (8, 16, 3)
UPRIGHT = (16, 8, 3)


def sideways_photo():
    exif = Image.Exif()
    exif[274] = 6
    Image.fromarray(np.zeros(STORED, np.uint8)).save(file := io.BytesIO(), "JPEG", exif=exif)
    return file.getvalue()


PHOTO = sideways_photo()


def check_photo(stored, notes, shape):
    assert stored.startswith(PHOTO)
    assert vision.Decode()(stored).shape == shape
    assert ("Decode(upright=True)" in notes) == (shape == STORED)


@pytest.mark.parametrize(
    ("beside", "shape"),
    [
        ({"0.cls": b"3", "0.txt": b"2 cats"}, UPRIGHT),
        ({"0.json": b'{"label": 1, "tags": ["cat"], "url": "a/1/b.jpg"}'}, UPRIGHT),
        ({"0.json": b'{"objects": [[1, 2, 3, 4]]}'}, STORED),
        ({"0.json": b'{"nose": {"x": 1, "y": 2}}'}, STORED),
        ({"0.txt": b"The cat is at [0.1,0.2,0.5,0.5]"}, STORED),
        ({"0.npy": b"a mask"}, STORED),
    ],
)
def test_a_photo_in_webdataset_is_upright_unless_its_row_may_have_coordinates(here, beside, shape):
    put(here, {"in.tar": tar({"0.jpg": PHOTO, **beside})})
    (row,), notes = converted("in.tar")
    check_photo(row["jpg"], notes, shape)


@pytest.mark.parametrize(("name", "shape"), [("image/class/label", UPRIGHT), ("image/object/bbox/xmin", STORED)])
@pytest.mark.filterwarnings("ignore:.*EXIF orientation")
def test_the_same_holds_for_tfrecord(here, name, shape):
    put(here, {"in.tfrecord": tfrecord([{"image": [PHOTO], name: [1]}])})
    (row,), notes = converted("in.tfrecord")
    check_photo(row["image"], notes, shape)
    features = {"image": SimpleNamespace(shape=[], dtype="string"), name: SimpleNamespace(shape=[], dtype="int64")}
    mr.TFRecordToMR("in.tfrecord", "by_class", features, ["image"]).transform()
    assert mr.open("by_class")[0]["image"] == row["image"]


def test_imagenet_to_mr_gives_a_photo_as_a_converted_folder_does(here):
    put(here, {"in/cat/0.jpg": PHOTO, "map.txt": "cat 0"})
    mr.ImageNetToMR("map.txt", "in", "by_class").transform()
    assert mr.open("by_class")[0]["image"] == converted("in")[0][0]["data"] != PHOTO


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (dt.datetime(2000, 1, 1, 0, 0, 1, 500000), "2000-01-01T00:00:01.500"),
        (dt.datetime(2000, 1, 1, 8, 0, 0, 10, dt.timezone(dt.timedelta(hours=8))), "2000-01-01T00:00:00.000010Z"),
        (np.datetime64("2000-01-01T00:00:01.500000000"), "2000-01-01T00:00:01.500"),
        (np.datetime64("2000-01-01T00:00:00.000"), "2000-01-01T00:00:00"),
        (dt.time(1, 2, 3, 400000), "01:02:03.400"),
        (dt.timedelta(seconds=-1.5), "-PT1.5S"),
        (pd.Timedelta(-1001, "ns"), "-PT0.000001001S"),
        (np.timedelta64(10**10, "s"), "PT10000000000S"),
    ],
)
def test_a_time_is_the_same_exact_text_from_python_and_from_arrow(value, text):
    column = pa.array(pd.Series([value])) if isinstance(value, pd.Timedelta) else pa.array([value])
    assert converted([{"time": value}])[0] == converted(pa.table({"time": column}))[0] == [{"time": text}]


def test_masked_times_stay_times():
    times = np.ma.array(np.array(["2000-01-01", "2000-01-02"], "M8[ns]"), mask=[False, True])
    assert converted({"time": times})[0] == [{"time": "2000-01-01T00:00:00"}, {"time": ""}]


def test_a_duration_in_months_is_refused():
    with pytest.raises(ValueError, match="no fixed length"):
        converted([{"time": np.timedelta64(1, "M")}])


def test_a_frames_index_without_a_name_is_kept_unless_it_numbers_the_rows():
    assert converted(pd.DataFrame({"n": [1]}, index=["a.jpg"]))[0] == [{"index": "a.jpg", "n": 1}]
    assert converted(pd.DataFrame({"n": [1]}, index=[7]))[0] == [{"n": 1}]


def chat(here, row):
    put(here, {"chats.jsonl": lines([row])})
    tokenizer = model(here / "model", each("[{{ m.role[0] }}]{{ m.content }}<end>"))
    return shown(converted("chats.jsonl", tokenizer=tokenizer, chat=True)[0][0])


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"prompt": "Q", "response": "A", "history": {"Q0": "A0"}}, "must be a list of pairs"),
        ({"prompt": [say("user", [{"type": "text", "text": "Q"}])], "input": "I", "response": "A"}, "plain text"),
        ({"system": "S1", "messages": [say("system", "S2"), *exchange("Q", "A")]}, "a different one"),
    ],
)
def test_no_part_of_a_chat_is_dropped_or_garbled(here, row, message):
    with pytest.raises(ValueError, match=f"line 1: .*{message}"):
        chat(here, row)


def test_a_system_message_may_be_repeated_in_its_column(here):
    messages = [say("system", "S"), *exchange("Q", "A")]
    assert chat(here, {"system": "S", "messages": messages}) == chat(here, {"messages": messages})


@pytest.mark.parametrize(("column", "values"), [("input_ids", [[1, 2], [3], [3]]), ("txt", ["A cat", "Fur", "Fur"])])
def test_check_does_not_take_a_photo_with_another_caption_for_a_duplicate(column, values):
    converted({"jpg": [PHOTO] * 3, column: values})
    findings = report("check", "out", code=1)["findings"]
    assert [(finding["problem"], finding["row"]) for finding in findings] == [("duplicate", 2)]


@pytest.mark.parametrize("name", ["wide.csv", "wide.jsonl"])
def test_a_very_wide_table_keeps_every_value(here, name):
    frame = pd.DataFrame(np.arange(150 * 2500).reshape(150, -1), columns=[f"c{number:04}" for number in range(2500)])
    text = frame.to_csv(index=False) if name == "wide.csv" else frame.to_json(orient="records", lines=True)
    put(here, {name: text})
    assert converted(name)[0] == frame.to_dict("records")
