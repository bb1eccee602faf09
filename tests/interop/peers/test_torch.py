import collections
import itertools
import json
import os
import subprocess

import lightning
import mindrecord
import mindrecord.dataset as ds
import numpy as np
import pytest
import torch
from documents import corpus
from lightning.pytorch.callbacks import ModelCheckpoint
from mindrecord.torch import IterableDataset
from s3_servers import closed_port
from support import accuracy, command, example, numbered, run, write
from torch.utils.data import DataLoader
from torchdata.stateful_dataloader import StatefulDataLoader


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


def batches_of(path, size=4, **options):
    return IterableDataset(ds.MindDataset(path, ["id"]).batch(size), **options)


@pytest.mark.parametrize(("start", "persistent"), [("fork", False), ("fork", True), ("spawn", True)])
def test_workers_change_neither_batches_nor_order_nor_length(path, start, persistent):
    ds.config.set_seed(2)
    plain, dataset = batches_of(path, 7), batches_of(path, 7)
    loader = DataLoader(dataset, None, num_workers=2, multiprocessing_context=start, persistent_workers=persistent)
    expected = [epoch(plain) for _ in range(3)]
    assert [epoch(loader) for _ in range(3)] == expected
    assert expected[0] != expected[1] != expected[2]
    dataset.set_epoch(1)
    assert (epoch(loader), len(loader)) == (expected[1], 9)
    with pytest.raises(RuntimeError, match="StatefulDataLoader"):
        dataset.state_dict()


def test_each_loop_is_a_whole_pass(path):
    dataset = batches_of(path)
    assert [len(list(itertools.islice(dataset, count))) for count in (2, 15, 15, 99)] == [2, 15, 15, 15]


@pytest.mark.parametrize("workers", [0, 2])
def test_a_stateful_data_loader_resumes(path, workers):
    def loader():
        return StatefulDataLoader(batches_of(path), None, num_workers=workers)

    first = loader()
    epoch(first)
    batches = iter(first)
    seen = epoch(itertools.islice(batches, 4))
    resumed = loader()
    resumed.load_state_dict(first.state_dict())
    rest = epoch(resumed)
    assert (rest, sorted(seen + rest)) == (epoch(batches), list(range(60)))
    assert epoch(resumed) == epoch(first)


class Recorder(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.zeros(1))
        self.trained, self.validated = collections.defaultdict(list), collections.defaultdict(list)

    def training_step(self, batch, _):
        self.trained[self.current_epoch] += batch["id"].tolist()
        return self.weight.sum()

    def validation_step(self, batch, _):
        if not self.trainer.sanity_checking:
            self.validated[self.current_epoch] += batch["id"].tolist()

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 0.1)


@pytest.mark.parametrize("workers", [0, 2])
def test_lightning_sees_every_row_and_resumes_in_mid_epoch(path, tmp_path, workers):
    def fit(checkpoint=None):
        saver = ModelCheckpoint(tmp_path / str(bool(checkpoint)), "{step}", every_n_train_steps=20, save_top_k=-1)
        trainer = lightning.Trainer(max_epochs=3, logger=False, enable_progress_bar=False, callbacks=[saver])
        train = StatefulDataLoader(batches_of(path), None, num_workers=workers)
        trainer.fit(model := Recorder(), train, DataLoader(batches_of(path), None), ckpt_path=checkpoint)
        return model

    whole = fit()
    assert [sorted(ids) for ids in (*whole.trained.values(), *whole.validated.values())] == [list(range(60))] * 6
    assert whole.trained[0] != whole.trained[1] != whole.trained[2]
    assert fit(tmp_path / "False" / "step=20.ckpt").trained == {1: whole.trained[1][20:], 2: whole.trained[2]}


def test_a_subclass_of_rows_keeps_its_getitem(path):
    class Shifted(mindrecord.Rows):
        def __getitem__(self, index):
            return super().__getitem__(index)["id"] + 100

    assert torch.cat(list(DataLoader(Shifted(path), 7))).tolist() == [row["id"] + 100 for row in mindrecord.open(path)]


