"""Writing datasets."""

from __future__ import annotations

import operator
import os
import threading
import weakref
from collections.abc import Mapping, Sequence
from typing import Any, Callable

from .. import _native, config
from .._base import paths as _paths
from .._base.sizes import byte_size, is_int
from .._base.warnings import warn
from ..common.exceptions import (
    MRMAddSchemaError,
    MRMBuildSchemaError,
    MRMDefineIndexError,
    MRMGetMetaError,
    MRMInvalidSchemaError,
    ParamTypeError,
    ParamValueError,
)


def _field(name: object, entry: object) -> tuple[str, str, list[int] | None]:
    if not isinstance(name, str) or not isinstance(entry, Mapping) or not isinstance(entry.get("type"), str):
        raise MRMInvalidSchemaError(f'field {name!r} must have a string as its name, and a dict with a "type"')
    shape = entry.get("shape")
    if set(entry) - {"type", "shape"}:
        raise MRMInvalidSchemaError(f'field {name!r} may have only the keys "type" and "shape"')
    if "shape" in entry and not (isinstance(shape, (list, tuple)) and all(map(is_int, shape))):
        raise MRMInvalidSchemaError(f"the shape of field {name!r} must be a list of integers")
    if shape is not None and list(shape).count(-1) > 1:
        raise MRMBuildSchemaError(f"field {name!r}: only one axis can be -1; store the other lengths as fields")
    return name, entry["type"], None if shape is None else [operator.index(axis) for axis in shape]


def _abandon(writer: _native.Writer, path: str, process: int) -> None:
    if writer.discard() and os.getpid() == process:
        warn(f"{path}: the writer was never committed, so its rows are discarded")


# Writers whose last call raised. A traceback may keep one alive, as in a notebook, and it must not block a new try.
_stumbled: weakref.WeakValueDictionary[str, FileWriter] = weakref.WeakValueDictionary()


