"""Where an iterator's time has gone, and what to do about it."""

from __future__ import annotations

import dataclasses

from ... import _native

# A consumer that waits less than this share of the time is not held up by the loader.
_KEEPS_UP = 0.05
# A step whose threads compute for less than this share of their time mostly waits.
_WAITS = 0.25
# Workers that are busy for this share of the time are not held up by storage, however long its reads take.
_SATURATED = 0.75


@dataclasses.dataclass(frozen=True)
class StepStats:
    """The work of one step, not counting the steps before it. Times are in seconds, summed over all workers."""

    name: str
    """The step, such as `read` or `batch`."""
    items: int
    """The number of rows or batches that it has made, including those that were prefetched."""
    cpu_time: float
    """Its processor time, including that of its worker processes."""
    busy_time: float
    """Its wall-clock time, which includes waiting for a disk, a network, the GIL or a worker process."""
    share: float
    """Its part of the busy time of all steps, from 0 to 1."""


def _storage_advice(requests_each_row: bool | None) -> str:
    if requests_each_row is None:
        return "it waits for storage: set shuffle_block=True, or keep the files on a local disk"
    if requests_each_row:
        return "it waits for the bucket, with a request for each row: set shuffle_block=True, or a cache_dir"
    return "it waits for the bucket, though its reads are long: a cache_dir would spare later epochs the download"


def _advice(step: StepStats, threads: int, runs_user_code: bool, in_processes: bool) -> str:
    if step.name == "order":
        return "a smaller shuffle buffer, or a built-in sampler, would help"
    if step.name == "generator":
        return "give the source __getitem__ and __len__, and then raise its num_parallel_workers"
    if step.name.startswith("filter"):
        return "select the rows with MindDataset's where, or filter before the costly steps"
    cores, most_workers = _native.worker_limits()
    # Threads that take turns with the GIL together compute for only as long as one of them is busy.
    waits = step.cpu_time < _WAITS * step.busy_time / (1 if in_processes else threads)
    runs_in_parallel = threads > 1 and step.cpu_time > _SATURATED * step.busy_time
    if runs_user_code and not (in_processes or waits or runs_in_parallel):
        return "set its python_multiprocessing=True, with num_parallel_workers above 1"
    if threads < (most_workers if runs_user_code and waits else cores):
        return "raise its num_parallel_workers"
    return "num_parallel_workers is as high as these cores allow, so only more cores or less work would help"


@dataclasses.dataclass(frozen=True, repr=False)
class Stats:
    """Where an iterator's time has gone, as `Iterator.stats` returns it. It prints as a table. Times are in seconds."""

    steps: list[StepStats]
    """The steps, from the source on. The first entry, `order`, is the time taken to choose each epoch's rows."""
    wait_time: float
    """How long your loop has waited for rows or batches."""
    elapsed_time: float
    """The wall-clock time from your first request for a row or batch to your latest."""
    bottleneck: str
    """The step that limits the loader's speed."""
    advice: str
    """What would make that step faster."""
    scheduling_time: float
    """The time spent deciding which task runs next, which only one thread can do at a time."""

    @classmethod
    def _from_engine(
        cls,
        measured: list[tuple[str, int, float, float, int, bool, bool | None]],
        waited: float,
        elapsed: float,
        scheduling: float,
        processes: list[tuple[str, float]],
    ) -> Stats:
        """Makes them from the engine's figures and those of the worker processes, which are in the same order."""
        total = sum(step[3] for step in measured) or 1.0
        ranked = []
        storage = []
        on_threads = []
        for name, items, cpu, busy, threads, runs_user_code, requests_each_row in measured:
            in_processes = runs_user_code and bool(processes) and processes[0][0] == name
            step = StepStats(name, items, cpu + (processes.pop(0)[1] if in_processes else 0), busy, busy / total)
            is_read = requests_each_row is not None or (name == "read" and not runs_user_code)
            # Reads that wait take no worker, and many are under way at once.
            if is_read and cpu < _WAITS * busy:
                storage.append((busy, step, _storage_advice(requests_each_row)))
                busy = cpu
            ranked.append((busy / threads, step, _advice(step, threads, runs_user_code, in_processes)))
            if runs_user_code and not in_processes:
                on_threads.append(ranked[-1])
        load, slowest, advice = max(ranked, key=lambda entry: entry[0])
        if any(step is slowest for _, step, _ in on_threads):
            # It may only be waiting for the GIL, which another step's code holds for most of that time.
            _, hungriest, its_advice = max(on_threads, key=lambda entry: entry[1].cpu_time)
            if load / 2 < hungriest.cpu_time <= load / _SATURATED:
                slowest = hungriest
                advice = its_advice
        load = max(load, sum(step.cpu_time for _, step, _ in ranked) / _native.worker_limits()[0])
        if storage and load < _SATURATED * elapsed:
            _, slowest, advice = max(storage, key=lambda entry: entry[0])
        return cls([step for _, step, _ in ranked], waited, elapsed, slowest.name, advice, scheduling)

    def __repr__(self) -> str:
        if not self.elapsed_time:
            return "Nothing has been read yet."
        width = max(len(step.name) for step in self.steps)
        waiting = self.wait_time / self.elapsed_time
        lines = [f"{'Step':<{width}}  {'Items':>12}  {'CPU s':>8}  {'Busy s':>8}  Share"]
        lines += [
            f"{one.name:<{width}}  {one.items:>12,}  {one.cpu_time:>8.3f}  {one.busy_time:>8.3f}  {one.share:>5.0%}"
            for one in self.steps
        ]
        lines.append(f"The consumer waited {self.wait_time:.3f} s of {self.elapsed_time:.3f} s ({waiting:.0%}).")
        if waiting < _KEEPS_UP:
            lines.append(f"Bottleneck: the consumer. The loader keeps up, even in {self.bottleneck}; no setting helps.")
        else:
            lines.append(f"Bottleneck: {self.bottleneck}; {self.advice}.")
        return "\n".join(lines)