def test_strings_and_bytes_pass_the_default_collate(tmp_path):
    mindrecord.write({"s": ["猫", "ab"], "b": [b"x\0", b"y"]}, tmp_path / "x")
    for dataset in (IterableDataset(ds.MindDataset(tmp_path / "x", shuffle=False)), mindrecord.open(tmp_path / "x")):
        assert next(iter(DataLoader(dataset, 2))) == {"s": ["猫", "ab"], "b": [b"x\0", b"y"]}


def test_torchs_generator_is_seeded_for_each_row(path):
    ds.config.set_seed(1)
    one, two = (
        epoch(IterableDataset(ds.MindDataset(path).map(draw, "id", None, n, python_multiprocessing=True).batch(4)))
        for n in (1, 2)
    )
    assert (one, len(set(one))) == (two, 60)


def draw(_):
    return torch.randint(2**62, ()).numpy()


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


def on_ranks(count, script, path):
    """Runs a script on each rank, and returns the JSON that the second prints last."""
    with closed_port() as port:
        shared = {"GLOO_SOCKET_IFNAME": "lo", "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": port, "WORLD_SIZE": count}

    def start(rank):
        settings = {name: str(value) for name, value in {**shared, "RANK": rank, "LOCAL_RANK": rank}.items()}
        return subprocess.Popen(command(script, path, rank, count), stdout=subprocess.PIPE, env=os.environ | settings)

    ranks = [start(rank) for rank in range(count)]
    try:
        outputs = [rank.communicate(timeout=180)[0] for rank in ranks]
    finally:
        for rank in ranks:
            rank.kill()
    assert [rank.returncode for rank in ranks] == [0] * count
    return json.loads(outputs[1].splitlines()[-1])


def test_two_ranks_stop_and_three_finish_the_epoch(path):
    first, rest = on_ranks(2, RANK, path), on_ranks(3, RANK, path)
    assert (len(first), sorted(first + rest)) == (24, list(range(60)))


UNEVEN = """
    import json, sys
    import numpy as np, pytest, torch, torch.distributed as distributed
    import mindrecord.dataset as ds
    from mindrecord.torch import IterableDataset

    path, rank, count = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
    distributed.init_process_group("gloo", f"file://{path}.group", rank=rank, world_size=count)
    torch.manual_seed(rank)
    rows = ds.MindDataset(path, ["id"])
    ragged = rows.map(lambda i: (i, np.ones(i % 7)), "id", ["id", "x"])
    pipelines = {
        "filter": rows.filter(lambda i: i % 5 > 1).batch(4),
        "sharded": ds.MindDataset(path, ["id"], num_shards=count, shard_id=rank).filter(lambda i: i % 5 > 1).batch(4),
        "buckets": ragged.bucket_batch_by_length("x", [2, 5], [5, 3, 2]),
        "damage": ds.MindDataset(path, on_damage="skip").project("id").batch(1),
    }
    seen = {}
    for name, pipeline in pipelines.items():
        loader = torch.utils.data.DataLoader(IterableDataset(pipeline), None, num_workers=int(name == "filter"))
        for _ in range(2):
            shares = [None] * count
            distributed.all_gather_object(shares, [batch["id"].tolist() for batch in loader])
            seen.setdefault(name, []).append(shares)
    peers = [None] * count
    distributed.all_gather_object(peers, [row["id"].item() for row in IterableDataset(rows, num_replicas=2, rank=0)])
    ds.config.set_seed(rank)
    if rank == 0:
        next(iter(IterableDataset(rows)))
    distributed.barrier()
    if rank == 1:
        with pytest.raises(ValueError, match="the seed 1 .* another 0"):
            next(iter(IterableDataset(rows)))
    print(json.dumps([seen, peers]))
    distributed.destroy_process_group()
"""


def test_ranks_that_were_seeded_differently_take_equal_steps_and_together_see_every_row(tmp_path):
    path = write(tmp_path / "x", numbered(range(60), 500))
    stored = bytearray((tmp_path / "x").read_bytes())
    stored[stored.index(bytes([8]) * 500)] = 0
    (tmp_path / "x").write_bytes(stored)
    seen, peers = on_ranks(2, UNEVEN, path)
    passing = {i for i in range(60) if i % 5 > 1}
    expected = {"filter": passing, "sharded": passing, "buckets": set(range(60)), "damage": set(range(60)) - {7}}
    for name, rows in expected.items():
        for first, second in seen[name]:
            assert (len(first), {i for batch in first + second for i in batch}) == (len(second), rows), name
    assert peers[0] == peers[1] and len(peers[0]) == 30


