"""Which rows break a declared constraint. A missing cell breaks none."""

from collections.abc import Sequence
from datetime import date, timedelta

import numpy as np
import pyarrow as pa

from pipeline.errors import WardflowError
from pipeline.synthesize.cells import is_number, is_time, places_in, plain, to_codes, to_numbers
from pipeline.synthesize.policy import AllowedPairs, AtMost, Cell, Constraint, Range


def breaks_any(table: pa.Table, constraints: Sequence[Constraint]) -> np.ndarray:
    broken = np.zeros(table.num_rows, dtype=bool)
    for constraint in constraints:
        broken |= breaks(table, constraint)
    return broken


def breaks(table: pa.Table, constraint: Constraint) -> np.ndarray:
    columns = [plain(table[name]) for name in constraint.columns]
    if any(cells.null_count == len(cells) for cells in columns):
        return np.zeros(table.num_rows, dtype=bool)
    if isinstance(constraint, Range):
        return _outside_range(columns[0], constraint)
    if isinstance(constraint, AtMost):
        return _out_of_order(columns[0], columns[1], constraint)
    return _unlisted_pairs(columns[0], columns[1], constraint)


def require_mostly_met(table: pa.Table, constraints: Sequence[Constraint]) -> None:
    """A few real rows may be entry errors, but most of them breaking a rule is a wrong rule."""
    for constraint in constraints:
        broken = int(breaks(table, constraint).sum())
        if broken > table.num_rows / 2:
            raise _error(constraint, f"{broken:,} of {table.num_rows:,} real rows break it")


def _outside_range(cells: pa.Array, constraint: Range) -> np.ndarray:
    outside = np.zeros(len(cells), dtype=bool)
    is_date = pa.types.is_date(cells.type) or pa.types.is_timestamp(cells.type)
    for bound, is_beyond in ((constraint.min, np.less), (constraint.max, np.greater)):
        if isinstance(bound, date) and is_date:
            days = cells.cast(pa.date32(), safe=False)
            outside |= is_beyond(
                to_numbers(days), (bound - date(1970, 1, 1)) / timedelta(seconds=1)
            )
        elif isinstance(bound, float) and is_number(cells.type):
            as_stored = np.float32(bound) if cells.type == pa.float32() else bound
            outside |= is_beyond(to_numbers(cells), as_stored)
        elif bound is not None:
            raise _error(constraint, f"its bounds do not suit a column of type {cells.type}")
    return outside


def _out_of_order(smaller: pa.Array, larger: pa.Array, constraint: AtMost) -> np.ndarray:
    if not any(test(smaller.type) and test(larger.type) for test in (is_number, is_time)):
        raise _error(constraint, "it needs two columns of numbers or two of dates")
    return to_numbers(smaller) > to_numbers(larger)


def _unlisted_pairs(first: pa.Array, second: pa.Array, constraint: AllowedPairs) -> np.ndarray:
    rows, listed = [], []
    for cells, values in zip((first, second), zip(*constraint.allowed, strict=True), strict=True):
        codes, distinct = to_codes(cells)
        rows.append(codes)
        listed.append(places_in(_typed(values, cells.type, constraint), distinct))
    span = len(second) + 1
    is_listed = np.isin(rows[0] * span + rows[1], listed[0] * span + listed[1])
    return ~is_listed & (rows[0] >= 0) & (rows[1] >= 0)


def _typed(values: Sequence[Cell], kind: pa.DataType, constraint: Constraint) -> pa.Array:
    try:
        return pa.array([pa.scalar(value).cast(kind) for value in values], kind)
    except pa.ArrowException:
        raise _error(constraint, f"a listed value does not suit a column of type {kind}") from None


def _error(constraint: Constraint, problem: str) -> WardflowError:
    names = " and ".join(f'"{name}"' for name in constraint.columns)
    return WardflowError(f"The constraint on {names}: {problem}. Correct it or remove it.")
