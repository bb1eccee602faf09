"""MindSpore reads and appends to what we write, and we to what it writes."""

import contextlib
import json
import os

import mindrecord as ours
import mindrecord.dataset
import mindspore.dataset
import mindspore.mindrecord as theirs
import numpy as np
import pytest
from documents import corpus, documents, tokens
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from rows import datasets
from support import NUMBERED, exact, ids, numbered, read, run, write

# Shrinking a failure is left out below, since MindSpore would take many minutes over it.
LAYOUTS = st.tuples(st.integers(1, 9), st.integers(1, 3))


def write_in_batches(module, folder, schema, rows, layout, **options):
    batch, shards = layout
    writer = module.FileWriter(str(folder / "x"), shards, **options)
    writer.set_header_size(1 << 14)
    writer.set_page_size(1 << 15)
    writer.add_schema(schema, "random")
    for start in range(0, len(rows), batch):
        writer.write_raw_data(rows[start : start + batch])
    writer.commit()
    return str(min(path for path in folder.iterdir() if path.suffix != ".db"))


def append(module, path, rows):
    writer = module.FileWriter.open_for_append(path)
    writer.write_raw_data(list(rows))
    writer.commit()


def unordered(rows):
    return sorted(repr(sorted(exact(row).items())) for row in rows)


def without_floats(rows, schema):
    """MindSpore's FileReader turns some floats into integers."""
    kept = [name for name, field in schema.items() if "shape" in field or "float" not in field["type"]]
    return exact([{name: row[name] for name in kept} for row in rows])


def check_both_read(path, schema, rows):
    assert unordered(read(path)) == unordered(rows)
    assert without_floats(read(path, theirs, num_consumer=1), schema) == without_floats(read(path), schema)
    # With only indexed fields, MindSpore takes the values from the index, and changes them.
    if any("shape" in field or field["type"] == "bytes" for field in schema.values()):
        loaded = (
            exact(list(module.MindDataset(path, None, 1, False).create_dict_iterator(1, True)))
            for module in (mindspore.dataset, mindrecord.dataset)
        )
        assert next(loaded) == next(loaded)


@settings(max_examples=30, phases=[Phase.generate])
@given(datasets(plain=True), LAYOUTS, st.booleans())
def test_mindspore_takes_our_files(tmp_path_factory, dataset, layout, compact):
    schema, rows = dataset
    path = write_in_batches(ours, tmp_path_factory.mktemp("ours"), schema, rows, layout, compact=compact)
    check_both_read(path, schema, rows)
    for count, module in enumerate((theirs, ours, theirs), 2):
        append(module, path, rows)
        check_both_read(path, schema, rows * count)


@settings(max_examples=20, phases=[Phase.generate])
@given(datasets(plain=True), LAYOUTS)
def test_we_take_mindspores_files(tmp_path_factory, dataset, layout):
    schema, rows = dataset
    path = write_in_batches(theirs, tmp_path_factory.mktemp("theirs"), schema, rows, layout)
    check_both_read(path, schema, rows)
    append(ours, path, rows)
    check_both_read(path, schema, rows * 2)


