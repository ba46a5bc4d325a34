"""Small files without a header, whose lines may differ in length."""

import csv
import unicodedata
from collections.abc import Iterator
from pathlib import Path

from pipeline.errors import WardflowError

MAX_FILE_BYTES = 50_000_000


def read_lines(path: Path, what: str) -> Iterator[list[str]]:
    """Each line's cells, tidied as a table's are, so that the two match."""
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise WardflowError(f"{path}: a {what} file is at most {MAX_FILE_BYTES:,} bytes.")
        with path.open(encoding="utf-8-sig", newline="") as file:
            first = next(filter(str.strip, file), "")
            # Commas come last, since labels such as [20, 30) hold them.
            delimiter = next((mark for mark in ";\t" if mark in first), ",")
            file.seek(0)
            for cells in csv.reader(file, delimiter=delimiter, skipinitialspace=True):
                yield [unicodedata.normalize("NFC", cell.strip()) for cell in cells]
    except OSError as error:
        raise WardflowError(f"{path}: cannot read this {what} ({error.strerror}).") from None
    except (UnicodeDecodeError, csv.Error):
        raise WardflowError(f"{path}: save this {what} as CSV in UTF-8.") from None
