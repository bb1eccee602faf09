"""The loader's sources for files of other formats."""

import gzip
import pickle

import foreign
import mindrecord.dataset as ds
import numpy as np
import pytest


def rows(dataset):
    return [[value.tolist() for value in row] for row in dataset.create_tuple_iterator(num_epochs=1, output_numpy=True)]


def firsts(dataset):
    return [np.ravel(row[0])[0] for row in rows(dataset)]


@pytest.mark.parametrize("binary", [True, False])
def test_cifar(tmp_path, binary):
    images, labels = foreign.cifar(tmp_path, 100, binary)["train"]
    dataset = ds.Cifar100Dataset(tmp_path, "train", shuffle=False)
    assert dataset.output_types() == [np.uint8, np.uint32, np.uint32]
    assert rows(dataset.batch(3)) == [[images.tolist(), *(column.tolist() for column in labels.values())]]
    assert len(pickle.loads(pickle.dumps(ds.Cifar100Dataset(tmp_path)))) == 6
    with pytest.raises(RuntimeError, match="data_batch_1"):
        len(ds.Cifar10Dataset(tmp_path))


def test_mnist(tmp_path):
    images, labels = foreign.mnist(tmp_path)["t10k"]
    assert rows(ds.MnistDataset(tmp_path, "test", shuffle=False).batch(3)) == [[images.tolist(), labels.tolist()]]
    for folder, usage in ((tmp_path / "nowhere", None), (tmp_path, "valid")):
        with pytest.raises(ValueError, match=r"nowhere|valid"):
            ds.MnistDataset(folder, usage)


def test_image_folder(tmp_path):
    pixels = foreign.pictures(1, (4, 5, 3))[0]
    files = {"a/1.png": foreign.encoded(pixels, "PNG"), "b/deep/2.txt": b"2", "b/3.txt": b"3"}
    foreign.put(tmp_path, {**files, "a/Thumbs.db": b"", ".ipynb_checkpoints/1.png": b""})
    dataset = ds.ImageFolderDataset(tmp_path, shuffle=False)
    assert (rows(dataset)[1:], dataset.batch(2).get_class_indexing()) == ([[[51], 1], [[50], 1]], {"a": 0, "b": 1})
    assert rows(ds.ImageFolderDataset(tmp_path, class_indexing={"a": 7}, decode=True)) == [[pixels.tolist(), 7]]
    assert rows(ds.ImageFolderDataset(tmp_path, extensions=[".txt"], decrypt=lambda path: path[-5].encode() * 2)) == [
        [[51, 51], 1]
    ]
    with pytest.raises(RuntimeError, match=r"3\.txt"):
        rows(ds.ImageFolderDataset(tmp_path, shuffle=False, decode=True))


@pytest.fixture
def records(tmp_path):
    parts = [foreign.tfrecord(foreign.examples(ids)) for ids in (range(300), [300])]
    return str(foreign.put(tmp_path, {"part-0": parts[0], "part-1": gzip.compress(parts[1])}) / "part-*")


def test_tfrecord_shuffles_samples_and_shards(records):
    def ids(**options):
        return firsts(ds.TFRecordDataset(records, columns_list=["id"], **options))

    assert sorted(ids()) == ids(shuffle=False) == list(range(301)) != ids()
    assert len(set(ids(num_samples=200))) == 200
    assert ids(num_shards=2, shard_id=1, shuffle=False) == [300]
    assert sorted(ids(num_shards=2, shard_id=0) + ids(num_shards=2, shard_id=1)) == list(range(301))
    assert ids(num_shards=2, shard_id=1, shard_equal_rows=True, shuffle=False) == [*range(151, 301), 0]
    with pytest.raises(RuntimeError, match="shard_equal_rows"):
        ids(num_shards=3, shard_id=0)


def test_a_schema_casts_and_never_wraps(records, tmp_path):
    schema = ds.Schema()
    schema.add_column("name", "string", [])
    schema.add_column("box/x", np.float64, [-1, 1])
    schema.add_column("id", "uint8", [])
    (tmp_path / "schema.json").write_text(schema.to_json())
    dataset = ds.TFRecordDataset(records, tmp_path / "schema.json", shuffle=False)
    assert rows(dataset.skip(255).take(1)) == [["图255", [[0.5], [255.25]], 255]]
    with pytest.raises(RuntimeError, match='part-0, row 256, feature "id"'):
        rows(dataset)
    assert ds.GeneratorDataset([(1, 2, 3)], schema=schema).get_col_names() == ["name", "box/x", "id"]


def test_a_damaged_record_is_named(records, tmp_path):
    whole = (tmp_path / "part-0").read_bytes()
    (tmp_path / "part-0").write_bytes(whole.replace("图299".encode(), "图999".encode()))
    with pytest.raises(RuntimeError, match=r"part-0, row 299.*checksum"):
        rows(ds.TFRecordDataset(records))
    (tmp_path / "part-0").write_bytes(whole[:-1])
    with pytest.raises(RuntimeError, match=r"record 299.*cut short"):
        len(ds.TFRecordDataset(records))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_csv(tmp_path, encoding):
    text = 'n,姓名\r\n1,"张三\r\n李四"\r\n\r\n2,\r\n'
    path = foreign.put(tmp_path, {"t.csv": text.encode(encoding)}) / "t.csv"
    dataset = ds.CSVDataset([path, path], column_defaults=[0, ""], shuffle=False)
    assert (dataset.get_col_names(), rows(dataset)) == (["n", "姓名"], [[1, "张三\r\n李四"], [2, ""]] * 2)
    assert firsts(ds.CSVDataset(path, column_names=["a", "b"], shuffle=False)) == ["n", "1", "2"]
    with pytest.raises(RuntimeError, match='row 0, column "姓名"'):
        rows(ds.CSVDataset(path, column_defaults=[0, 0.0], shuffle=False))
    with pytest.raises(RuntimeError, match="line 1"):
        rows(ds.CSVDataset(path, column_names=["a"]))


def test_csv_in_an_encoding_that_cannot_be_told_points_to_the_command(tmp_path):
    path = foreign.put(tmp_path, {"t.csv": "n,姓名\n".encode("gbk")}) / "t.csv"
    with pytest.raises(RuntimeError, match="`mindrecord convert --encoding "):
        len(ds.CSVDataset(path))
