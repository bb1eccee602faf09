"""Splitting, merging and comparing in a bucket."""

import mindrecord
import pytest
from support import numbered, read, write


def test_rows_go_into_a_bucket_and_back(bucket, tmp_path):
    rows = numbered(range(60), 200_000) + numbered([60], 5 << 20)
    path = write(tmp_path / "all", rows, page_size=8 << 20)
    parts = [bucket.url("train"), bucket.url("val")]
    assert sum(mindrecord.split(path, dict(zip(parts, [0.8, 0.2])), storage_options=bucket.options)) == 61
    assert bucket.names() == ["train", "train.db", "val", "val.db"] and not bucket.open_uploads()
    assert not mindrecord.diff(path, parts, on="id", storage_options=bucket.options)
    mindrecord.merge(parts, tmp_path / "back", storage_options=bucket.options)
    assert sorted(read(tmp_path / "back"), key=lambda row: row["id"]) == rows
    with pytest.raises(ValueError, match="editing cannot be made safe in a bucket"):
        mindrecord.edit(parts[0])
