"""Trains a small network on Fashion-MNIST with PyTorch, fed by mindrecord."""

import mindrecord.dataset as ds
import torch
from fashion_mnist import arguments, convert, pipeline
from mindrecord.torch import IterableDataset
from torch import nn

options = arguments()
torch.manual_seed(0)
ds.config.set_seed(0)
train = IterableDataset(pipeline(convert(options.source, "train"), training=True))
test = IterableDataset(pipeline(convert(options.source, "t10k"), training=False), equal_shards=False)

network = nn.Sequential(nn.Flatten(), nn.Linear(784, 256), nn.ReLU(), nn.Linear(256, 10))
optimizer = torch.optim.Adam(network.parameters(), 2e-3)
schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0.005, options.epochs * len(train))
for _ in range(options.epochs):
    for batch in train:
        optimizer.zero_grad()
        nn.functional.cross_entropy(network(batch["image"]), batch["label"].long()).backward()
        optimizer.step()
        schedule.step()
    # With the data's state in it, a checkpoint can be taken at any step.
    torch.save({"network": network.state_dict(), "data": train.state_dict()}, "checkpoint.pt")

with torch.no_grad():
    hits = torch.cat([network(batch["image"]).argmax(1) == batch["label"] for batch in test])
print(f"Test accuracy: {hits.float().mean():.1%}")
