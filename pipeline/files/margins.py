"""Rows of units and of totals, which would turn numbers into text or pass for a patient."""

import re
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from pipeline.errors import WardflowError
from pipeline.files.inference import NOT_AVAILABLE
from pipeline.files.numbers import is_number

_TOTALS = re.compile(r"\s*((grand )?totals?|sum|(γενικ[οό] )?σ[υύ]νολ[οα]):?\s*", re.IGNORECASE)
_ROWS_JUDGED = 1000


class TotalsWatch:
    """Sees every column as a file streams by, since the label may be in one that is not read."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._first: list[pa.Array] = []
        self._last: list[pa.Array] = []

    def see(self, cells: list[pa.Array], idle: pa.BooleanArray) -> None:
        if idle.false_count:
            end = pc.indices_nonzero(pc.invert(idle))[-1].as_py() + 1
            self._last = [column[:end] for column in cells]
            self._first = self._first or [column[: end - 1] for column in cells]

    def refuse(self) -> None:
        for first, last in zip(self._first, self._last, strict=True):
            label, above = last[-1].as_py(), pa.chunked_array([first, last[:-1]])
            # In a column of operations, "Total" is a category like the others.
            if _TOTALS.fullmatch(label) and above.index(label).as_py() < 0:
                raise WardflowError(
                    f"{self._path}: the last row holds totals, not a record. Remove it."
                )


def refuse_units(path: Path, table: pa.Table) -> None:
    if table.num_rows < 3:
        return
    tops = [
        column[0].as_py()
        for column in table.columns
        if pc.all(is_number(column.slice(1, _ROWS_JUDGED))).as_py()
    ]
    tops = [top for top in tops if top == "-" or (top and top.lower() not in NOT_AVAILABLE)]
    if len(tops) > 1 and not is_number(pa.array(tops)).true_count:
        raise WardflowError(
            f"{path}: the row below the header holds units or more names, not a record. Remove it."
        )
