"""Builds MindFormers' datasets and trains with its Trainer, from the files in the current folder."""

import json

import mindspore as ms
from mindformers import MindFormerConfig, PretrainedConfig, PreTrainedModel, Trainer, TrainingArguments
from mindformers.dataset import CausalLanguageModelDataset, KeyWordGenDataset
from mindspore import nn, ops

ms.set_device("CPU")


def settings(columns, **more):
    loader = {"type": "MindDataset", "dataset_dir": "tokens.mindrecord", "shuffle": True}
    common = {"batch_size": 4, "drop_remainder": True, "num_parallel_workers": 1, "repeat": 1, "seed": 3}
    tuning = {"prefetch_size": 1, "numa_enable": False, "auto_tune": False, "profile": False}
    return MindFormerConfig(data_loader=loader, input_columns=columns, **common, **tuning, **more)


def epochs(dataset):
    rows = dataset.create_dict_iterator(num_epochs=2, output_numpy=True)
    return [[{name: [str(one.dtype), one.tolist()] for name, one in row.items()} for row in rows] for _ in range(2)]


class Net(PreTrainedModel):
    def __init__(self):
        super().__init__(PretrainedConfig())
        self.table = nn.Embedding(100, 100)

    def construct(self, input_ids):
        return ops.cross_entropy(self.table(input_ids[:, :-1]).reshape(-1, 100), input_ids[:, 1:].reshape(-1))


class Losses(ms.Callback):
    def on_train_step_end(self, context):
        seen["losses"].append(round(float(context.original_args().net_outputs), 5))


outputs = ["input_ids", "position_id", "attention_mask"]
seen = {
    "causal": epochs(CausalLanguageModelDataset(settings(["input_ids"]))),
    "reset": epochs(
        CausalLanguageModelDataset(settings(["input_ids"], eod_reset=True, eod_token_id=7, output_columns=outputs))
    ),
    "keywords": epochs(KeyWordGenDataset(settings(["input_ids", "labels"]))),
    "losses": [],
}
ms.set_seed(1)
net = Net()
arguments = TrainingArguments(
    output_dir="output", num_train_epochs=2, per_device_train_batch_size=4, sink_mode=False, seed=3
)
optimizer = nn.SGD(net.trainable_params(), 0.5)
trainer = Trainer(
    arguments,
    model=net,
    train_dataset=CausalLanguageModelDataset(settings(["input_ids"])),
    optimizers=optimizer,
    callbacks=[Losses()],
)
trainer.trainer.create_model_wrapper = lambda network, optimizer: nn.TrainOneStepCell(network, optimizer)
trainer.train()
print(json.dumps(seen))
