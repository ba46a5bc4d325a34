"""How the values of a column are read: as numbers, as dates or as categories."""

import datetime
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.anonymize.policy import MondrianPolicy
from pipeline.errors import WardflowError, closest

Kind = Literal["number", "date", "category"]

EPOCH = datetime.date(1970, 1, 1)
OPEN_DAYS = ((datetime.date.min - EPOCH).days, (datetime.date.max - EPOCH).days)


def as_arrow(frame: Any, columns: Sequence[str] | None = None) -> pa.Table:
    """A pandas or Arrow table, or just the named columns of it, as Arrow."""
    names = frame.column_names if isinstance(frame, pa.Table) else list(map(str, frame.columns))
    wanted = names if columns is None else columns
    for name in wanted:
        if name not in names:
            raise WardflowError(f'Column "{name}" is not in the table{closest(name, names)}.')
        if names.count(name) > 1:
            raise WardflowError(f'Two columns are named "{name}". Rename one.')
    if isinstance(frame, pa.Table):
        return frame.select(wanted)
    return pa.table({name: _from_pandas(frame.iloc[:, names.index(name)]) for name in wanted})


def _from_pandas(series: Any) -> pa.Array:
    try:
        return pa.array(series, from_pandas=True)
    except (pa.ArrowException, OverflowError):
        raise WardflowError(
            f'Column "{series.name}" mixes types, such as numbers and text. Convert it to one.'
        ) from None


def natural_kind(data_type: pa.DataType) -> Kind:
    if pa.types.is_date(data_type) or pa.types.is_timestamp(data_type):
        return "date"
    numeric = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal)
    return "number" if any(test(data_type) for test in numeric) else "category"


def kind_of(name: str, data_type: pa.DataType, policy: MondrianPolicy) -> Kind:
    return "category" if name in policy.declared_categories else natural_kind(data_type)


def as_numbers(column: pa.ChunkedArray) -> np.ndarray:
    """float64 with NaN for missing. Dates count days from 1970; timestamps lose their time."""
    if natural_kind(column.type) == "date":
        column = column.cast(pa.date32(), safe=False).cast(pa.int32())
    return column.cast(pa.float64(), safe=False).to_numpy()


def as_bounds(column: pa.ChunkedArray) -> np.ndarray:
    """Released bounds as numbers, with open dates as -inf and +inf like open numbers."""
    bounds = as_numbers(column)
    if natural_kind(column.type) != "date":
        return bounds
    return np.select([bounds <= OPEN_DAYS[0], bounds >= OPEN_DAYS[1]], [-np.inf, np.inf], bounds)


def as_labels(column: pa.ChunkedArray) -> tuple[np.ndarray, list[str | None]]:
    """Each row's place in a sorted list of the categories as text. Place 0 is for missing."""
    places, distinct = distinct_values(column)
    texts = distinct.cast(pa.large_string())
    order = pc.sort_indices(texts).to_numpy()
    return _renumber(places, order), [None, *texts.take(order).to_pylist()]


def as_ranks(column: pa.ChunkedArray) -> np.ndarray:
    """Each row's place among the column's sorted values. Place 0 is for missing."""
    places, distinct = distinct_values(column)
    return _renumber(places, pc.sort_indices(distinct).to_numpy())


def distinct_values(column: pa.ChunkedArray) -> tuple[np.ndarray, pa.Array]:
    """The values that occur, and each row's index among them: -1 for missing."""
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    if pa.types.is_float16(column.type):  # Arrow cannot compute with it
        column = column.cast(pa.float32())
    if pa.types.is_floating(column.type):
        # Adding zero makes -0.0 and 0.0 one value.
        column = pc.if_else(pc.is_nan(column), None, pc.add(column, pa.scalar(0, column.type)))
    if pa.types.is_null(column.type):
        column = column.cast(pa.string())
    if column.type == pa.string_view():
        column = column.cast(pa.large_string())
    encoded = column.dictionary_encode().combine_chunks()
    return encoded.indices.fill_null(-1).to_numpy(), encoded.dictionary


def _renumber(places: np.ndarray, order: np.ndarray) -> np.ndarray:
    numbers = np.zeros(len(order) + 1, np.int32)
    numbers[order] = np.arange(1, len(order) + 1)
    return numbers.take(places)
