"""Our own pipelines, handed to MindSpore. `run/test_differential.py` checks what reaches the device queue."""

import mindrecord.dataset as ours
import mindspore as ms
import mindspore.dataset as theirs
import numpy as np
import pytest
from documents import corpus
from support import numbered, run, write


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return write(tmp_path_factory.mktemp("data") / "rows", numbered(range(23)))


def epochs(dataset, count, limit=3):
    rows = dataset.create_tuple_iterator(num_epochs=limit, output_numpy=True)
    return [[row[0].tolist() for row in rows] for _ in range(count)]


@pytest.mark.parametrize("keeps", [None, lambda i: i % 5 != 0])
def test_a_real_dataset_gives_every_epoch_and_resumes(path, keeps):
    ours.config.set_seed(4)
    rows = ours.MindDataset(path, ["id"])
    rows = (rows.filter(keeps, ["id"]) if keeps else rows).batch(4)
    expected, real = epochs(rows, 3), rows.to_mindspore()
    assert isinstance(real, theirs.Dataset)
    assert (real.get_dataset_size(), real.get_batch_size(), real.output_shapes()) == (len(expected[0]), 4, [[4]])
    assert epochs(real, 3) == epochs(real, 3, limit=-1) == expected
    assert epochs(rows.to_mindspore().repeat(2), 2, limit=-1)[1][: len(expected[2])] == expected[2]
    endless = rows.to_mindspore().repeat().create_tuple_iterator(num_epochs=1, output_numpy=True)
    for _ in range(2):
        assert [[next(endless)[0].tolist() for _ in epoch] for epoch in expected] == expected
        endless._reset(0, len(expected[0]))
    endless.stop()
    real.set_init_step(len(expected[0]) + 2)
    assert epochs(real, 2) == [expected[1][2:], expected[2]]


def test_raw_bytes_do_not_cross(path):
    with pytest.raises(RuntimeError, match="column 'data' holds bytes"):
        epochs(ours.MindDataset(path).batch(2).to_mindspore(), 1)


def test_model_takes_our_pipeline(path):
    def rows():
        pairs = ours.MindDataset(path, ["id", "label"], shuffle=False)
        return pairs.map(lambda i: np.full(3, i, np.float32), "id").batch(4, drop_remainder=True)

    net = ms.nn.Dense(3, 3)
    before = net.weight.asnumpy().copy()
    loss = ms.nn.SoftmaxCrossEntropyWithLogits(True, "mean")
    ms.Model(net, loss, ms.nn.SGD(net.trainable_params())).train(1, rows(), dataset_sink_mode=True)
    assert (net.weight.asnumpy() != before).any()
    queue = rows().device_que(send_epoch_end=False)
    assert isinstance(queue, theirs.engine.datasets.TransferDataset)


def test_mindspores_dataset_seed_seeds_us(path):
    script = """
        import mindrecord.dataset as ours, mindspore.dataset as theirs
        theirs.config.set_seed(11)
        for library in (ours, theirs):
            print([int(row[0]) for row in library.MindDataset(sys.argv[1], ["id"], 1).create_tuple_iterator(None, 1)])
    """
    mine, stock = run(script, path).splitlines()
    assert mine == stock != str(list(range(23)))


def test_a_mix_of_packs_crosses_and_resumes_by_its_step(tmp_path):
    ours.config.set_seed(2)
    packs = ours.MindDataset(corpus(tmp_path / "x", range(1, 30))).pack("x", 33, overlap=1)
    batches = ours.mix([packs, packs], [1, 2], 24).shard(2, 1).batch(3)
    expected, real = epochs(batches, 3), batches.to_mindspore()
    assert real.output_shapes() == [[3, 33], [3, 32], [3, 128]]
    real.set_init_step(5)
    assert epochs(real, 2) == [expected[1][1:], expected[2]]
