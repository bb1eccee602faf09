"""Downloads that are unfinished, or there twice, are refused with their cause."""

import gzip
import io
import json
import os
import re
import tarfile

import foreign
import pytest
from foreign import converted, lines, put

pytestmark = pytest.mark.usefixtures("here")
JPEG = foreign.encoded(foreign.pictures(1, (8, 12, 3))[0])
ROW = lines([{"id": 1}])
POINTER = "version https://git-lfs.github.com/spec/v1\noid sha256:" + "0" * 64 + "\nsize 1234\n"


def tables(root, *names):
    return put(root / "in", dict.fromkeys(names, ROW))


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        (["a-00000-of-00003.jsonl", "a-00002-of-00003.jsonl"], "shard 1 is missing"),
        (["a-00001-of-00002.jsonl"], "shard 0 is missing"),
        (["a_2_of_3.json", "a_3_of_3.json"], "shard 1 is missing"),
        (["a.jsonl-00000-of-00002"], "shard 1 is missing"),
        (["a-00000-of-00001.jsonl", "a-00000-of-00002.jsonl", "a-00001-of-00002.jsonl"], "two different exports"),
        (["a-00000-of-00001-0123abcd.jsonl", "a-00000-of-00001-4567ef01.jsonl"], "two different exports"),
        (["a.jsonl", "a (1).jsonl"], "copy of a.jsonl"),
        (["a.jsonl", "b.jsonl.crdownload"], "not finished"),
    ],
)
def test_names_that_do_not_add_up(here, names, cause):
    with pytest.raises(ValueError, match=cause):
        converted(tables(here, *names))


def test_whole_sets_and_deliberate_parts_of_them_are_taken(here):
    tables(here, *(f"{stem}-0000{n + start}-of-00003.jsonl" for stem, start in [("a", 0), ("b", 1)] for n in range(3)))
    assert len(converted("in")[0]) == 6
    some = [f"in/a-0000{n}-of-00003.jsonl" for n in range(2)]
    assert converted(some) == ([{"id": 1}] * 2, "")
    (here / "in/a-00002-of-00003.jsonl").unlink()
    with pytest.raises(ValueError, match=r"shard 2 is missing.*skip_bad=True"):
        converted(some)
    for rows, notes in (converted(some[0]), converted(some, skip_bad=True)):
        assert rows
        assert "shard 2 is missing" in notes


def test_a_split_does_not_need_the_shards_of_another(here):
    tables(here, "train-00000-of-00001.jsonl", "test-00000-of-00002.jsonl")
    assert len(converted("in", split="train")[0]) == 1


@pytest.mark.parametrize("source", ["in", ["in/a.jsonl", "in/a.jsonl.gz"], ["in/a.jsonl", "in/../in/a.jsonl"]])
def test_a_file_that_is_there_twice(here, source):
    put(tables(here, "a.jsonl"), {"a.jsonl.gz": gzip.compress(ROW.encode())})
    with pytest.raises(ValueError, match="would come twice"):
        converted(source)


@pytest.mark.parametrize(
    ("files", "options"),
    [
        ({"a.csv": POINTER}, {}),
        ({"a.parquet": POINTER}, {"format": "parquet"}),
        ({"a.tar": POINTER}, {}),
        ({"a.jsonl": ROW, "b.jsonl": POINTER}, {}),
        ({"yes/a.wav": POINTER}, {}),
        ({"yes/a.npy": POINTER}, {}),
        ({"cat/a.jpg": JPEG, "cat/b.jpg": POINTER}, {}),
        ({"a.jpg": JPEG, "annotations.json": POINTER}, {}),
        ({"a.tar": foreign.tar({"a.flac": POINTER.encode()})}, {}),
    ],
)
def test_git_lfs_pointers(here, files, options):
    with pytest.raises(ValueError, match="git lfs pull"):
        converted(put(here / "in", files), **options)


@pytest.mark.parametrize(
    ("content", "cause"),
    [(b"", "empty"), (bytes(99), "zeros"), (b"<!DOCTYPE html>", "web page"), (foreign.wav()[:-50], "cut short")],
)
def test_broken_recordings(here, content, cause):
    put(here / "in", {"no/1.wav": foreign.wav(), "yes/2.wav": content})
    put(here, {"a.tar": foreign.tar({"1.wav": foreign.wav(), "2.wav": content})})
    for source in ("in", "a.tar"):
        with pytest.raises(ValueError, match=cause):
            converted(source)
        assert len(converted(source, skip_bad=True)[0]) == 1


@pytest.mark.parametrize(
    ("extension", "content", "count"), [("jpg", JPEG, 6), ("txt", b"a" * 700, 6), ("bin", b"a", 99)]
)
def test_a_tar_that_is_cut_or_trails_off_in_zeros(here, extension, content, count):
    whole = foreign.tar({f"{number}.{extension}": content for number in range(count)})
    with tarfile.open(fileobj=io.BytesIO(whole)) as archive:
        member = archive.getmembers()[3]
    for broken in (whole[: member.offset], whole[: member.offset_data + 100].ljust(len(whole), b"\0")):
        put(here, {"a.tar": broken})
        with pytest.raises(ValueError, match=r"cut short|zeros"):
            converted("a.tar")
    for padded in (whole, whole.ljust(1 << 20, b"\0")):
        assert len(converted(put(here, {"a.tar": padded}) / "a.tar")[0]) == count


def test_text_that_trails_off_in_zeros(here):
    put(here, {"a.csv": b"text\nhello\n" + bytes(999)})
    with pytest.raises(ValueError, match="zeros"):
        converted("a.csv")


@pytest.mark.parametrize(
    ("files", "stray"),
    [
        ({"books.jsonl": ROW, "wiki_train.jsonl": ROW}, "books"),
        (dict.fromkeys(["train/cat/1.jpg", "val/cat/2.jpg", "3.jpg"], JPEG), "3.jpg"),
    ],
)
def test_a_split_leaves_no_file_out_unasked(here, files, stray):
    with pytest.raises(ValueError, match=f"{stray}.*in no split"):
        converted(put(here / "in", files), split="train")
    rows, notes = converted("in", split="train", skip_bad=True)
    assert (len(rows), stray in notes) == (1, True)


@pytest.mark.parametrize("inner", ["", "train/"])
@pytest.mark.parametrize(
    ("files", "call"),
    [
        (dict.fromkeys(["_transactions/0.txn", "_versions/1.manifest", "data/c.lance"], b"\0\1"), "lance.dataset"),
        ({"chunk-0-0.bin": b"\0\1", "index.json": json.dumps({"chunks": [{"chunk_bytes": 2}]})}, "litdata"),
        ({"shard.00000.mds": b"\0\1", "index.json": json.dumps({"shards": [{"raw_data": {}}]})}, "streaming"),
        ({"_delta_log/0.json": ROW, "part-0.parquet": b"PAR1\x15"}, "deltalake"),
    ],
)
def test_the_stores_of_other_libraries(here, inner, files, call):
    put(here / "in" / inner, files)
    literal = json.dumps(os.path.normpath("in/" + inner))
    with pytest.raises(ValueError, match=f"mindrecord.write.{call}.*{re.escape(literal)}"):
        converted("in")
