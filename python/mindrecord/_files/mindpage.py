"""Counting and paging through the rows that share a value."""

from __future__ import annotations

import json
from typing import Any

from .._base import paths as _paths
from ..common.exceptions import MRMDefineCategoryError, ParamTypeError, ParamValueError
from .filereader import _check_consumers
from .opening import open_reader


def _category_name(value: bool | int | float | str) -> str:
    """A value as SQLite prints it, which is how MindSpore names a category. Floats keep all their digits."""
    if not isinstance(value, float):
        return value if isinstance(value, str) else str(int(value))
    digits, e, exponent = repr(value + 0.0).partition("e")
    return f"{digits}.0e{exponent}" if e and "." not in digits else digits + e + exponent


def _check_count(name: str, value: object, least: int) -> None:
    if not isinstance(value, int) or value < least:
        raise ParamValueError(f"{name} must be an integer of at least {least}, not {value!r}")


class MindPage:
    """Groups a dataset's rows by the value of one field, and reads a group a page at a time.

    Each distinct value is a *category*. Set `category_field` before you call any method.

    ```python
    pages = MindPage("train.mindrecord")
    pages.category_field = "label"
    first_ten = pages.read_at_page_by_name("3", 0, 10)
    ```

    Args:
        file_name: The dataset, in any form that `mindrecord.open` takes.
        num_consumer: Accepted for MindSpore's scripts, and ignored.
        storage_options: For an `s3://` URL: credentials, endpoint, cache and other settings. They take precedence over
            the `AWS_*` environment variables.
    """

    def __init__(
        self, file_name: _paths.Paths, num_consumer: int = 4, *, storage_options: _paths.StorageOptions = None
    ) -> None:
        paths = _paths.texts(file_name)
        _check_consumers(num_consumer)
        self._reader = open_reader(paths, storage_options)
        self._field: str | None = None
        self._groups: dict[str, memoryview] = {}
        self._names: list[str] = []

    @property
    def candidate_fields(self) -> list[str]:
        """The fields that rows can be grouped by, which are those in the dataset's index."""
        return self._reader.schema().index()

    @property
    def category_field(self) -> str | None:
        """The field that rows are grouped by. It is `None` until you set it to one of `candidate_fields`."""
        return self._field

    @category_field.setter
    def category_field(self, name: str) -> None:
        if not isinstance(name, str) or not name:
            raise ParamTypeError(f"category_field must be the name of a field, not {name!r}")
        if name not in self.candidate_fields:
            raise MRMDefineCategoryError(f"{name!r} is not indexed; choose one of {self.candidate_fields}")
        groups = {_category_name(value): memoryview(rows).cast("q") for value, rows in self._reader.groups(name)}
        self._field = name
        self._groups = {name: groups[name] for name in sorted(groups)}
        self._names = list(self._groups)

    def _chosen_field(self) -> str:
        if self._field is None:
            raise RuntimeError(f"set category_field first, to one of {self.candidate_fields}")
        return self._field

    def read_category_info(self) -> str:
        """Lists the categories and counts their rows.

        Returns:
            JSON text, such as `{"categories":[{"count":20,"id":0,"name":"3"}],"key":"label_0"}`. A name is the field's
            value as a string, and ids follow the order of those strings, so `"10"` comes before `"2"`.
        """
        stored_name, _ = self._reader.schema().details(self._chosen_field())
        groups = enumerate(self._groups.items())
        categories = [{"count": len(rows), "id": number, "name": name} for number, (name, rows) in groups]
        info = {"categories": categories, "key": f"{stored_name}_0"}
        return json.dumps(info, ensure_ascii=False, separators=(",", ":"))

    def read_at_page_by_id(self, category_id: int, page: int, num_row: int) -> list[dict[str, Any]]:
        """Reads one page of the category with this id.

        Args:
            category_id: The category's `id` in `read_category_info`.
            page: The number of the page, from 0.
            num_row: The number of rows in a page. The last page may have fewer.

        Returns:
            The rows, as dicts.

        Raises:
            RuntimeError: There is no such category, or the page is past its end.
        """
        _check_count("category_id", category_id, 0)
        self._chosen_field()
        if category_id >= len(self._groups):
            raise RuntimeError(f"there is no category {category_id}: {self._field!r} has {len(self._groups)}")
        return self.read_at_page_by_name(self._names[category_id], page, num_row)

    def read_at_page_by_name(self, category_name: str, page: int, num_row: int) -> list[dict[str, Any]]:
        """Reads one page of the category with this name.

        Args:
            category_name: The field's value as a string, such as `"3"` for the number 3.
            page: The number of the page, from 0.
            num_row: The number of rows in a page. The last page may have fewer.

        Returns:
            The rows, as dicts.

        Raises:
            RuntimeError: There is no such category, or the page is past its end.
        """
        if not isinstance(category_name, str):
            raise ParamValueError(
                f"category_name must be a string, such as '3' for the number 3, not {category_name!r}"
            )
        _check_count("page", page, 0)
        _check_count("num_row", num_row, 1)
        field = self._chosen_field()
        rows = self._groups.get(category_name)
        if rows is None:
            raise RuntimeError(f"no row has {category_name!r} in {field!r}; read_category_info lists the names")
        if page * num_row >= len(rows):
            raise RuntimeError(f"page {page} is past the end: category {category_name!r} has {len(rows)} rows")
        return self._reader.take(rows[page * num_row : (page + 1) * num_row].tolist())
