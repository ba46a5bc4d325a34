"""Parquet, with the many types that writers choose reduced to a few."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from pipeline.errors import WardflowError
from pipeline.files.options import MAX_COLUMNS, MAX_ROWS, FileOptions, check_limit
from pipeline.files.table_file import TableFile


class ParquetFile(TableFile):
    def __init__(self, path: Path, options: FileOptions) -> None:
        self.path, self.options = path, options
        try:
            metadata = pq.read_metadata(path)
        except (pa.ArrowInvalid, OSError):
            raise self._damaged() from None
        self._rows = metadata.num_rows
        self.require_at_most(MAX_ROWS)
        check_limit(path, metadata.num_columns, MAX_COLUMNS, "columns")
        self.schema = pa.schema(
            (field.name, _plain(field.type))
            for field in metadata.schema.to_arrow_schema()
            if not field.name.startswith("__index_level_")
        )
        if len(set(self.schema.names)) < len(self.schema):
            raise WardflowError(f"{path}: two columns have the same name. Rename one.")

    def require_at_most(self, rows: int) -> None:
        check_limit(self.path, self._rows, rows, "rows")

    def batches(self, columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
        try:
            with pq.ParquetFile(self.path) as file:
                for batch in file.iter_batches(1 << 18, columns=list(columns)):
                    yield pa.record_batch({name: self._column(batch, name) for name in columns})
        except (pa.ArrowInvalid, OSError):
            raise self._damaged() from None

    def _column(self, batch: pa.RecordBatch, name: str) -> pa.Array:
        values = batch[name].cast(self.schema.field(name).type)
        if pa.types.is_floating(values.type):
            return pc.if_else(pc.is_nan(values), None, values)
        return values

    def _damaged(self) -> WardflowError:
        return WardflowError(f"{self.path}: this is not a Parquet file, or it is cut short.")


def _plain(kind: pa.DataType) -> pa.DataType:
    if pa.types.is_dictionary(kind):
        return _plain(kind.value_type)
    if pa.types.is_decimal(kind):
        whole = pa.int64() if kind.precision <= 18 else pa.string()
        return pa.float64() if kind.scale else whole
    if pa.types.is_integer(kind) and kind != pa.uint64():
        return pa.int64()
    if pa.types.is_floating(kind):
        return pa.float64()
    return pa.string() if kind in (pa.large_string(), pa.string_view(), pa.null()) else kind
