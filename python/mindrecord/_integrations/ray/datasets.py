"""Ray's tasks, which read spans of shards and write whole ones."""

from __future__ import annotations

import bisect
import functools
import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from ... import _native, config
from ..._base import paths as _paths
from ..._base.credentials import GuardedOptions
from ..._base.sizes import byte_size, is_int
from ..._base.warnings import warn
from ..._files.frames import ArrowStream
from ..._files.opening import open_reader
from ..._files.options import keywords, type_name
from ..._files.write import write

try:
    import pyarrow as pa
    import ray
    from ray.data.block import BlockAccessor, BlockMetadata
    from ray.data.datasource import Datasource, ReadTask

    from .tensors import to_lists, to_tensors
except ImportError as error:
    raise ImportError(
        f"mindrecord.ray needs Ray Data ({error}); on Python 3.10 or later, run: pip install 'mindrecord[ray]'"
    ) from error

__all__ = ["read_mindrecord", "write_mindrecord"]

_MAX_SHARDS = 1000
_SHARD_SIZE = 10**9
# A task keeps eight bytes for each row that it has in hand.
_SLICE_ROWS = 1 << 20


class _Span(NamedTuple):
    """Consecutive rows of one data file."""

    path: str
    digest: int
    start: int
    stop: int
    size: int


def _batches(reader: _native.Reader, columns: list[str] | None, where: str | None) -> Any:
    reader = reader if where is None else reader.filter(where)
    return pa.RecordBatchReader.from_stream(ArrowStream(reader if columns is None else reader.select(columns)))


def _read(spans: list[_Span], columns: list[str] | None, where: str | None, storage: GuardedOptions) -> Iterator[Any]:
    for span in spans:
        reader = open_reader([span.path], storage.values, FileNotFoundError)
        if reader.layout()[0][1] != span.digest:
            raise RuntimeError(f"{span.path} has changed since read_mindrecord was called; call it again")
        for start in range(span.start, span.stop, _SLICE_ROWS):
            for batch in _batches(reader.slice(start, min(start + _SLICE_ROWS, span.stop)), columns, where):
                yield to_tensors(pa.Table.from_batches([batch]))


