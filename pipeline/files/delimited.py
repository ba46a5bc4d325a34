"""CSV and its relatives, gzipped or not."""

import csv
import gzip
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

import pyarrow as pa
import pyarrow.csv as arrow_csv

from pipeline.errors import WardflowError
from pipeline.files.header import SAMPLE_ROWS, Row, find_header, is_blank, usual_width
from pipeline.files.options import FileOptions, cell_too_large, check_limit, setting
from pipeline.files.table_file import TextFile

_DELIMITERS = ",;\t|"
_BLOCK_BYTES = 8 << 20  # also the limit on a row


class DelimitedFile(TextFile):
    def __init__(self, path: Path, options: FileOptions) -> None:
        self.path, self.options = path, options
        with self._explained():
            head = self._head(options.header_row or 0)
            self._delimiter = options.delimiter or max(
                _DELIMITERS, key=lambda delimiter: _fit(head, delimiter)
            )
            rows, line_ends = _split(head, self._delimiter)
        position, names = find_header(path, rows, options.header_row)
        self._lines_above = line_ends[position]
        # Arrow takes a quote for text once a space precedes it; the slower csv module does not.
        self._spaced = f"{self._delimiter} " in head[self._lines_above - 1]
        super().__init__(path, options.model_copy(update={"delimiter": self._delimiter}), names)

    def require_at_most(self, rows: int) -> None:
        """Counting line ends is far quicker than parsing, and holds nothing in memory."""
        if not self._gzipped and self.path.stat().st_size < rows:
            return
        lines = -self._lines_above
        with self._explained(), self._bytes() as stream:
            while block := stream.read(_BLOCK_BYTES):
                lines += block.count(b"\n")
                check_limit(self.path, lines, rows, "rows")

    def _head(self, skipped: int) -> list[str]:
        """Fewer lines of a very wide file, whose cells would otherwise fill the memory."""
        lines = self._lines()
        head, size = list(islice(lines, skipped)), 0
        for line in islice(lines, SAMPLE_ROWS):
            head.append(line)
            if (size := size + len(line)) > _BLOCK_BYTES:
                break
        return head

    def _cells(self) -> Iterator[list[pa.Array]]:
        last = ""
        with self._explained():
            for cells in self._spaced_cells() if self._spaced else self._arrow_cells():
                last = cells[-1][-1].as_py() if len(cells[-1]) else last
                yield cells
        if last.endswith(("\n", "\r")) or (
            "\n" in last and self._delimiter in last.split("\n")[-1]
        ):
            self._check_quotes()

    def _spaced_cells(self) -> Iterator[list[pa.Array]]:
        return self._transposed(enumerate(self._rows(strict=False), self._lines_above + 1))

    def _check_quotes(self) -> None:
        """A quote left open in the last column swallows the rest of the file unnoticed."""
        whole = self._lines_above
        try:
            for _ in self._rows(strict=True):
                whole += 1
        except csv.Error:
            raise WardflowError(f"{self.path}: row {whole + 1} has a stray quote.") from None

    def _rows(self, strict: bool) -> Iterator[Row]:
        lines = islice(self._lines(), self._lines_above, None)
        return csv.reader(lines, delimiter=self._delimiter, skipinitialspace=True, strict=strict)

    def _arrow_cells(self) -> Iterator[list[pa.Array]]:
        if next(islice(self._lines(), self._lines_above, None), None) is None:
            return
        ragged: list[arrow_csv.InvalidRow] = []

        def judge(row: arrow_csv.InvalidRow) -> str:
            if is_blank(row.text.split(self._delimiter)):
                return "skip"
            ragged.append(row)
            return "error"

        names = [str(number) for number in range(len(self._names))]
        reading = arrow_csv.ReadOptions(
            use_threads=False,
            block_size=_BLOCK_BYTES,
            skip_rows=self._lines_above,
            column_names=names,
            encoding=self.options.encoding,
        )
        parsing = arrow_csv.ParseOptions(
            delimiter=self._delimiter, newlines_in_values=True, invalid_row_handler=judge
        )
        as_text = arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()))
        try:
            with self._bytes() as stream:
                for batch in arrow_csv.open_csv(stream, reading, parsing, as_text):
                    yield batch.columns
        except pa.ArrowInvalid as error:
            if ragged:
                raise self._ragged(ragged[0].number, ragged[0].actual_columns) from None
            raise (UnicodeError if "UTF8" in str(error) else csv.Error) from None

    @property
    def _gzipped(self) -> bool:
        return self.path.suffix.lower() == ".gz"

    def _bytes(self) -> pa.NativeFile:
        return pa.input_stream(self.path, "gzip" if self._gzipped else None)

    def _lines(self) -> Iterator[str]:
        opener = gzip.open if self._gzipped else open
        with opener(self.path, "rt", encoding=self.options.encoding, newline="") as text:
            line = text.readline(_BLOCK_BYTES).removeprefix("\ufeff")
            while line:
                check_limit(self.path, len(line), _BLOCK_BYTES - 2, "bytes in a row")
                if line.count("\0") * 3 > len(line):  # UTF-16 decodes as UTF-8 full of NULs
                    raise UnicodeError
                yield line
                line = text.readline(_BLOCK_BYTES)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except UnicodeError:
            raise WardflowError(
                f"{self.path}: the text is not {self.options.encoding}. Name its encoding with "
                f"{setting('encoding')}: Windows uses cp1253 for Greek, cp1252 for Western "
                'European languages and utf-16 for "Unicode text".'
            ) from None
        except csv.Error:
            raise cell_too_large(self.path) from None
        except (OSError, EOFError, zlib.error) as error:
            cause = getattr(error, "strerror", None) or "the file is damaged or cut short"
            raise WardflowError(f"{self.path}: {cause}.") from None


def _split(lines: list[str], delimiter: str) -> tuple[list[Row], list[int]]:
    """The rows, and the line on which each ends."""
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    numbered = [(row, reader.line_num) for row in reader]
    return [row for row, _ in numbered], [line for _, line in numbered]


def _fit(lines: list[str], delimiter: str) -> tuple[int, int]:
    """The right delimiter cuts most rows, the header among them, into equally many cells."""
    try:
        width, rows = usual_width(_split(lines, delimiter)[0])
    except csv.Error:
        return 0, 0
    return (rows, width) if width > 1 else (0, 0)
