"""Each column's distribution before and after protection, in a few bars."""

from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BaseModel

from pipeline.anonymize.values import as_bounds, as_numbers, natural_kind

_MOST_COLUMNS = 24
_MOST_BARS = 8
_LARGEST_SAMPLE = 20_000
_MISSING, _OTHER = "(missing)", "(other)"


class Bar(BaseModel):
    label: str
    before: float
    after: float


class Distribution(BaseModel):
    column: str
    bars: list[Bar]


def compare_distributions(
    original: pa.Table, released: pa.Table, columns: list[str], k: int
) -> list[Distribution]:
    """A released range or set is spread evenly over its values."""
    before, after = _sample(original), _sample(released)
    return [
        Distribution(column=name, bars=_bars(name, before[name], after, k))
        for name in columns[:_MOST_COLUMNS]
    ]


def _sample(table: pa.Table) -> pa.Table:
    if table.num_rows <= _LARGEST_SAMPLE:
        return table
    return table.take(
        np.random.default_rng(0).choice(table.num_rows, _LARGEST_SAMPLE, replace=False)
    )


def _bars(name: str, before: pa.ChunkedArray, released: pa.Table, k: int) -> list[Bar]:
    if name not in released.column_names:
        values = as_numbers(before)
        ends = np.fmin.reduce(values), np.fmax.reduce(values)  # where an open range stops
        low, high = (as_bounds(released[f"{name}_{end}"]).clip(*ends) for end in ("min", "max"))
        width = high - low + _is_whole(before)
        return _number_bars(before, low + np.random.default_rng(0).random(len(low)) * width)
    after = released[name]
    if natural_kind(before.type) == "category" or natural_kind(after.type) == "category":
        return _category_bars(before, after, k)
    return _number_bars(before, as_numbers(after))


def _number_bars(column: pa.ChunkedArray, after: np.ndarray) -> list[Bar]:
    before = as_numbers(column)
    present, is_whole = before[~np.isnan(before)], _is_whole(column)
    starts = _bar_starts(present)

    def spread(values: np.ndarray) -> np.ndarray:
        bars = np.searchsorted(starts[1:], values, side="right")
        bars[np.isnan(values)] = len(starts)
        return np.bincount(bars, minlength=len(starts) + 1) / len(values)

    def text(value: float) -> str:
        return (
            str(np.datetime64(int(value), "D"))
            if pa.types.is_date(column.type)
            else f"{value:,.6g}"
        )

    labels = []
    for place, start in enumerate(starts):
        if place == len(starts) - 1:
            labels.append(text(start) + (" or more" if present.max() > start else ""))
            continue
        end = starts[place + 1] - is_whole
        if end == start:
            labels.append(text(start))
        else:  # the first bar does not start at the lowest value, which may be one patient's
            labels.append(f"{text(start) if place else 'up'} to {text(end)}")
    return [
        Bar(label=label, before=was, after=now)
        for label, was, now in zip([*labels, _MISSING], spread(before), spread(after), strict=True)
        if was or now
    ]


def _is_whole(column: pa.ChunkedArray) -> bool:
    return not pa.types.is_floating(column.type)


def _bar_starts(values: np.ndarray) -> np.ndarray:
    """Bars of about equal share. A common lowest value, usually zero, has one to itself."""
    if not len(values):
        return values
    is_lowest = values == values.min()
    if is_lowest.mean() > 1 / _MOST_BARS and not is_lowest.all():
        values, first = values[~is_lowest], [values.min()]
    else:
        first = []
    shares = np.arange(_MOST_BARS - 1) / (_MOST_BARS - 1)
    return np.unique([*first, *np.quantile(values, shares, method="lower")])


def _category_bars(before: pa.ChunkedArray, after: pa.ChunkedArray, k: int) -> list[Bar]:
    was, now = _weights(before), _weights(after)
    shown = [label for label, rows in (was + now).most_common(_MOST_BARS) if rows >= 2 * k]
    bars = [Bar(label=v, before=was[v] / len(before), after=now[v] / len(after)) for v in shown]
    if len(shown) < len(was + now):
        rest_before, rest_after = 1 - sum(b.before for b in bars), 1 - sum(b.after for b in bars)
        bars.append(Bar(label=_OTHER, before=max(rest_before, 0), after=max(rest_after, 0)))
    return bars


def _weights(column: pa.ChunkedArray) -> Counter[str]:
    weights = np.ones(len(column))
    if pa.types.is_nested(column.type):
        sizes = pc.list_value_length(column).to_numpy()
        column, weights = pc.list_flatten(column), np.repeat(1 / sizes, sizes)
    labels = column.cast(pa.string()).fill_null(_MISSING).combine_chunks().dictionary_encode()
    totals = np.bincount(labels.indices.to_numpy(), weights)
    return Counter(dict(zip(labels.dictionary.to_pylist(), totals.tolist(), strict=True)))
