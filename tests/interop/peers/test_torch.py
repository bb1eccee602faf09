import json
import subprocess

import mindrecord
import mindrecord.dataset as ds
import numpy as np
import pytest
import torch
from mindrecord.torch import IterableDataset
from support import accuracy, command, example, numbered, write
from torch.utils.data import DataLoader


@pytest.fixture
def path(tmp_path):
    return write(tmp_path / "x", numbered(range(60)), shards=2)


def epoch(batches):
    return [i for batch in batches for i in batch["id"].tolist()]


@pytest.mark.parametrize("start", ["fork", "spawn"])
def test_rows_work_in_a_data_loader(path, start):
    rows = mindrecord.open(path, where="label != 1")
    batches = DataLoader(rows, 7, shuffle=True, num_workers=2, multiprocessing_context=start)
    assert sorted(epoch(batches)) == [i for i in range(60) if i % 3 != 1]


@pytest.mark.parametrize("start", ["fork", "spawn"])
def test_a_data_loaders_workers_share_a_pipeline_out(path, start):
    dataset = IterableDataset(ds.MindDataset(path, ["id"]).batch(4))
    batches = DataLoader(dataset, None, num_workers=2, multiprocessing_context=start)
    first = epoch(batches)
    dataset.set_epoch(1)
    second = epoch(batches)
    assert sorted(first) == sorted(second) == list(range(60))
    assert first != second
    with pytest.raises(RuntimeError, match="num_workers=0"):
        dataset.state_dict()


def test_tensors_share_the_loaders_memory(path, monkeypatch):
    arrays, from_numpy = [], torch.from_numpy
    monkeypatch.setattr(torch, "from_numpy", lambda array: arrays.append(array) or from_numpy(array))
    dataset = IterableDataset(ds.MindDataset(path, ["id", "data"]).batch(8))
    batch = next(iter(dataset))
    assert (batch["id"].data_ptr(), arrays[0].flags.owndata) == (arrays[0].ctypes.data, False)
    assert isinstance(batch["data"], np.ndarray)
    assert len(dataset) == 8


RANK = """
    import itertools, json, pathlib, sys
    import torch.distributed as distributed
    import mindrecord.dataset as ds
    from mindrecord.torch import IterableDataset

    path, rank, count = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
    distributed.init_process_group("gloo", f"file://{path}.group{count}", rank=rank, world_size=count)
    checkpoint = pathlib.Path(path + ".json")
    dataset = IterableDataset(ds.MindDataset(path, ["id"]).map(lambda i: i).batch(3))
    if count == 3:
        dataset.load_state_dict(json.loads(checkpoint.read_text()))
    seen = []
    for batch in itertools.islice(dataset, 4 if count == 2 else None):
        gathered = [batch["id"].clone() for _ in range(count)]
        distributed.all_gather(gathered, batch["id"])
        seen += [i for ids in gathered for i in ids.tolist()]
    if rank == 1:
        checkpoint.write_text(json.dumps(dataset.state_dict()))
        print(seen)
    distributed.destroy_process_group()
"""


def test_two_ranks_stop_and_three_finish_the_epoch(path, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    seen = []
    for count in (2, 3):
        ranks = [subprocess.Popen(command(RANK, path, rank, count), stdout=subprocess.PIPE) for rank in range(count)]
        try:
            outputs = [rank.communicate(timeout=180)[0] for rank in ranks]
        finally:
            for rank in ranks:
                rank.kill()
        assert [rank.returncode for rank in ranks] == [0] * count
        seen.append(json.loads(outputs[1].splitlines()[-1]))
    assert (len(seen[0]), sorted(seen[0] + seen[1])) == (24, list(range(60)))


def test_pytorch_learns_fashion_mnist(tmp_path):
    assert accuracy(example("train_torch.py", tmp_path, "--epochs", "1")) > 82
