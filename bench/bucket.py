#!/usr/bin/env python3
"""Time train_images from a bucket that answers late, against the same files on disk, and print JSON lines.

    MINDRECORD_TEST_MINIO=minio bench/bucket.py SYSTEM...

A SYSTEM is `rows` for a global shuffle, `blocks` for shuffle_block, `cached` for that with a cache, or `litdata`, which
always has one. Every run starts with an empty cache. The first epoch and the later ones are timed apart.

The server and the proxy that delays each request get half of the cores, and the loader the other half, also when it
reads from disk. So the server's work is not charged to the loader. Needs Linux and two cores.
On few cores MinIO is the limit all the same, which --replay takes away.
Exits with 1 if a count or checksum is wrong.
"""

import argparse
import contextlib
import json
import multiprocessing
import os
import statistics
import sys
import tempfile
import time
from pathlib import Path
from types import SimpleNamespace

import race
import workloads
from runs import DATA
from workloads import MEAN, SEED, STD

sys.path.append(str(Path(__file__).parents[1] / "tests"))
import s3_servers


def serve(pipe, cores, replays):
    """Takes a delay, and answers with the requests and bytes since the last one."""
    os.sched_setaffinity(0, cores)
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        proxy = stack.enter_context(s3_servers.Proxy(stack.enter_context(s3_servers.minio(folder, ["bench"]))))
        pipe.send(proxy.port)
        for delay in iter(pipe.recv, None):
            proxy.delay, proxy.replays = delay, replays
            pipe.send((len(proxy.log), proxy.fetched))
            proxy.log.clear()


class MindRecord:
    """`epochs` returns what gives an epoch's images and labels each time that it is called."""

    def __init__(self, job, system, storage):
        self.job = job
        self.system = system
        self.storage = storage
        self.name = "mindrecord/data"

    def store(self, rows, local):
        import mindrecord

        (local / self.name).parent.mkdir()
        for path in (local / self.name, f"s3://bench/{self.name}"):
            with mindrecord.FileWriter(path, 4, storage_options=self.storage) as writer:
                writer.add_schema(workloads.SCHEMAS["images"])
                for batch in workloads.chunks(rows, 256):
                    writer.write_raw_data(batch)

    def epochs(self, path, cache):
        import mindrecord.dataset as ds

        ds.config.set_seed(SEED)
        storage = {**self.storage, **({"cache_dir": cache} if self.system == "cached" else {})}
        source = ds.MindDataset(path, ["data", "label"], shuffle_block=self.system != "rows", storage_options=storage)
        v = ds.vision
        steps = [v.RandomCropDecodeResize(224), v.RandomHorizontalFlip(), v.Normalize(MEAN, STD), v.HWC2CHW()]
        batches = source.map(steps, "data").batch(self.job.batch).create_tuple_iterator(None, self.job.epochs, True)
        return lambda: batches


class LitData:
    """In chunks of its usual 64 MB, with simplejpeg and OpenCV in as many threads as we have."""

    def __init__(self, job, system, storage):
        self.job = job
        self.name = "litdata"
        self.storage = {
            "endpoint_url": storage["endpoint"],
            "aws_access_key_id": storage["access_key_id"],
            "aws_secret_access_key": storage["secret_access_key"],
            "region_name": "us-east-1",
        }
        os.environ.update(AWS_EC2_METADATA_DISABLED="true", LITDATA_DISABLE_VERSION_CHECK="1")

    def store(self, rows, local):
        import boto3
        from botocore.handlers import add_expect_header
        from litdata.streaming import Cache

        chunks = Cache(str(local / self.name), chunk_bytes="64MB")
        for number, row in enumerate(rows):
            chunks[number] = {"data": row["data"], "label": row["label"]}
        chunks.done()
        chunks.merge()
        client = boto3.client("s3", **self.storage)
        # The proxy does not pass on "100 Continue".
        client.meta.events.unregister("before-call.s3", add_expect_header)
        for file in (local / self.name).iterdir():
            client.put_object(Bucket="bench", Key=f"{self.name}/{file.name}", Body=file.read_bytes())

    def epochs(self, path, cache):
        import cv2
        import litdata
        import simplejpeg
        from race_peers import OpenCV

        # It has no setting for a server without TLS.
        litdata.streaming.downloader._OBSTORE_CLIENT_OPTIONS["allow_http"] = True
        peer = OpenCV()
        peer.cv2, peer.simplejpeg = cv2, simplejpeg
        peer.job = SimpleNamespace(action="train", workers=self.job.workers)
        remote = {"cache_dir": cache, "storage_options": self.storage} if path.startswith("s3:") else {}
        rows = litdata.StreamingDataset(path, shuffle=True, **remote)
        loader = litdata.StreamingDataLoader(rows, batch_size=self.job.batch, collate_fn=list)
        return lambda: peer.threaded(loader)


