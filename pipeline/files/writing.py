"""Writes a table whole or not at all, readable by its owner only."""

import json
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv
import pyarrow.parquet as pq

from pipeline.errors import WardflowError
from pipeline.files.formulas import defuse

_SUFFIXES = (".csv", ".csv.gz", ".parquet")


def check_writable(path: str | Path) -> None:
    """Fail now, before long work, if `write_table` would refuse the name."""
    if not str(path).lower().endswith(_SUFFIXES):
        raise WardflowError(f"{path}: the name must end in one of {', '.join(_SUFFIXES)}.")
    if Path(path).is_dir():
        raise WardflowError(f"{path}: this is a folder. Name a file.")


def write_table(table: pa.Table, path: str | Path) -> None:
    """Write CSV or Parquet, by the ending of `path`."""
    check_writable(path)
    name = str(path).lower()
    with replacing(Path(path)) as draft:
        if name.endswith(".parquet"):
            pq.write_table(table, draft)
            return
        with pa.output_stream(draft, "gzip" if name.endswith(".gz") else None) as stream:
            names = defuse(pa.array(table.column_names, pa.string())).to_pylist()
            cells = pa.table([_as_cells(column) for column in table.columns], names=names)
            arrow_csv.write_csv(cells, stream)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A private file to fill, which takes the place of `path` only if all goes well."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        handle, name = tempfile.mkstemp(dir=path.parent, prefix=".wardflow-")
        os.close(handle)
        try:
            yield Path(name)
            Path(name).replace(path)
        finally:
            Path(name).unlink(missing_ok=True)
    except OSError as error:
        raise WardflowError(f"{path}: cannot be written ({error.strerror or error}).") from None


def _as_cells(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    if pa.types.is_nested(column.type):
        return pa.chunked_array([_as_json(chunk) for chunk in column.chunks], pa.string())
    if column.type in (pa.string(), pa.large_string(), pa.string_view()):
        return defuse(column.cast(pa.large_string()))
    return column


def _as_json(values: pa.Array) -> pa.Array:
    if not pa.types.is_list(values.type) or pa.types.is_nested(values.type.value_type):
        return pa.array([None if v is None else _json(v) for v in values.to_pylist()], pa.string())
    # Released sets repeat a few values over millions of rows, so each is encoded once.
    items = values.values.dictionary_encode(null_encoding="encode")
    encoded = pa.array(map(_json, items.dictionary.to_pylist()), pa.string()).take(items.indices)
    joined = pc.binary_join(pa.ListArray.from_arrays(values.offsets, encoded), ",")
    return pc.if_else(values.is_valid(), pc.binary_join_element_wise("[", joined, "]", ""), None)


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)
