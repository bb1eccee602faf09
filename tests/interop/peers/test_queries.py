"""DuckDB and Polars read only the fields that a query uses."""

import duckdb
import mindrecord
import numpy as np
import polars as pl
import pytest

IMAGE = b"these bytes stand for an image"


@pytest.fixture
def path(tmp_path):
    data = [
        {"image": IMAGE, "label": n % 3, "name": f"n{n}", "meta": {"a b": n}, "box": np.int32([n, 1])}
        for n in range(30)
    ]
    mindrecord.write(data, tmp_path / "a.mindrecord", compact=True)
    return tmp_path / "a.mindrecord"


@pytest.fixture
def damaged(path):
    """Reading any image fails its checksum."""
    path.write_bytes(path.read_bytes().replace(IMAGE, IMAGE.upper()))
    return mindrecord.open(path)


def test_duckdb_reads_no_images(damaged):
    photos = damaged.to_duckdb()
    assert duckdb.sql("select label, count(*) from photos group by all order by 1").fetchall() == [
        (0, 10),
        (1, 10),
        (2, 10),
    ]
    assert duckdb.sql("select count(*) from photos").fetchall() == [(30,)]
    assert duckdb.sql('select name from photos where label = 1 and "meta.a b" > 26').fetchall() == [("n28",)]
    with pytest.raises(duckdb.Error, match="checksum"):
        photos.select("image").fetchall()


def test_polars_reads_no_images(damaged):
    photos = damaged.to_polars()
    assert photos.select(pl.col("label").sum()).collect().item() == 30
    assert photos.select(pl.len()).collect().item() == 30
    assert photos.filter(pl.col("label") == 1).select("name").head(2).collect()["name"].to_list() == ["n1", "n4"]
    assert photos.head(3).filter(pl.col("label") == 1).select("name").collect()["name"].to_list() == ["n1"]
    with pytest.raises(Exception, match="checksum"):
        photos.select("image").collect()


def test_whole_rows_of_a_subset(path):
    rows = mindrecord.open(path, where="label == 2")
    first = (2, 2, "n2", (2, 1), IMAGE)
    assert rows.to_duckdb(duckdb.connect()).limit(1).fetchall() == [first]
    frame = rows.to_polars().collect()
    assert frame.height == 10 and frame.row(0) == (2, 2, "n2", [2, 1], IMAGE)
