"""Columns as numbers or codes, read the same way in every table of a comparison."""

from collections.abc import Collection, Iterable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.anonymize.keys import Codes, combine, dense, rank
from pipeline.anonymize.values import as_arrow, as_numbers, as_ranks, natural_kind
from pipeline.errors import WardflowError, closest
from pipeline.files.numbers import is_number as looks_like_number

Frame = Any  # an Arrow table or a pandas DataFrame

MAX_ROWS = 10_000_000
MAX_COLUMNS = 2_500
_ROWS_JUDGED = 1_000
_CODE = r"^(0\d|[A-Z]\d)"  # as 038 and V57 among diagnoses


def require_columns(table: pa.Table, names: Iterable[str], role: str) -> None:
    for name in names:
        if name not in table.column_names:
            hint = closest(name, table.column_names)
            raise WardflowError(f'{role}: column "{name}" is not in the table{hint}.')


def require_patient_keys(table: pa.Table, column: str) -> None:
    if empty := table[column].null_count:
        raise WardflowError(
            f'Column "{column}" is empty in {empty:,} rows. Give every row its patient.'
        )


def require_usable(table: pa.Table, called: str) -> None:
    if not len(table):
        raise WardflowError(f"{called} has no rows.")
    if len(table) > MAX_ROWS or table.num_columns > MAX_COLUMNS:
        raise WardflowError(
            f"{called} has {len(table):,} rows and {table.num_columns:,} columns; the limits are "
            f"{MAX_ROWS:,} and {MAX_COLUMNS:,}. Use a sample of its patients, or fewer columns."
        )
    for name, column in zip(table.column_names, table.columns, strict=True):
        if not _is_plain(column):
            raise WardflowError(
                f'{called} holds {column.type} in column "{name}". Only numbers, dates, flags and '
                "text can be evaluated. Convert it, or leave it out with --drop."
            )


def _is_plain(column: pa.ChunkedArray) -> bool:
    if is_number(column.type):
        return column.type != pa.float16()
    try:
        as_text(column)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        return False
    return True


def refuse_spoilt_numbers(table: pa.Table, categorical: Collection[str]) -> None:
    """One "<0.5" would turn a measure into categories, or have it left out as free text."""
    for name, column in zip(table.column_names, table.columns, strict=True):
        if column.type != pa.string() or name in categorical:
            continue
        if (pc.mean(looks_like_number(column[:_ROWS_JUDGED])).as_py() or 0) <= 0.9:
            continue
        stray = pc.sum(pc.invert(looks_like_number(column))).as_py()
        if stray and not pc.any(pc.match_substring_regex(column, _CODE)).as_py():
            raise WardflowError(
                f'Column "{name}" holds numbers, but text in {stray:,} of its cells. Correct or '
                "empty those, or declare the column categorical."
            )


def released_as(name: str, version: pa.Table) -> list[str]:
    """The columns that stand for an original one: itself, its two bounds, or none."""
    for names in ([name], [f"{name}_min", f"{name}_max"]):
        if all(version.schema.get_field_index(part) >= 0 for part in names):
            return names
    return []


def feature_name(name: str) -> str:
    """Keeps the encoder from reading original columns such as bp_min and bp_max as one range."""
    return f"{name}." if name.endswith("_min") else name


def as_features(version: pa.Table, originals: Iterable[str]) -> pa.Table:
    """What a version of a table holds of the original columns, named for the encoder."""
    return pa.table(
        {
            feature_name(name) + part.removeprefix(name): version[part]
            for name in originals
            for part in released_as(name, version)
        }
    )


def is_number(kind: pa.DataType) -> bool:
    """Dates count as numbers, since they have an order and distances."""
    return natural_kind(kind) != "category"


def numbers(column: pa.ChunkedArray) -> np.ndarray:
    """Floats, with NaN for what is missing or infinite."""
    values = as_numbers(column)
    return np.where(np.isfinite(values), values, np.nan)


