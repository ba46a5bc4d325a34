"""Arrow columns of any type as plain numbers or codes, and back."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

_TICKS_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_SECONDS_PER_DAY = 86_400


def is_number(kind: pa.DataType) -> bool:
    return pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)


def is_time(kind: pa.DataType) -> bool:
    return pa.types.is_temporal(kind) and not pa.types.is_interval(kind)


def is_ordered(kind: pa.DataType) -> bool:
    return is_number(kind) or is_time(kind)


def is_text(kind: pa.DataType) -> bool:
    return kind in (pa.string(), pa.large_string(), pa.string_view())


def plain(column: pa.ChunkedArray) -> pa.Array:
    """One array of a type that Arrow's kernels all take, with NaN and infinity as missing."""
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    if is_text(column.type) or pa.types.is_null(column.type):
        column = column.cast(pa.large_string())
    elif pa.types.is_decimal(column.type) and column.type.bit_width < 128:
        column = column.cast(pa.decimal128(column.type.precision, column.type.scale))
    elif pa.types.is_floating(column.type):
        column = column.cast(pa.float32()) if column.type == pa.float16() else column
        # Adding zero turns -0.0, which Arrow counts as a value of its own, into 0.0.
        column = pc.if_else(pc.is_finite(column), pc.add(column, pa.scalar(0, column.type)), None)
    return column.combine_chunks()


def to_codes(values: pa.Array) -> tuple[np.ndarray, pa.Array]:
    """The sorted distinct values, and each cell's place among them or -1 if it is missing."""
    distinct = values.unique().drop_null().sort()
    return places_in(values, distinct), distinct


def places_in(values: pa.Array, known: pa.Array) -> np.ndarray:
    """Each cell's place among the known values, or -1."""
    return pc.index_in(values, known).fill_null(-1).to_numpy().astype(np.int64)


def to_numbers(values: pa.Array) -> np.ndarray:
    """Floats, with NaN for missing. Dates and times become seconds."""
    if not is_time(values.type):
        return values.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    ticks = values.view(_tick_type(values.type))
    if pa.types.is_date32(values.type):
        return to_numbers(ticks) * _SECONDS_PER_DAY
    per_second = _ticks_per_second(values.type)
    if per_second > 10**6:  # A float holds an epoch's microseconds exactly, but not its nanoseconds
        ticks, per_second = pc.divide(ticks, 1000), 10**6
    return to_numbers(ticks) / per_second


def from_numbers(numbers: np.ndarray, kind: pa.DataType) -> pa.Array:
    """The inverse of `to_numbers`."""
    if pa.types.is_integer(kind):
        top = np.nextafter(np.iinfo(kind.to_pandas_dtype()).max + 1.0, 0)
        numbers = np.minimum(np.rint(numbers), top)
    if not is_time(kind):
        return pa.array(numbers, from_pandas=True).cast(kind, safe=False)
    if pa.types.is_date32(kind):
        return from_numbers(numbers / _SECONDS_PER_DAY, pa.int32()).view(kind)
    per_second = _ticks_per_second(kind)
    ticks = from_numbers(numbers * min(per_second, 10**6), _tick_type(kind))
    return (pc.multiply(ticks, 1000) if per_second > 10**6 else ticks).view(kind)


def _tick_type(kind: pa.DataType) -> pa.DataType:
    return pa.int32() if kind.bit_width == 32 else pa.int64()


def _ticks_per_second(kind: pa.DataType) -> int:
    return _TICKS_PER_SECOND["ms" if pa.types.is_date64(kind) else kind.unit]
