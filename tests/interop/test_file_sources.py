"""The sources for files of other formats give MindSpore's rows."""

import json

import foreign
import mindrecord.dataset as ours
import mindspore.dataset as theirs
import numpy as np
import pytest
from support import exact


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("sources")
    # MindSpore takes the number of records in a file for granted.
    random = np.random.default_rng(0)
    for name, labels, rows in (("10/data_batch_1", 1, 10_000), ("10/test_batch", 1, 10_000), ("100/test", 2, 10_000)):
        records = random.integers(0, 256, (rows, labels + 3072), np.uint8)
        foreign.put(root, {f"{name}.bin": records.tobytes()})
    foreign.mnist(root / "mnist", zipped=False)
    images = [foreign.encoded(pixels) for pixels in foreign.pictures(4, (16, 24, 3))]
    foreign.put(root / "images", dict(zip(["b/10.jpg", "b/9.jpg", "B/1.JPG", "a/1.jpg"], images)))
    columns = {"name": {"type": "string", "rank": 0}, "box/x": {"type": "float64", "rank": 2, "shape": [2, -1]}}
    files = {
        "b.tfrecord": foreign.tfrecord(foreign.examples([5])),
        "a.tfrecord": foreign.tfrecord(foreign.examples([1, 2, 3, 4])),
        "schema.json": json.dumps({"datasetType": "TF", "numRows": 2, "columns": columns}),
        "b.csv": "n, text\n4,z\n",
        "a.csv": 'n, text\n1, x\n\n2,"a,""b""\n图"\n-3,\n',
    }
    return foreign.put(root, files)


def typed_schema(module):
    schema = module.Schema()
    schema.add_column("raw", "uint8", [-1])
    schema.add_column("id", "int32", [])
    schema.add_column("name", "string")
    return schema


SECOND_OF_TWO = {"num_shards": 2, "shard_id": 1}
CASES = [
    ("Cifar10Dataset", "10", {"num_shards": 1999, "shard_id": 7}),
    ("Cifar100Dataset", "100", {"usage": "test", "num_samples": 3}),
    ("MnistDataset", "mnist", {}),
    ("MnistDataset", "mnist", {"usage": "train", **SECOND_OF_TWO}),
    ("ImageFolderDataset", "images", {}),
    ("ImageFolderDataset", "images", {"extensions": [".jpg"], "decode": True}),
    ("ImageFolderDataset", "images", {"class_indexing": {"b": 5, "a": 9}}),
    ("TFRecordDataset", "*.tfrecord", {}),
    ("TFRecordDataset", "*.tfrecord", {"columns_list": ["raw", "id"], **SECOND_OF_TWO}),
    ("TFRecordDataset", "*.tfrecord", {"shard_equal_rows": True, **SECOND_OF_TWO}),
    ("TFRecordDataset", "*.tfrecord", {"schema": "schema.json"}),
    ("TFRecordDataset", "*.tfrecord", {"schema": typed_schema, "num_samples": 9}),
    ("CSVDataset", "*.csv", {}),
    ("CSVDataset", "*.csv", {"column_defaults": [0, ""], **SECOND_OF_TWO}),
    ("CSVDataset", "a.csv", {"column_defaults": [0.0, ""], "num_samples": 2}),
    ("CSVDataset", "b.csv", {"column_names": ["a", "b"]}),
]


@pytest.mark.parametrize(("name", "path", "options"), CASES)
def test_same_rows(root, monkeypatch, name, path, options):
    monkeypatch.chdir(root)

    def outcome(module):
        own = {key: value(module) if callable(value) else value for key, value in options.items()}
        dataset = getattr(module, name)(path, shuffle=False, num_parallel_workers=1, **own)
        rows = [[*row] for row in dataset.create_tuple_iterator(num_epochs=1, output_numpy=True)]
        plain = [[(value.shape, value.tolist()) if value.dtype.kind == "U" else value for value in row] for row in rows]
        return dataset.get_col_names(), dataset.get_dataset_size(), dataset.num_classes(), exact(plain)

    assert outcome(ours) == outcome(theirs)


def test_schemas_print_alike():
    assert json.loads(typed_schema(ours).to_json()) == json.loads(typed_schema(theirs).to_json())