@settings(max_examples=20, phases=[Phase.generate])
@given(
    st.lists(
        st.tuples(st.integers(-3, 12), st.sampled_from(["a", "猫", "B c"]), st.sampled_from([0.5, 2.0, 1e20])),
        min_size=1,
    ),
    LAYOUTS,
)
def test_mindpage_agrees(tmp_path_factory, values, layout):
    schema = {"n": {"type": "int32"}, "s": {"type": "string"}, "f": {"type": "float64"}, "data": {"type": "bytes"}}
    rows = [{"n": n, "s": s, "f": f, "data": bytes([i + 1]) * 5000} for i, (n, s, f) in enumerate(values)]
    path = write_in_batches(ours, tmp_path_factory.mktemp("page"), schema, rows, layout)
    found = []
    for page in (theirs.MindPage(path, 1), ours.MindPage(path)):
        found.append([page.candidate_fields])
        for page.category_field in ("n", "s", "f"):
            info = page.read_category_info()
            counts = [category["count"] for category in json.loads(info)["categories"]]
            pages = [page.read_at_page_by_id(i, (count - 1) // 3, 3) for i, count in enumerate(counts)]
            found[-1] += [info, [without_floats(rows, schema) for rows in pages]]
    assert found[1] == found[0]


def test_narrow_types_and_free_names_are_wide_and_safe_there(tmp_path):
    schema = {"图 片": {"type": "uint8", "shape": [2]}, "is-cat": {"type": "bool"}}
    path = write(tmp_path / "x", [{"图 片": np.uint8([1, 255]), "is-cat": True}], schema)
    assert exact(read(path, theirs, num_consumer=1)) == exact([{"field": np.int32([1, 255]), "is_cat": 1}])
    append(theirs, path, [{"field": np.int32([2, 3]), "is_cat": 0}, {"field": np.int32([256, 3]), "is_cat": 0}])
    rows = ours.open(path)
    assert exact(rows[1]) == exact({"图 片": np.uint8([2, 3]), "is-cat": False})
    with pytest.raises(RuntimeError, match=r"row 2.*uint8 array holds 256"):
        rows[2]


def test_default_sizes_go_in_one_list_with_mindspores(tmp_path):
    for module, name in ((ours, "a"), (theirs, "b")):
        writer = module.FileWriter(str(tmp_path / name))
        writer.add_schema(NUMBERED)
        writer.write_raw_data(numbered([1]))
        writer.commit()
    assert read([tmp_path / "a", tmp_path / "b"], theirs, num_consumer=1) == numbered([1, 1])


def test_empty_rolled_and_nan_datasets_open_there(tmp_path):
    assert read(write(tmp_path / "empty", []), theirs, num_consumer=1) == []
    write(tmp_path / "rolled", numbered(range(40), 3000), shard_size=10_000)
    assert read(tmp_path / "rolled07", theirs, num_consumer=1) == numbered(range(40), 3000)
    with pytest.warns(UserWarning, match="NaN"):
        path = write(tmp_path / "nan", [{"v": float("nan")}], {"v": {"type": "float64"}})
    assert np.isnan(read(path, theirs, num_consumer=1)[0]["v"])


def test_loose_shards_of_parallel_writer_give_a_warning(tmp_path):
    script = """
        import sys
        from mindspore.mindrecord import FileWriter
        from support import NUMBERED, numbered
        writer = FileWriter(sys.argv[1], 2)
        writer.add_schema(NUMBERED)
        for start in (0, 2):
            writer.write_raw_data(numbered([start, start + 1]), parallel_writer=True)
        writer.commit()
    """
    run(script, tmp_path / "x")
    for name in ("x0", "x1"):
        with pytest.warns(UserWarning, match="is read alone"):
            assert len(ids(tmp_path / name)) == 2
    assert sorted(ids(tmp_path / "x*")) == [0, 1, 2, 3]


@contextlib.contextmanager
def key(text):
    for module in (ours, theirs):
        module.set_enc_key(text)
    try:
        yield
    finally:
        theirs.set_enc_key(None)


@pytest.mark.parametrize("text", ["0123456789abcdef", "0123456789abcdef" * 2, "密钥" * 12])
def test_encryption_works_in_both_directions(tmp_path, text):
    with key(text):
        for writer, other in ((ours, theirs), (theirs, ours)):
            path = write(tmp_path / writer.__name__, numbered(range(30), 3000), module=writer)
            append(other, path, numbered([30]))
            assert ids(path) == [row["id"] for row in read(path, theirs, num_consumer=1)] == list(range(31))


def test_an_encrypted_file_of_several_chunks(tmp_path):
    with key("0123456789abcdef"):
        path = write(tmp_path / "x", numbered(range(3)), page_size=65 << 20)
        assert os.path.getsize(path) > 64 << 20
        assert read(path, theirs, num_consumer=1) == read(path) == numbered(range(3))


def test_save_makes_the_same_dataset(tmp_path):
    data = {"a/b": np.arange(24, dtype=np.uint8).reshape(4, 3, 2), "n": np.uint32([1, 2, 3, 4]), "s": list("wxyz")}
    for module in (mindspore.dataset, mindrecord.dataset):
        module.NumpySlicesDataset(data, shuffle=False).save(str(tmp_path / module.__name__))
    ours_saved, theirs_saved = (ours.open(tmp_path / f"{name}.dataset") for name in ("mindrecord", "mindspore"))
    assert (ours_saved.schema, exact(list(ours_saved))) == (theirs_saved.schema, exact(list(theirs_saved)))


def test_mindspore_reads_pages_and_appends_to_a_file_with_lengths_and_a_sorted_index(tmp_path):
    path = corpus(tmp_path / "x", [3, 9, 4] * 900, index=["id"])
    assert unordered(read(path, theirs)) == unordered(documents([3, 9, 4] * 900))
    page = theirs.MindPage(path)
    page.category_field = "id"
    assert [row["id"] for row in page.read_at_page_by_name("77", 0, 5)] == [77]
    append(theirs, path, documents([16], 2700))
    assert [row["id"] for row in ours.open(path, where="id >= 2699")] == [2699, 2700]
    with pytest.warns(UserWarning, match="add-lengths"):
        packs = ours.dataset.MindDataset(path, shuffle=False).pack("x", 16)
    assert packs[900][0].tolist() == tokens(2700, 16) and len(packs) == 901
