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
_failed_writers: weakref.WeakValueDictionary[str, FileWriter] = weakref.WeakValueDictionary()


class FileWriter:
    """Writes a dataset, a list of rows at a time.

    Call `add_schema` once, `write_raw_data` as often as you need, and then `commit`. Readers see nothing before the
    commit, and all shards after it. In a `with` block the writer commits at the end, or discards its rows if the block
    raises.

    ```python
    with FileWriter("train.mindrecord") as writer:
        writer.add_schema({"label": {"type": "int32"}, "image": {"type": "bytes"}})
        writer.write_raw_data([{"label": 3, "image": b"..."}])
    ```

    A writer works only in the process that created it. If its last call raised and you start another writer of the same
    name, as when a notebook cell is run again, the first is discarded with a warning.

    Args:
        file_name: The path or `s3://` URL of the data file. Its index is written beside it, with `.db` added. With
            several shards, each file's name ends in the shard's number.
        shard_num: The number of shards, from 1 to 1,000. The rows of each `write_raw_data` call are divided among them,
            so several shards are not read back in the order in which the rows were written.
        overwrite: Replace an existing dataset of this name, even one with another number of shards. The old one stays
            readable until the commit.
        shard_size: Instead of `shard_num`, start a new shard whenever one would grow past this size: a number of bytes,
            or text such as `"1GB"`. The rows keep their order.
        durable: Sync the files to the disk before the commit returns. `False` is faster and still safe if the process
            is killed, but a power cut may then damage the dataset.
        compact: Shrink the header and the pages to fit the data, which takes a second pass at the commit. Without it a
            small file appears to be 48 MiB long, though most of that takes no disk space.
        storage_options: For an `s3://` URL: credentials, endpoint, cache and other settings. They take precedence over
            the `AWS_*` environment variables.

    Raises:
        ParamValueError: An argument is invalid, or the file name has a character that MindSpore refuses.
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
        """Opens an existing dataset to add rows to it, whether mindrecord or MindSpore wrote it.

        The existing rows are neither read nor moved, and the new ones become visible at `commit`. A few rows all go to
        the smallest shard, and many are divided among all. The commit copies the index of each shard that got rows, or
        rebuilds it once if MindSpore wrote it. A dataset in a bucket cannot be appended to.

        Args:
            file_name: Any shard of the dataset. Rows may be added to all of its shards.
            durable: Sync the files to the disk before the commit returns.

        Returns:
            A writer that already has the dataset's schema.

        Raises:
            RuntimeError: The dataset does not exist, or another writer has it open.
        """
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
        """Defines the fields that every row has. Call it once, before writing.

        The types are `int32`, `int64`, `float32`, `float64`, `string` and `bytes`, as in MindSpore, and also `bool`,
        `int8`, `uint8`, `int16`, `uint16`, `uint32` and `float16`. MindSpore reads those as the next wider of its own
        types. A field may have any name; MindSpore sees one made of letters, digits and `_`.

        Args:
            content: `{name: {"type": type}}` for a single value, or `{name: {"type": type, "shape": shape}}` for an
                array of numbers. One axis of a shape may be -1, which lets its length vary from row to row.
            desc: A description to store with the schema.

        Raises:
            MRMInvalidSchemaError: A field is malformed, or its type is unknown.
            MRMBuildSchemaError: A shape has more than one -1.
            MRMAddSchemaError: The writer has a schema already.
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
        """Names the fields that you will search by. Call it after `add_schema` and before writing.

        They get a sorted index, from which `where` conditions and `MindPage` are answered without reading the rows.
        Without this call every number and string is indexed, but unsorted. Strings of more than 1,024 bytes are never
        sorted, so a search reads their rows.

        Args:
            index_fields: The names of fields that hold a single number or a string.

        Raises:
            MRMGetMetaError: There is no schema yet.
            MRMDefineIndexError: A field holds an array or bytes.
            RuntimeError: A field is unknown or named twice, or rows have been written already.
        """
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
        """Sets the space that each shard reserves for its header. Call it before writing.

        The header lists the shard's pages, with about 200 bytes for each, so it limits the size of a shard.

        Args:
            header_size: Bytes, from 16 KiB to 128 MiB. The default is 16 MiB, or 1 MiB in a bucket.
        """
        self._set_size("header_size", header_size)

    def set_page_size(self, page_size: int) -> None:
        """Sets the size of the pages in which rows are stored. Call it before writing.

        A row must fit in one page. You rarely need this: the default size grows when a row needs more, whereas a size
        that you set is fixed.

        Args:
            page_size: Bytes, from 32 KiB to 256 MiB. The default is 32 MiB, or 4 MiB in a bucket.
        """
        self._set_size("page_size", page_size)

    def _set_size(self, name: str, size: int) -> None:
        if not is_int(size):
            raise TypeError(f"{name} must be an integer, not {type(size).__name__}")
        self._check_unstarted(f"set_{name}")
        self._set(**{name: min(max(int(size), 0), 2**63)})

    def open_and_set_header(self) -> None:
        """Does nothing. It exists because scripts for older versions of MindSpore call it."""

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
        self._replace_failed_writer()
        self._check_key: Callable[[], None] = config._key_check()
        options = _native.WriteOptions(**{**self._settings, "encryption": config._encryption(writing=True)})
        if self._schema is None:
            self._writer = _native.Writer.append(self._path, options)
        else:
            self._writer = _native.Writer.create(self._path, self._schema, options)
        weakref.finalize(self, _abandon, self._writer, self._path, self._process)
        return self._writer

    def _replace_failed_writer(self) -> None:
        earlier = _failed_writers.get(self._key)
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
        """Adds rows to the dataset.

        A value is converted to its field's type only if nothing is lost: `1` fits a float field and `[1, 2]` an `int32`
        array, but a `float64` array that holds 0.1 does not fit a `float32` one.

        Args:
            raw_data: A list of dicts, each with a value for every field. Other keys are ignored.
            parallel_writer: Send all rows of a call to one shard, taking the shards in turn, instead of dividing them
                among all shards. It must be the same in every call. Writing uses several threads either way.

        Raises:
            RuntimeError: A value is missing or does not fit its field. The message names the row and the field. No row
                of this call is written, and you can go on using the writer. It is also raised if the list is empty, if
                there is no schema, or if the dataset exists and `overwrite` is not set.
            ParamTypeError: `raw_data` is not a list of dicts.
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
                _failed_writers[self._key] = self
                raise
            _failed_writers.pop(self._key, None)

    def _check_process(self) -> None:
        if os.getpid() != self._process:
            raise RuntimeError(
                f"{self._path}: a writer works only in the process that made it, or its rows would be lost; "
                "send the rows to that process, or give each process a dataset of its own"
            )

    def commit(self) -> None:
        """Finishes the dataset, makes all of its shards visible at once, and closes the writer.

        If the process dies during the commit, readers see either the old dataset or the new one, never a mix.

        Raises:
            RuntimeError: The writer is closed already, or the files cannot be written.
        """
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
