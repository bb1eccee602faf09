#!/usr/bin/env python3
"""Time train_images from a bucket that answers late, against the same files on disk, and print JSON lines.

    MINDRECORD_TEST_MINIO=minio bench/bucket.py --dir DIR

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

import race
import workloads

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


class Trainer(race.MindRecord):
    """The train_images pipeline, on any path. It notes when the first batch comes."""

    def __init__(self, job, path, **options):
        super().__init__(job)
        self.path, self.options, self.first = path, options, None

    def dataset(self, folder, shuffle=True, columns=None):
        return self.ds.MindDataset(self.path, columns, self.job.workers, shuffle, **self.options)

    def iterate(self, dataset):
        for batch in super().iterate(dataset):
            self.first = self.first or time.perf_counter()
            yield batch

    def measure(self):
        run, cpu, start = self.train(), time.process_time(), time.perf_counter()
        result = run()
        wall, cpu = time.perf_counter() - start, time.process_time() - cpu
        return {**result, "wall": wall, "cpu": cpu, "first_batch": self.first - start}


def compare(job, pipe, local):
    import mindrecord

    storage, rows = s3_servers.options(pipe.recv()), workloads.make_rows("images", job.rows, job.dir)
    places = {"disk": str(Path(local) / "data"), "bucket": "s3://bench/data"}
    for path in places.values():
        with mindrecord.FileWriter(path, 4, storage_options=storage) as writer:
            writer.add_schema(workloads.SCHEMAS["images"])
            for batch in workloads.chunks(rows, 256):
                writer.write_raw_data(batch)
    needed, expected = sum(len(row["data"]) + 4 for row in rows), (len(rows), sum(row["label"] for row in rows))

    def traffic():
        pipe.send(job.delay / 1000)
        return pipe.recv()

    traffic()
    if job.replay:
        Trainer(job, places["bucket"], storage_options=storage, shuffle_block=job.shuffle_block).measure()
        traffic()
    runs = {place: [] for place in places}
    # The two take turns, so that a busy machine slows both.
    for _ in range(job.repeat):
        for place, path in places.items():
            run = Trainer(job, path, storage_options=storage, shuffle_block=job.shuffle_block).measure()
            run["requests"], run["bytes"] = traffic()
            runs[place].append(run)
    for place, own in runs.items():
        median = {name: statistics.median(run[name] for run in own) for name in own[0]}
        result = {
            "place": place,
            "rows_per_s": round(job.rows / median["wall"]),
            "of_disk_rate": round(statistics.median(a["wall"] / b["wall"] for a, b in zip(runs["disk"], own)), 2),
            "cpu": round(median["cpu"], 2),
            "first_batch": round(median["first_batch"], 2),
            "requests": median["requests"],
            "of_needed_bytes": round(median["bytes"] / needed, 3),
            "walls": [round(run["wall"], 2) for run in own],
        }
        print(json.dumps(result), flush=True)
    return all((run["rows"], run["checksum"]) == expected for own in runs.values() for run in own)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    _, _, rows, batch, _ = race.WORKLOADS["train_images"]
    parser.add_argument("--dir", required=True, type=Path, help="where the images are cached")
    parser.add_argument("--rows", type=int, default=rows)
    parser.add_argument("--delay", type=float, default=20, help="in milliseconds, for each request")
    parser.add_argument("--repeat", type=int, default=3, help="report medians")
    parser.add_argument("--shuffle-block", type=int)
    parser.add_argument("--replay", action="store_true", help="the proxy records the answers in a first, untimed run")
    job, cores = parser.parse_args(), sorted(os.sched_getaffinity(0))
    if len(cores) < 2:
        parser.error("it takes two cores")
    job.system, job.corpus, job.batch, job.workers = "mindrecord", None, batch, len(cores) // 2
    job.no_sync = False
    job.dir.mkdir(parents=True, exist_ok=True)

    pipe, other_end = multiprocessing.Pipe()
    server = multiprocessing.Process(target=serve, args=(other_end, cores[job.workers :], job.replay))
    server.start()
    other_end.close()
    os.sched_setaffinity(0, cores[: job.workers])
    try:
        with tempfile.TemporaryDirectory(dir=job.dir) as local:
            return 0 if compare(job, pipe, local) else 1
    finally:
        if server.is_alive():
            pipe.send(None)
        server.join()


if __name__ == "__main__":
    sys.exit(main())
