"""Prints the batches that reach the device queue. With the argument `own`, the pipelines are mindrecord's."""

import json
import os
import random
import sys
import threading

import mindspore as ms
import mindspore.dataset as ds
from mindspore.common.api import _cell_graph_executor
from mindspore.dataset.engine import datasets
from mindspore.train.data_sink import _init_sink_dataset

if sys.argv[2] == "own":
    import mindrecord.dataset as library
else:
    library = ds
WORKERS = min(2, os.cpu_count())
seen, arrival = [], threading.Condition()


class Tap(datasets.MapDataset):
    """As a subclass it stays in MindSpore's engine, right below the queue."""


def note(ids):
    with arrival:
        seen.append(ids.reshape(-1).tolist())
        arrival.notify()
    return ids


def tapped(self, dataset, *args, make=datasets.TransferDataset.__init__, **kwargs):
    make(self, Tap(dataset, [note], ["id"], num_parallel_workers=1), *args, **kwargs)


def arrived(count):
    with arrival:
        assert arrival.wait_for(lambda: len(seen) >= count, 60), seen
        # Anything further would be a batch too many.
        arrival.wait(0.2)
        return [seen.pop(0) for _ in range(len(seen))]


def pipeline(kind):
    ds.config.set_seed(7)
    rows = library.MindDataset(sys.argv[1], ["id"], 1, num_shards=2, shard_id=1)
    if kind == "drawn":
        rows = library.NumpySlicesDataset({"id": range(12)})
        rows = rows.map(
            lambda i: i + 100 * random.randrange(99), num_parallel_workers=WORKERS, python_multiprocessing=True
        )
    if kind == "filtered":
        rows = rows.filter(lambda i: i >= 0, ["id"], 1)
    if kind == "repeated":
        rows = rows.repeat(2)
    return rows.batch(4, drop_remainder=True, num_parallel_workers=1)


def observe(kind):
    rows = pipeline(kind)
    size = rows.get_dataset_size()
    helper = ms.DatasetHelper(rows, dataset_sink_mode=True, epoch_num=3)
    result = {"whole": arrived(3 * size), "declared": declared.pop()}
    helper._reset(size + 2, size)
    result["reset"] = arrived(2 * size - 2)
    helper.release()
    rows = pipeline(kind)
    rows.set_init_step(size)
    helper = ms.DatasetHelper(rows, dataset_sink_mode=True, epoch_num=3)
    result["resumed"] = arrived(2 * size)
    helper.release()
    rows = pipeline(kind)
    # `data_sink` refuses a CPU, and then does this. It sends epochs without end.
    _init_sink_dataset(rows, 1, None, True)
    result["sunk"] = arrived(3 * size)[: 3 * size]
    rows.__transfer_dataset__.stop_send()
    rows.__transfer_dataset__.release()
    seen.clear()
    return result


declared = []
datasets.TransferDataset.__init__ = tapped
# This alone needs a device. It is told the size, the batch size, the types, the shapes and the input indexes.
_cell_graph_executor.init_dataset = lambda queue, *facts, **_: declared.append(repr(facts))
ms.set_context(mode=ms.PYNATIVE_MODE)
kinds = ["plain", "repeated", "filtered", *(["drawn"] if library is ds else [])]
print(json.dumps({kind: observe(kind) for kind in kinds}))