@pytest.mark.parametrize("workers", [0, 1])
def test_without_a_seed_of_ours_the_order_follows_from_torchs(path, workers):
    def order(seed):
        loader = DataLoader(batches_of(path), None, num_workers=workers)
        torch.manual_seed(seed)
        return [epoch(loader), epoch(loader)]

    assert order(1) == order(1) != order(2)
    torch.manual_seed(1)
    assert epoch(batches_of(path)) == order(1)[0]


def test_transformers_trainer_resumes_with_the_rows_that_it_has_not_seen(path, tmp_path):
    script = """
        import os
        sys.path.insert(0, os.environ["MINDRECORD_TEST_TRANSFORMERS"])
        import torch, transformers
        import mindrecord.dataset as ds
        from mindrecord.torch import IterableDataset

        def train(checkpoint):
            seen = []
            class Model(torch.nn.Linear):
                def forward(self, id):
                    seen.extend(id.tolist())
                    return {"loss": self.weight.sum()}
            options = transformers.TrainingArguments(
                sys.argv[2], num_train_epochs=2, per_device_train_batch_size=10, save_steps=4, use_cpu=True
            )
            rows = IterableDataset(ds.MindDataset(sys.argv[1], ["id"]))
            transformers.Trainer(Model(1, 1), options, train_dataset=rows).train(checkpoint)
            return seen

        print([train(None), train(sys.argv[2] + "/checkpoint-4"), train(sys.argv[2] + "/checkpoint-8")])
    """
    whole, from_first, from_second = json.loads(run(script, path, tmp_path / "out", timeout=600).splitlines()[-1])
    assert sorted(whole[:60]) == sorted(whole[60:]) == list(range(60)) and whole[:60] != whole[60:]
    assert (from_first, from_second) == (whole[40:], whole[80:])


ACCELERATED = """
    import json, sys
    import accelerate, pytest, torch
    import mindrecord.dataset as ds
    from mindrecord.torch import IterableDataset

    accelerator, source, seen = accelerate.Accelerator(cpu=True), ds.MindDataset(sys.argv[1], ["id"]), []
    for dispatch, workers in [(None, 0), (False, 0), (False, 1)]:
        def prepared(**options):
            accelerator.dataloader_config.dispatch_batches = dispatch
            loader = torch.utils.data.DataLoader(IterableDataset(source, **options), 5, num_workers=workers)
            return accelerator.prepare(loader)

        with pytest.raises(RuntimeError, match="shard=False"):
            next(iter(prepared()))
        loader = prepared(shard=False)
        seen += [[i for batch in loader for i in accelerator.gather(batch["id"]).tolist()] for _ in range(2)]
    print(json.dumps(seen))
    accelerator.end_training()
"""


def test_accelerate_on_two_ranks_sees_every_row_or_names_the_argument(path):
    epochs = on_ranks(2, ACCELERATED, path)
    assert [sorted(ids) for ids in epochs] == [list(range(60))] * 6
    assert all(first != second for first, second in zip(epochs[::2], epochs[1::2]))


def test_pytorch_learns_fashion_mnist(tmp_path):
    assert accuracy(example("train_torch.py", tmp_path, "--epochs", "1")) > 82


def test_a_mix_of_packs_is_shared_out_among_ranks(tmp_path, monkeypatch):
    ds.config.set_seed(1)
    packs = ds.MindDataset(corpus(tmp_path / "x", range(1, 30))).pack("x", 32)
    stream = ds.mix([packs, packs], [1, 2], 12)
    expected = [item["x"].tolist() for item in stream.create_dict_iterator(output_numpy=True)]
    monkeypatch.setattr(torch.distributed, "is_initialized", lambda: True)
    monkeypatch.setattr(torch.distributed, "get_world_size", lambda *_: 3)
    monkeypatch.setattr(torch.distributed, "get_rank", lambda *_: 1)
    batches = DataLoader(IterableDataset(stream.batch(2)), None, num_workers=1)
    assert [x for batch in batches for x in batch["x"].tolist()] == expected[1::3]
