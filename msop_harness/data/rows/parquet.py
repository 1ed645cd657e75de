"""Read the rows of a Parquet file. Pictures stored in it are read only when a request needs them."""

import datetime as dt
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from decimal import Decimal
from functools import lru_cache, partial
from typing import Any

import pyarrow
import pyarrow.parquet

from msop_harness.base.codec import JSON, parse_json
from msop_harness.base.errors import InputError, SampleFailed
from msop_harness.images.image import Image
from msop_harness.schemas.fields import Field

from .columns import Columns, listed
from .json_rows import DataRow

ReadGroup = Callable[[int, Sequence[str]], Any]
"""Such a function reads some columns of one row group, as an Arrow table."""


class ParquetRows:
    def __init__(self, place: str, metadata: Any, read: ReadGroup, columns: Columns) -> None:
        self.place = place
        self.groups: int = metadata.num_row_groups
        self.read = read
        fields = list(metadata.schema.to_arrow_schema())
        self.binary = binary = [field.name for field in fields if "binary" in str(field.type)]
        self.plain = [field.name for field in fields if field.name not in binary and not field.name.startswith("__")]
        self.pictures = [
            field for field in fields if field.name in binary and field.name in listed(columns.names.get("image", ()))
        ]
        self.written = [columns.names.get(role) for role in ("target", "targets", "schema", "labels")]
        self.root = columns.root
        self._omissions = columns.files.omissions
        self._column = lru_cache(maxsize=2)(lambda group, name: self.read(group, [name]).column(0))

    def announced(self) -> "ParquetRows":
        """Tell the user which columns are not read."""
        if unread := [name for name in self.binary if name not in {field.name for field in self.pictures}]:
            self._omissions.tell(
                f"Columns left out, as they hold bytes: {', '.join(map(repr, unread))}. "
                "If they are pictures for the model, name them in columns.image."
            )
        return self

    def __iter__(self) -> Iterator[DataRow | InputError]:
        number = 0
        for group in range(self.groups):
            for index, cells in enumerate(self.read(group, self.plain).to_pylist()):
                number += 1
                place = f"{self.place}, row {number}"
                try:
                    row = {name: self._value(name, cell, place) for name, cell in cells.items()}
                except InputError as error:
                    yield error
                    continue
                for field in self.pictures:
                    several = pyarrow.types.is_list(field.type) or pyarrow.types.is_large_list(field.type)
                    positions = range(len(self._column(group, field.name)[index].as_py() or ())) if several else [None]
                    row[field.name] = [
                        Image(place, partial(self._picture, group, field.name, index, at)) for at in positions
                    ]
                yield place, row

    def _value(self, name: str, cell: Any, place: str) -> JSON:
        """Data sets often keep a target or a schema as JSON in a string."""
        if name in self.written and isinstance(cell, str) and cell.lstrip().startswith(("{", "[")):
            return parse_json(cell, f"{place}, column {name!r}")
        return _plain(cell, self.root if name == self.written[0] else self.root.properties.get(name, self.root.unknown))

    def _picture(self, group: int, name: str, index: int, position: int | None) -> bytes:
        try:
            cell = self._column(group, name)[index].as_py()
        except InputError as error:
            raise SampleFailed(str(error)) from None
        cell = cell if position is None else cell[position]
        return bytes((cell.get("bytes") if isinstance(cell, dict) else cell) or b"")


def _plain(cell: Any, field: Field) -> JSON:
    if isinstance(cell, list) and all(isinstance(pair, tuple) for pair in cell) and (cell or field.types == {"object"}):
        cell = {str(key): value for key, value in cell}  # Arrow gives a map as its pairs.
    if isinstance(cell, dict):
        return {key: _plain(value, field.properties.get(key, field.unknown)) for key, value in cell.items()}
    if isinstance(cell, list):
        return [_plain(item, field.items) for item in cell]
    # pandas stores a date as that day's midnight.
    if isinstance(cell, dt.datetime) and cell.timetz() == dt.time() and field.format != "date-time":
        return cell.date().isoformat()
    if isinstance(cell, dt.date | dt.time):
        return cell.isoformat()
    if isinstance(cell, float | Decimal):
        return float(cell) if math.isfinite(cell) else None
    return cell


def read_group(file: Any, group: int, names: Sequence[str]) -> Any:
    """A 32-bit float is widened through its shortest spelling, so that 2.19 stays 2.19."""
    table = file.read_row_group(group, list(names), use_threads=False)
    if any(field.type != _widened(field.type, pyarrow.float64()) for field in table.schema):
        for wide in (pyarrow.string(), pyarrow.float64()):
            table = table.cast(
                pyarrow.schema([(f.name, _widened(f.type, wide)) for f in file.schema_arrow if f.name in names])
            )
    return table


def _widened(kind: Any, wide: Any) -> Any:
    if pyarrow.types.is_struct(kind):
        return pyarrow.struct([field.with_type(_widened(field.type, wide)) for field in kind])
    if pyarrow.types.is_list(kind):
        return pyarrow.list_(kind.value_field.with_type(_widened(kind.value_type, wide)))
    if pyarrow.types.is_large_list(kind):
        return pyarrow.large_list(kind.value_field.with_type(_widened(kind.value_type, wide)))
    return wide if pyarrow.types.is_float32(kind) else kind


def local_rows(path: str, columns: Columns) -> ParquetRows:
    def read(group: int, names: Sequence[str]) -> Any:
        with unreadable(path):
            return read_group(file, group, names)

    with unreadable(path):
        file = pyarrow.parquet.ParquetFile(path)
    return ParquetRows(path, file.metadata, read, columns)


@contextmanager
def unreadable(place: str) -> Iterator[None]:
    try:
        yield
    except (pyarrow.ArrowException, OSError) as error:
        raise InputError(f"{place}: cannot be read as Parquet ({error}). Write or fetch it again.") from None