def as_text(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Text in which 1 and 1.0 agree and NaN is missing."""
    if pa.types.is_floating(column.type):
        column = pc.if_else(pc.is_nan(column), None, column)
    return column.cast(pa.string())


def codes(*columns: pa.ChunkedArray) -> Codes:
    """A code for each row of the columns laid end to end, 0 where the value is missing."""
    if len({column.type for column in columns}) > 1:
        columns = tuple(pa.chunked_array([numbers(column)]) for column in columns)
    joined = pa.chunked_array([part for c in columns for part in c.chunks], columns[0].type)
    if pa.types.is_nested(joined.type):
        joined = _sets_as_text(joined.cast(pa.large_list(pa.large_string())).combine_chunks())
    ranks = as_ranks(joined)
    return Codes(ranks, int(ranks.max(initial=0)) + 1)


def _sets_as_text(sets: pa.LargeListArray) -> pa.ChunkedArray:
    # Joining a set that holds a null gives null, which would make unlike sets alike.
    filled = pa.LargeListArray.from_arrays(sets.offsets, sets.values.fill_null("\x00"))
    return pa.chunked_array([pc.binary_join(filled, pa.scalar("\x1f", pa.large_string()))])


def row_codes(*tables: pa.Table) -> np.ndarray:
    """Codes from 0 up for the rows of the tables laid end to end, equal for equal rows."""
    columns = (codes(*(table[name] for table in tables)) for name in tables[0].column_names)
    return combine(columns, sum(map(len, tables))).values


def dense_ids(ids: Any) -> np.ndarray:
    """Any ids as integers from 0 up."""
    if isinstance(ids, np.ndarray) and ids.dtype.kind == "i":
        return dense(rank(ids.astype(np.int64))).values
    return dense(codes(ids if isinstance(ids, pa.ChunkedArray) else pa.chunked_array([ids]))).values


def representatives(ids: np.ndarray) -> np.ndarray:
    """One row of each dense id."""
    rows = np.empty(ids.max() + 1, np.int64)
    rows[ids] = np.arange(len(ids))
    return rows


def sample_places(rows: int, limit: int, seed: int) -> np.ndarray:
    """At most `limit` positions in order, drawn without replacement."""
    if rows <= limit:
        return np.arange(rows)
    return np.sort(np.random.default_rng(seed).choice(rows, limit, False))


def sample_rows(table: pa.Table, limit: int, seed: int = 0) -> pa.Table:
    return table if len(table) <= limit else table.take(sample_places(len(table), limit, seed))


def conform(
    real: Frame, other: Frame, categorical: Collection[str] = (), name: str = "the synthetic table"
) -> tuple[pa.Table, pa.Table]:
    """Both tables with the real one's columns, each either numbers in both or text in both."""
    real, other = as_arrow(real), as_arrow(other)
    _require_same_columns(real.column_names, other.column_names, name)
    require_usable(real, "The real table")
    require_usable(other, name[0].upper() + name[1:])
    pairs = {}
    for column in real.column_names:
        try:
            pairs[column] = _conform_column(real[column], other[column], column in categorical)
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
            raise WardflowError(
                f'Column "{column}" is {real[column].type} in the real table, but {name} holds '
                f"{other[column].type} that cannot be read as that. Write it the same way in both, "
                "or drop it."
            ) from None
    return (
        pa.table({column: pair[0] for column, pair in pairs.items()}),
        pa.table({column: pair[1] for column, pair in pairs.items()}),
    )


def _conform_column(
    real: pa.ChunkedArray, other: pa.ChunkedArray, categorical: bool
) -> tuple[pa.ChunkedArray, pa.ChunkedArray]:
    kinds = natural_kind(real.type), natural_kind(other.type)
    if set(kinds) == {"date", "number"}:
        raise pa.ArrowInvalid("numbers are not dates")
    if kinds[0] == "date" or pa.types.is_boolean(real.type):
        other = other.cast(real.type, safe=False)
    elif kinds == ("number", "category") and (not categorical or pa.types.is_boolean(other.type)):
        other = other.cast(pa.float64())
    if categorical or kinds[0] == "category":
        return as_text(real), as_text(other)
    return real, other


def _require_same_columns(real: list[str], other: list[str], name: str) -> None:
    lacking = [column for column in real if column not in other]
    extra = [column for column in other if column not in real]
    faults = []
    if lacking:
        faults.append(f"lacks {_quoted(lacking)}{closest(lacking[0], extra)}")
    if extra:
        faults.append(f"has {_quoted(extra)}, which the real table lacks")
    if faults:
        raise WardflowError(
            f"The columns differ: {name} {' and '.join(faults)}. "
            "Rename them to match, or leave them out with --drop."
        )


def _quoted(names: list[str]) -> str:
    more = f" and {len(names) - 5:,} more" if len(names) > 5 else ""
    return ", ".join(f'"{name}"' for name in names[:5]) + more
