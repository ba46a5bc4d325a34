"""What every kind of file looks like once opened: named columns, read in batches."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from pipeline.errors import WardflowError
from pipeline.files import formulas
from pipeline.files.header import Row, is_blank, unnamed_column
from pipeline.files.margins import TotalsWatch
from pipeline.files.options import (
    MAX_CELL_BYTES,
    MAX_ROWS,
    FileOptions,
    cell_too_large,
    check_limit,
)

_PADDING = " \t\r\n\0\xa0\u3000\ufeff"
_CELLS_PER_BATCH = 500_000
_NO_TEXT = pa.scalar(None, pa.string())


class TableFile(ABC):
    path: Path
    options: FileOptions
    schema: pa.Schema

    @abstractmethod
    def batches(self, columns: Sequence[str]) -> Iterator[pa.RecordBatch]: ...

    def require_at_most(self, rows: int) -> None:  # noqa: B027 (a workbook's rows are few)
        """Refuse a longer file before reading it."""

    def reader(self, columns: Sequence[str]) -> pa.RecordBatchReader:
        schema = pa.schema([self.schema.field(name) for name in columns])
        return pa.RecordBatchReader.from_batches(schema, self.batches(columns))


class TextFile(TableFile):
    """A file whose cells come as text: trimmed, null where empty, without idle rows."""

    def __init__(self, path: Path, options: FileOptions, names: list[str]) -> None:
        self.path, self.options, self._names = path, options, names
        self.schema = pa.schema([(name, pa.string()) for name in names if name])

    @abstractmethod
    def _cells(self) -> Iterator[list[pa.Array]]:
        """Batches of the rows below the header, as they are in the file."""

    def batches(self, columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
        position = {name: number for number, name in enumerate(self._names)}
        rows, totals = 0, TotalsWatch(self.path)
        for cells in self._cells():
            rows += len(cells[0])
            check_limit(self.path, rows, MAX_ROWS, "rows")
            for number, name in enumerate(self._names):
                if not name and tidy(cells[number]).null_count < len(cells[number]):
                    raise unnamed_column(self.path, number + 1)
            chosen = [self._clean(name, cells[position[name]]) for name in columns]
            batch = pa.record_batch(chosen, names=list(columns))
            idle = _rows_holding(cells, [""] * len(cells))
            if len(self.schema) > 1:  # files joined end to end repeat their header
                idle = pc.or_(idle, _rows_holding(cells, self._names))
            totals.see(cells, idle)
            yield batch.filter(pc.invert(idle)) if idle.true_count else batch
        totals.refuse()

    def _clean(self, name: str, cells: pa.Array) -> pa.Array:
        longest = pc.max(pc.binary_length(cells)).as_py() or 0
        if longest > MAX_CELL_BYTES:
            raise cell_too_large(f'{self.path}: column "{name}"')
        return formulas.restore(tidy(cells))

    def _transposed(self, rows: Iterable[tuple[int, Row]]) -> Iterator[list[pa.Array]]:
        """Batches from numbered rows."""
        width = len(self._names)
        filled = ((number, row) for number, row in rows if not is_blank(row))
        while batch := list(islice(filled, _CELLS_PER_BATCH // width)):
            for number, row in batch:
                if len(row) != width:
                    raise self._ragged(number, len(row))
            yield [pa.array(cells) for cells in zip(*(row for _, row in batch), strict=True)]

    def _ragged(self, number: int | None, cells: int) -> WardflowError:
        return WardflowError(
            f"{self.path}: row {number} has {cells} cells where the table has {len(self._names)}. "
            "Look there for a stray quote or separator, a footer, or a file cut short."
        )


def tidy(text: pa.Array) -> pa.Array:
    """Trimmed, with accents composed, and null where empty."""
    text = pc.utf8_trim(text, _PADDING)
    if pc.all(pc.string_is_ascii(text)).as_py() is False:
        text = pc.utf8_normalize(text, "NFC")
    empty = pc.equal(text, "")
    return pc.if_else(empty, _NO_TEXT, text) if empty.true_count else text


def _rows_holding(cells: list[pa.Array], texts: list[str]) -> pa.BooleanArray:
    alike = pa.repeat(True, len(cells[0]))
    for column, text in zip(cells, texts, strict=True):
        alike = pc.and_(alike, pc.equal(pc.utf8_trim(column, _PADDING), text))
        if not alike.true_count:
            break
    return alike
