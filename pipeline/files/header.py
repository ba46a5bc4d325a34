"""Finds the row that names the columns, below any title, and matches names across spellings."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

from pipeline.errors import WardflowError
from pipeline.files.formulas import restore_name
from pipeline.files.options import MAX_COLUMNS, check_limit, setting

Row = Sequence[str]
SAMPLE_ROWS = 60
_VALUE = re.compile(r"-?\d[\d.,/: -]*(T\d\d:.*)?")


def match_name(name: str, known: Iterable[str]) -> str | None:
    """The known name that is `name`, exactly or else in another letter case."""
    alike = [candidate for candidate in known if candidate.casefold() == name.casefold()]
    return name if name in alike else alike[0] if len(alike) == 1 else None


def is_blank(row: Row) -> bool:
    return not _filled(row)


def usual_width(rows: Sequence[Row]) -> tuple[int, int]:
    """The commonest number of cells in a row, and how many rows have it."""
    widths = Counter(len(row) for row in rows if not is_blank(row))
    return max(widths.items(), key=lambda item: item[::-1], default=(0, 0))


def find_header(path: Path, rows: Sequence[Row], declared: int | None) -> tuple[int, list[str]]:
    """The header's position among the first rows, and a name per column ("" if it has none)."""
    if all(map(is_blank, rows)):
        raise WardflowError(f"{path}: the file is empty. Export it again.")
    if declared and (declared > len(rows) or is_blank(rows[declared - 1])):
        raise WardflowError(f"{path}: row {declared} is empty. Correct {setting('header_row')}.")
    position = declared - 1 if declared else _first_full_row(path, rows)
    check_limit(path, len(rows[position]), MAX_COLUMNS, "columns")
    names = [restore_name(unicodedata.normalize("NFC", cell.strip())) for cell in rows[position]]
    if not declared and (_reads_as_data(names) or _recurs(rows[position], rows[position + 1 :])):
        raise _unclear(path, f"row {position + 1} holds values, not column names")
    if not names[0] and any(row[0].strip() for row in rows[position + 1 :] if row):
        names[0] = "column_1"  # pandas and R leave their row numbers unnamed
    for number, name in enumerate(names, 1) if len(set(names)) < len(names) else ():
        if name and (first := names.index(name) + 1) < number:
            raise _unclear(path, f"columns {first} and {number} have the same name")
    return position, names + [""] * (usual_width(rows[position:])[0] - len(names))


def unnamed_column(path: Path, number: int) -> WardflowError:
    return _unclear(path, f"column {number} has values but no name")


def _first_full_row(path: Path, rows: Sequence[Row]) -> int:
    width, _ = usual_width(rows)
    used = {column for row in rows if len(row) == width for column in _filled(row)}
    for position, row in enumerate(rows):
        filled = len(_filled(row))
        # A title fills one cell, and a line such as "Exported on, 3 May" two.
        if filled * 2 > len(used) and (filled > 2 or len(row) > max(used)):
            return position
    raise _unclear(path, "no row names all the columns")


def _reads_as_data(names: Row) -> bool:
    """Numbers are names only as a rising series, like years or codes."""
    numbers = [name for name in names if _VALUE.fullmatch(name)]
    if len(numbers) > 1 and all(map(str.isdecimal, numbers)):
        return numbers != sorted(set(numbers), key=int)
    return bool(numbers)


def _recurs(first: Row, below: Sequence[Row]) -> bool:
    """In a table of words alone, the first row is a record if its cells come up again below it.

    One such column proves nothing: "smoker" may well stand above "smoker" and "non-smoker".
    """
    header = "".join(first)  # files joined end to end repeat it
    records = [row for row in below if "".join(row).lstrip("\ufeff") != header]
    filled = [(n, cell) for row in records for n, cell in enumerate(row) if cell.strip()]
    if any(_VALUE.fullmatch(cell) for _, cell in filled):
        return False
    return len(set(enumerate(first)).intersection(filled)) > 1


def _filled(row: Row) -> list[int]:
    return [column for column, cell in enumerate(row) if cell.strip()]


def _unclear(path: Path, cause: str) -> WardflowError:
    return WardflowError(
        f"{path}: {cause}. Give each column its own name in one header row, "
        f"or name that row with {setting('header_row')}."
    )