SYSTEMS = {"rows": MindRecord, "blocks": MindRecord, "cached": MindRecord, "litdata": LitData}


def timed(job, contender, path, expected):
    """The seconds of the first epoch, with opening, of its first batch, and of a later epoch."""
    arrivals, ends = [], []

    def noted(batches):
        for batch in batches:
            arrivals.append(time.perf_counter())
            yield batch

    with tempfile.TemporaryDirectory(dir=job.dir) as cache:
        start = time.perf_counter()
        epoch = contender.epochs(path, cache)
        for _ in range(job.epochs):
            result = workloads.tally_images(noted(epoch()))
            ends.append(time.perf_counter())
            if (result["rows"], result["checksum"]) != expected:
                sys.exit(f"{path} gave {result} in place of {expected}")
    later = (ends[-1] - ends[0]) / (job.epochs - 1)
    return {"first": ends[0] - start, "later": later, "first_batch": arrivals[0] - start}


def compare(job, pipe, local):
    storage = s3_servers.options(pipe.recv())
    rows = workloads.make_rows("images", job.rows, job.dir)
    needed = job.epochs * sum(len(row["data"]) + 4 for row in rows)
    expected = (len(rows), sum(row["label"] for row in rows))

    def traffic(delay=0.0):
        pipe.send(delay / 1000)
        return pipe.recv()

    for system in job.systems:
        contender = SYSTEMS[system](job, system, storage)
        on_disk, in_bucket = str(local / contender.name), f"s3://bench/{contender.name}"
        traffic()
        if not (local / contender.name.split("/")[0]).exists():
            contender.store(rows, local)
        if job.replay:
            timed(job, contender, in_bucket, expected)
        for delay in job.delay:
            traffic(delay)
            # The two take turns, so that a busy machine slows both.
            runs = [[timed(job, contender, path, expected) for path in (on_disk, in_bucket)] for _ in range(job.repeat)]
            requests, fetched = traffic()
            result = {"system": system, "delay": delay, "batch": job.batch}
            for epoch in ("first", "later"):
                result[f"{epoch}_rows_per_s"] = round(job.rows / statistics.median(run[epoch] for _, run in runs))
                shares = (disk[epoch] / bucket[epoch] for disk, bucket in runs)
                result[f"{epoch}_of_disk_rate"] = round(statistics.median(shares), 2)
            result["first_batch"] = round(statistics.median(run["first_batch"] for _, run in runs), 2)
            result["requests_an_epoch"] = round(requests / job.repeat / job.epochs)
            result["of_needed_bytes"] = round(fetched / job.repeat / needed, 3)
            print(json.dumps(result), flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    _, _, rows, batch, _ = race.WORKLOADS["train_images"]
    parser.add_argument("systems", nargs="+", choices=SYSTEMS, metavar="SYSTEM")
    parser.add_argument("--dir", type=Path, default=DATA / "peers", help="where the images are cached")
    parser.add_argument("--rows", type=int, default=rows)
    parser.add_argument("--batch", type=int, default=batch)
    parser.add_argument("--epochs", type=int, default=3, choices=range(2, 100), metavar="N")
    parser.add_argument("--delay", type=float, nargs="+", default=[20, 100], help="in milliseconds, for each request")
    parser.add_argument("--repeat", type=int, default=3, help="report medians")
    parser.add_argument("--replay", action="store_true", help="the proxy records the answers in a first, untimed run")
    job, cores = parser.parse_args(), sorted(os.sched_getaffinity(0))
    if len(cores) < 2:
        parser.error("it takes two cores")
    job.workers = len(cores) // 2
    job.dir.mkdir(parents=True, exist_ok=True)

    pipe, other_end = multiprocessing.Pipe()
    server = multiprocessing.Process(target=serve, args=(other_end, cores[job.workers :], job.replay))
    server.start()
    other_end.close()
    os.sched_setaffinity(0, cores[: job.workers])
    try:
        with tempfile.TemporaryDirectory(dir=job.dir) as local:
            compare(job, pipe, Path(local))
    finally:
        if server.is_alive():
            pipe.send(None)
        server.join()


if __name__ == "__main__":
    main()