class _MindRecord(Datasource):  # type: ignore[misc]
    def __init__(self, path: _paths.Paths, columns: list[str] | None, where: str | None, storage: dict[str, str]):
        super().__init__()
        reader = open_reader(_paths.anchored(_paths.texts(path)), storage, FileNotFoundError)
        # This checks the columns and the condition, and reads no row.
        self._empty = to_tensors(_batches(reader.slice(0, 0), columns, where).schema.empty_table())
        self._columns = columns
        self._where = where
        self._storage = GuardedOptions(storage)
        self._files = reader.layout()

    def get_name(self) -> str:
        return "MindRecord"

    def estimate_inmemory_data_size(self) -> int:
        return sum(size for _, _, size, _ in self._files)

    def _shares(self, count: int) -> list[list[_Span]]:
        """Deals consecutive row groups out into at most ``count`` shares of about one size."""
        shares: dict[int, list[_Span]] = {}
        before = 0
        total = self.estimate_inmemory_data_size()
        for path, digest, size, groups in self._files:
            ends = list(itertools.accumulate(groups))
            for start, stop in zip([0, *ends], ends):
                span = _Span(path, digest, start, stop, size * (stop - start) // ends[-1])
                share = shares.setdefault((before + span.size // 2) * count // (total + 1), [])
                before += span.size
                if share and share[-1].path == path and share[-1].stop == start:
                    last = share.pop()
                    span = last._replace(stop=stop, size=last.size + span.size)
                share.append(span)
        return list(shares.values())

    def get_read_tasks(self, parallelism: int, *_: Any, **__: Any) -> list[Any]:
        def task(spans: list[_Span]) -> Any:
            rows = sum(span.stop - span.start for span in spans) if self._where is None else None
            size = sum(span.size for span in spans)
            files = [span.path for span in spans]
            metadata = BlockMetadata(num_rows=rows, size_bytes=size, input_files=files, exec_stats=None)
            read = functools.partial(_read, spans, self._columns, self._where, self._storage)
            # Ray wants a function that has a name.
            return ReadTask(lambda: read() if spans else [empty], metadata, schema=empty.schema)

        empty = self._empty
        return [task(spans) for spans in self._shares(parallelism) or [[]]]


def read_mindrecord(
    path: _paths.Paths,
    columns: Sequence[str] | None = None,
    where: str | None = None,
    *,
    storage_options: _paths.StorageOptions = None,
    **read_args: Any,
) -> ray.data.Dataset:
    """Reads a MindRecord dataset as a Ray dataset. Even a single large shard is divided among the workers.

    Arrays become Ray's tensors, so your functions get them as NumPy arrays. Ray's `map` widens single numbers
    to 64 bits, and fixes a variable axis if all rows agree in it; `types` in `write_mindrecord` restores both.

    Args:
        path: The dataset, in any form that `mindrecord.open` takes. Every node must be able to reach it.
        columns: The fields to read. By default, all.
        where: A condition that rows must meet, as in `mindrecord.open`. The workers apply it.
        storage_options: Settings for an `s3://` URL. They are sent to the workers, whereas the driver's `AWS_*`
            environment variables are not.
        **read_args: Passed on to `ray.data.read_datasource`, such as `override_num_blocks`.
    """
    if isinstance(columns, str) or not isinstance(where, (str, type(None))):
        raise TypeError('columns must be a list of names, and where a condition such as "label == 3"')
    source = _MindRecord(path, None if columns is None else list(columns), where, _paths.storage(storage_options))
    return ray.data.read_datasource(source, **read_args)


class _Written(NamedTuple):
    """What a task has made of one shard."""

    receipt: str
    fields: dict[str, dict[str, Any]]
    indexed: list[str]
    notices: list[str]


def _write_shard(
    path: str, options: dict[str, Any], settings: dict[str, Any], cuts: list[tuple[int, int, int]], *blocks: Any
) -> _Written:
    tables = []
    for block, (rows, start, stop) in zip(blocks, cuts):
        table = BlockAccessor.for_block(block).to_arrow()
        if len(table) != rows:
            raise RuntimeError(f"{path}: Ray made a lost block again with other rows; make the pipeline deterministic")
        tables.append(table.slice(start, stop - start))
    tables = to_lists(tables, settings["types"], path)
    stream = pa.concat_tables(tables, promote_options="permissive").__arrow_c_stream__()
    receipt, schema, notices = _native.Converter(path, _native.WriteOptions(**options), settings).write_shard(stream)
    return _Written(receipt, schema.fields(), schema.index(), notices)


def _common_field(name: str, fields: list[dict[str, Any] | None]) -> dict[str, Any]:
    """The field that holds the values of every shard."""
    present = [field for field in fields if field is not None]
    kinds = {(field["type"], len(field.get("shape", ()))) for field in present}
    axes = zip(*(field.get("shape", ()) for field in present))
    shape = [lengths[0] if len(set(lengths)) == 1 else -1 for lengths in axes]
    if len(present) < len(fields) or len(kinds) > 1 or shape.count(-1) > 1:
        found = " and ".join(sorted({"absent" if field is None else type_name(field) for field in fields}))
        raise ValueError(
            f"column {name!r} is {found} in different shards; make its values alike, or settle it with types or fill"
        )
    return {**present[0], "shape": shape} if shape else present[0]


def _shard_count(rows: int, size: int, shards: int | None, shard_size: int | None) -> int:
    count = min(rows, shards or -(-size // (shard_size or _SHARD_SIZE)))
    if count > _MAX_SHARDS:
        raise ValueError(_too_many(count))
    return max(count, 1)


def _too_many(count: int) -> str:
    return (
        f"that makes {count:,} shards, and a dataset has at most {_MAX_SHARDS:,}; give a larger shard_size or fewer "
        "shards, or split the rows into several datasets in one folder, which open together by the folder's name"
    )


class _Job:
    """The tasks of one write. Each shard is a fixed range of the rows, so a second attempt makes the same one."""

    def __init__(self, blocks: list[tuple[Any, int]], permits: list[str], remote_args: Mapping[str, Any]) -> None:
        self._blocks = blocks
        self._permits = permits
        self._starts = [0, *itertools.accumulate(rows for _, rows in blocks)]
        self._task = ray.remote(_write_shard).options(**remote_args)

    def _submit(self, shard: int, path: str, options: dict[str, Any], settings: dict[str, Any]) -> Any:
        starts = self._starts
        count = len(self._permits)
        first = starts[-1] * shard // count
        end = starts[-1] * (shard + 1) // count
        numbers = range(bisect.bisect_right(starts, first) - 1, bisect.bisect_left(starts, end))
        cuts = [(self._blocks[n][1], max(first - starts[n], 0), min(end, starts[n + 1]) - starts[n]) for n in numbers]
        blocks = [self._blocks[number][0] for number in numbers]
        return self._task.remote(path, {**options, "permit": self._permits[shard]}, settings, cuts, *blocks)

    def run(
        self, shards: Sequence[int], path: str, options: dict[str, Any], settings: dict[str, Any]
    ) -> dict[int, _Written]:
        tasks = []
        try:
            for shard in shards:
                tasks.append(self._submit(shard, path, options, settings))
            return dict(zip(shards, ray.get(tasks)))
        except BaseException:
            # None may still be writing when the files are cleared away.
            for task in tasks:
                # Cancelling a task that has just finished can abort this process, so each is looked at in its turn.
                if not ray.wait([task], timeout=0, fetch_local=False)[0]:
                    ray.cancel(task, force=True)
            ray.wait(tasks, num_returns=len(tasks), timeout=10, fetch_local=False)
            raise


def _write_alike(job: _Job, count: int, path: str, options: dict[str, Any], settings: dict[str, Any]) -> list[_Written]:
    """Writes every shard, then once more those whose own rows led to a narrower schema or to smaller pages."""
    written = job.run(range(count), path, options, settings)
    names = sorted({name for shard in written.values() for name in shard.fields})
    fields = {name: _common_field(name, [shard.fields.get(name) for shard in written.values()]) for name in names}
    indexed = [name for name in written[0].indexed if all(name in shard.indexed for shard in written.values())]
    layouts = [
        (shard.fields, shard.indexed, _native.Coordinator.page_size(shard.receipt)) for shard in written.values()
    ]
    page_size = max(size for _, _, size in layouts)
    others = [shard for shard, layout in enumerate(layouts) if layout != (fields, indexed, page_size)]
    shapes = {name: type_name(field) for name, field in fields.items() if "shape" in field}
    settings = {**settings, "types": {**settings["types"], **shapes}, "index": indexed}
    written.update(job.run(others, path, {**options, "page_size": page_size}, settings))
    return list(written.values())


def write_mindrecord(
    dataset: ray.data.Dataset,
    path: _paths.Path,
    *,
    shards: int | None = None,
    shard_size: int | str | None = None,
    overwrite: bool = False,
    types: Mapping[str, Any] | None = None,
    fill: float | Mapping[str, float | str] | None = None,
    classes: Mapping[str, Sequence[str]] | None = None,
    index: Sequence[str] | None = None,
    description: str | None = None,
    storage_options: _paths.StorageOptions = None,
    ray_remote_args: Mapping[str, Any] | None = None,
) -> int:
    """Writes a Ray dataset as one MindRecord dataset, with one Ray task for each shard.

    The dataset is materialized first. Readers see nothing until all tasks have succeeded, and a task that Ray has to
    retry adds no row twice. Rows are in the order of Ray's blocks, so set `preserve_order` in Ray's execution options
    if that matters.

    Args:
        dataset: The rows. The types of their columns are inferred as in `mindrecord.write`.
        path: An `s3://` URL, or a path on a file system that all nodes share. With several shards, each file's name
            ends in the shard's number.
        shards: The number of shards, at most 1,000. There are never more shards than rows.
        shard_size: Instead of `shards`, the approximate size of each: a number of bytes, or text. By default `"1GB"`.
        overwrite: Replace an existing dataset of that name. In a bucket, both must have a single shard.
        types: `{column: type}`, for columns whose type should not be inferred, as in `mindrecord.write`.
        fill: The value to store where one is missing, or a dict of them by column.
        classes: `{column: class names}`, for label columns.
        index: The columns that get a sorted index.
        description: A description to store with the schema.
        storage_options: Settings for an `s3://` URL. They are sent to the workers, whereas the driver's `AWS_*`
            environment variables are not.
        ray_remote_args: Options for the tasks, such as `{"max_retries": 5}`.

    Returns:
        The number of rows written.

    Raises:
        ValueError: A column has different types in different shards, or holds Python objects that `types` does not
            declare as `bytes`. It is also raised if Ray knows no columns, or if an encryption key is set.
    """
    if shards is not None and (not is_int(shards) or shards < 1 or shard_size is not None):
        raise ValueError("give either a number of shards above 0 or a shard_size, and not both")
    if shards is not None and shards > _MAX_SHARDS:
        raise ValueError(_too_many(shards))
    if config._encryption(writing=True) is not None:
        raise ValueError(
            "an encryption key is set, and keys do not travel to workers; unset it, or use mindrecord.write"
        )
    size = None if shard_size is None else byte_size(shard_size)
    target = _paths.anchor(_paths.writable(path))
    options: dict[str, Any] = {"storage": _paths.storage(storage_options)}
    settings = keywords(types=types, fill=fill, classes=classes, index=index, description=description)
    # A place that cannot be written should come to light before the pipeline runs.
    _native.Coordinator(target, _native.WriteOptions(shards=shards or 1, overwrite=overwrite, **options)).discard()

    rows = dataset.materialize()
    bundles = list(rows.iter_internal_ref_bundles())
    pairs = (pair for bundle in bundles for pair in zip(bundle.block_refs, bundle.metadata))
    blocks = [(block, metadata.num_rows) for block, metadata in pairs if metadata.num_rows]
    if not blocks:
        # Ray drops blocks that are empty, and then only the plan knows the columns.
        schema = rows.schema() or dataset.schema(fetch_if_missing=False)
        if schema is None or not schema.names:
            raise ValueError(f"{target}: the dataset has no rows, and Ray knows no columns to make a schema of")
        known = schema.base_schema
        known = known if isinstance(known, pa.Schema) else pa.schema(zip(schema.names, schema.types))
        [empty] = to_lists([known.empty_table()], settings["types"], target)
        given: dict[str, Any] = {"types": types, "classes": classes, "index": index, "description": description}
        return write(empty, target, overwrite=overwrite, storage_options=storage_options, **given)

    count = _shard_count(sum(length for _, length in blocks), rows.size_bytes(), shards, size)
    coordinator = _native.Coordinator(target, _native.WriteOptions(shards=count, overwrite=overwrite, **options))
    try:
        written = _write_alike(
            _Job(blocks, coordinator.permits, ray_remote_args or {}), count, target, options, settings
        )
        total = coordinator.commit([shard.receipt for shard in written])
    finally:
        coordinator.discard()
    for notice in itertools.islice(dict.fromkeys(notice for shard in written for notice in shard.notices), 10):
        warn(notice, UserWarning)
    return total