class FileWriter:
    """Writes a dataset. Nothing is visible before `commit`, and everything after it.

    As a context manager it commits at the end, or discards the rows after an exception.

    Args:
        file_name: The data file. With several shards, each has its number added.
        shard_num: The number of shards, 1 to 1,000. Each call's rows are spread over them.
        overwrite: Replace a dataset of this name, at the moment of the commit.
        shard_size: In place of `shard_num`, start a new shard at this size, such as ``"1GB"``. Keeps the order.
        durable: Sync the files before `commit` returns.
        compact: Fit the header and page sizes to the data, in a second pass.
        storage_options: Credentials and endpoint for an ``s3://`` URL, in place of the ``AWS_*`` variables.
    """

    def __init__(
        self,
        file_name: _paths.Path,
        shard_num: int = 1,
        overwrite: bool = False,
        *,
        shard_size: int | str | None = None,
        durable: bool = True,
        compact: bool = False,
        storage_options: _paths.StorageOptions = None,
    ) -> None:
        self._path = _paths.writable(file_name)
        if not is_int(shard_num) or not 1 <= shard_num <= 1000:
            raise ParamValueError(f"shard_num must be an integer from 1 to 1000, not {shard_num!r}")
        if not all(isinstance(flag, bool) for flag in (overwrite, durable, compact)):
            raise ParamValueError("overwrite, durable and compact must be True or False")
        if shard_size is not None and shard_num != 1:
            raise ParamValueError("give either shard_num or shard_size, and not both")
        self._settings: dict[str, Any] = {}
        self._schema: _native.Schema | None = None
        self._index: list[str] = []
        self._writer: _native.Writer | None = None
        self._closed = False
        self._replaced = False
        self._appending = False
        self._lock = threading.Lock()
        self._process = os.getpid()
        self._set(
            shards=int(shard_num),
            shard_size=None if shard_size is None else byte_size(shard_size),
            overwrite=overwrite,
            durable=durable,
            compact=compact,
            storage=_paths.storage(storage_options),
            encryption=config._encryption(writing=True),
        )

    @classmethod
    def open_for_append(cls, file_name: _paths.Path, *, durable: bool = True) -> FileWriter:
        """Returns a writer that adds rows to the whole shard set that `file_name` belongs to."""
        writer = cls("unnamed", durable=durable)
        writer._path = _paths.text(file_name)
        writer._appending = True
        writer._start()
        return writer

    def _set(self, **settings: Any) -> None:
        _native.WriteOptions(**{**self._settings, **settings})
        self._settings.update(settings)

    def _check_unstarted(self, method: str) -> None:
        if self._writer is not None or self._closed:
            raise RuntimeError(f"{self._path}: {method} works only on a new dataset, before its first rows")

    def add_schema(self, content: Mapping[str, Mapping[str, Any]], desc: str | None = None) -> None:
        """Sets the fields: ``{name: {"type": t}}``, or ``{name: {"type": t, "shape": [...]}}`` for an array.

        The types are ``int32``, ``int64``, ``float32``, ``float64``, ``string`` and ``bytes``, and also ``bool``,
        ``int8``, ``uint8``, ``int16``, ``uint16``, ``uint32`` and ``float16``. One axis of a shape may be -1.
        """
        if not isinstance(content, Mapping) or not isinstance(desc, (str, type(None))):
            raise MRMInvalidSchemaError("a schema is a dict of fields, and its description a string")
        try:
            schema = _native.Schema([_field(*item) for item in content.items()], desc or "")
        except (ValueError, OverflowError) as error:
            raise MRMInvalidSchemaError(str(error)) from None
        if self._schema is not None or self._appending:
            raise MRMAddSchemaError(f"{self._path} has a schema already, and a dataset has only one")
        self._schema = schema

    def add_index(self, index_fields: Sequence[str]) -> None:
        """Chooses the numbers and strings that the index holds, sorted. By default it has all, unsorted."""
        if not (
            isinstance(index_fields, (list, tuple))
            and index_fields
            and all(isinstance(name, str) for name in index_fields)
        ):
            raise ParamTypeError("index_fields must be a list of field names that is not empty")
        self._check_unstarted("add_index")
        if self._schema is None:
            raise MRMGetMetaError("call add_schema before add_index")
        fields = self._schema.fields()
        for name in index_fields:
            if name in fields and ("shape" in fields[name] or fields[name]["type"] == "bytes"):
                raise MRMDefineIndexError(f"field {name!r} cannot be indexed: only numbers and strings can be")
        try:
            self._schema = self._schema.with_index([*self._index, *index_fields])
        except ValueError as error:
            raise RuntimeError(str(error)) from None
        self._index += index_fields

    def set_header_size(self, header_size: int) -> None:
        """Sets the space for the header: 16 KiB to 128 MiB, by default 16 MiB, and 1 MiB in a bucket.

        A page takes about 200 bytes of it.
        """
        self._set_size("header_size", header_size)

    def set_page_size(self, page_size: int) -> None:
        """Sets the page size: 32 KiB to 256 MiB, by default 32 MiB, and 4 MiB in a bucket.

        A row must fit one page. The default grows as rows need, and a size that is set does not.
        """
        self._set_size("page_size", page_size)

    def _set_size(self, name: str, size: int) -> None:
        if not is_int(size):
            raise TypeError(f"{name} must be an integer, not {type(size).__name__}")
        self._check_unstarted(f"set_{name}")
        self._set(**{name: min(max(int(size), 0), 2**63)})

    def open_and_set_header(self) -> None:
        """Does nothing. Older scripts call it before they write."""

    def _start(self) -> _native.Writer:
        if self._replaced:
            raise RuntimeError(
                f"{self._path}: the writer is closed and its rows are discarded, because a new writer of this name "
                "started after its last call raised"
            )
        if self._closed:
            raise RuntimeError(f"{self._path}: the writer is closed; use open_for_append to add rows")
        if self._writer is not None:
            try:
                self._check_key()
            except RuntimeError:
                self._discard()
                raise
            return self._writer
        if self._schema is None and not self._appending:
            raise RuntimeError(f"{self._path}: call add_schema before writing")
        self._key = os.path.realpath(self._path)
        self._replace_stumbled()
        self._check_key: Callable[[], None] = config._key_check()
        options = _native.WriteOptions(**{**self._settings, "encryption": config._encryption(writing=True)})
        if self._schema is None:
            self._writer = _native.Writer.append(self._path, options)
        else:
            self._writer = _native.Writer.create(self._path, self._schema, options)
        weakref.finalize(self, _abandon, self._writer, self._path, self._process)
        return self._writer

    def _replace_stumbled(self) -> None:
        earlier = _stumbled.get(self._key)
        if earlier is not None and not earlier._closed and earlier._process == os.getpid():
            # First, so that nothing is lost where warnings are errors.
            warn(
                f"{self._path}: an earlier writer of this name, whose last call raised, is discarded with the rows "
                "that it had not committed; to keep such rows, commit that writer before starting another"
            )
            earlier._replaced = True
            earlier._discard()

    def _discard(self) -> None:
        self._closed = True
        if self._writer is not None:
            self._writer.discard()

    def write_raw_data(self, raw_data: Sequence[Mapping[str, Any]], parallel_writer: bool = False) -> None:
        """Writes a list of rows, each a dict with a value for every field. Other keys are ignored.

        A value is stored as given or converted without loss. Otherwise `RuntimeError` names its row and field, no
        row of the call is written, and the writer can go on. With `parallel_writer`, whole calls go to the shards
        in turn; writing uses threads either way.
        """
        if not isinstance(raw_data, (list, tuple)):
            raise ParamTypeError("raw_data must be a list of dicts")
        if not isinstance(parallel_writer, bool):
            raise TypeError(f"parallel_writer must be True or False, not {parallel_writer!r}")
        if not raw_data:
            raise RuntimeError(f"{self._path}: the list of rows is empty; leave out the call")
        self._check_process()
        with self._lock:
            if self._writer is None:
                self._set(whole_batches=parallel_writer)
            elif parallel_writer != self._settings.get("whole_batches", False):
                raise RuntimeError("parallel_writer must be the same in every call, and False when appending")
            writer = self._start()
            try:
                if not writer.write(raw_data if isinstance(raw_data, list) else list(raw_data)):
                    raise ParamTypeError("raw_data must be a list of dicts")
            except BaseException:
                _stumbled[self._key] = self
                raise
            _stumbled.pop(self._key, None)

    def _check_process(self) -> None:
        if os.getpid() != self._process:
            raise RuntimeError(
                f"{self._path}: a writer works only in the process that made it, or its rows would be lost; "
                "send the rows to that process, or give each process a dataset of its own"
            )

    def commit(self) -> None:
        """Makes the rows visible, all shards at once, and closes the writer."""
        self._check_process()
        with self._lock:
            writer = self._start()
            self._closed = True
            writer.commit()

    def __enter__(self) -> FileWriter:
        return self

    def __exit__(self, exception_type: type[BaseException] | None, *_: object) -> None:
        if exception_type is None and not self._closed:
            self.commit()
        self._discard()
