"""A tiny Llama of MindFormers' gives the loss of the chats in the current folder: packed, and one by one."""

import json
from types import SimpleNamespace

import mindrecord
import mindrecord.dataset as ds
import mindspore as ms
import numpy as np
from mindformers.dataset.causal_language_model_dataset import asl_batch_wrapper
from mindformers.dataset.dataloader.hf_dataloader import HFDataset
from mindformers.models.llama import LlamaConfig, LlamaForCausalLM
from mindformers.models.llama.llama_layer import LlamaRMSNorm

LENGTH = 96
ms.set_device("CPU")
ms.set_context(mode=ms.PYNATIVE_MODE)
packs = ds.MindDataset("sft.mindrecord", shuffle=False).pack(["input_ids", "labels"], LENGTH, mode="whole")


def batches(dataset):
    return list(dataset.create_dict_iterator(output_numpy=True))


def as_mindformers_makes_it(micro_batches):
    """The first batch, as MindFormers' own loader makes it of shifted packs."""
    settings = SimpleNamespace(create_compressed_eod_mask=True, compressed_eod_mask_length=128)
    settings.dataset = [
        {**pack, "labels": [*pack["labels"][1:], -100], "actual_seq_len": np.unique(pack["actual_seq_len"])}
        for pack in batches(packs)[:4]
    ]
    columns = zip(*(HFDataset._iter_packed_data(settings, number) for number in range(4)))
    return asl_batch_wrapper(*map(list, columns), None, micro_batch_num=micro_batches)


for micro_batches in (1, 2, 4):
    ours = next(
        packs.batch(4, True).for_mindformers(micro_batches).to_mindspore().create_tuple_iterator(output_numpy=True)
    )
    for own, theirs in zip(ours, as_mindformers_makes_it(micro_batches), strict=True):
        np.testing.assert_array_equal(own, np.array(theirs), strict=True)

types = dict.fromkeys(["compute_dtype", "param_init_type", "rotary_dtype", "embedding_init_type"], "float32")
sizes = {"vocab_size": 272, "hidden_size": 32, "num_layers": 2, "num_heads": 2, "seq_length": LENGTH}
model = LlamaForCausalLM(LlamaConfig(**sizes, **types, input_sliced_sig=True, pad_token_id=271))
model.set_train(True)
# Two of its kernels are written out, since a CPU lacks them.
for _, cell in model.cells_and_names():
    if isinstance(cell, LlamaRMSNorm):
        cell.norm = lambda x, weight: (x * ms.ops.rsqrt((x * x).mean(-1, True) + 1e-6) * weight,)
    if hasattr(cell, "bmm_swap"):
        cell.bmm_swap = ms.ops.matmul
random = np.random.default_rng(0)
for weight in model.trainable_params():
    weight.set_data(ms.Tensor(random.normal(0, 0.5, weight.shape), ms.float32))


def summed_loss(input_ids, labels, loss_mask):
    loss = model(ms.Tensor(input_ids), ms.Tensor(labels), loss_mask=ms.Tensor(loss_mask, ms.float32))
    return loss.asnumpy().item() * loss_mask.sum()


def packed_loss(batch, is_apart):
    """The kernel that reads `actual_seq_len` is Ascend's alone, so the same borders go in as a mask."""
    shape = batch["input_ids"].shape
    chat = np.searchsorted(batch["actual_seq_len"].ravel(), np.arange(np.prod(shape)), "right").reshape(shape)
    seen = np.tril((chat[:, :, None] == chat[:, None, :]) | (not is_apart))
    model.model.casual_mask.construct = lambda tokens: ms.Tensor(np.where(seen[:, None], 0, -1e9), ms.float32)
    return summed_loss(batch["input_ids"], batch["labels"], batch["loss_mask"])


def single_loss(row):
    input_ids = np.pad(row["input_ids"], (0, LENGTH - len(row["input_ids"])))[None]
    labels = np.pad(row["labels"][1:], (0, LENGTH + 1 - len(row["labels"])), constant_values=-100)[None]
    return summed_loss(input_ids, np.int32(labels), labels != -100)


single = sum(map(single_loss, mindrecord.open("sft.mindrecord")))
packed = batches(packs.batch(4).for_mindformers())
losses = {name: sum(packed_loss(batch, name == "apart") for batch in packed) for name in ("apart", "together")}
print(json.dumps({**losses, "single": single}))
