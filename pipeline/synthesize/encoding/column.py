"""One column as a level (a category, a spike, missing, or "some other number") and a quantile."""

import base64
from typing import Annotated, Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.lib.stride_tricks import sliding_window_view
from pydantic import BaseModel, PlainSerializer, PlainValidator

from pipeline.synthesize.cells import from_numbers, places_in, to_codes, to_numbers
from pipeline.synthesize.encoding.histogram import Histogram
from pipeline.synthesize.patients import count_holders, count_patients, shared_limits

# A numeric column with few values is learnt value by value, if the table has the rows for it.
_MAX_DISCRETE_VALUES, _ROWS_PER_LEVEL = 24, 150
_MAX_SPIKES, _SPIKE_RATIO, _SPIKE_SHARE = 80, 4, 0.25


def _array_to_text(values: pa.Array) -> str:
    sink = pa.BufferOutputStream()
    table = pa.table({"values": values})
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    return base64.b64encode(sink.getvalue()).decode()


def _array_from_text(stored: Any) -> pa.Array:
    if isinstance(stored, pa.Array):
        return stored
    values = pa.ipc.open_stream(base64.b64decode(stored)).read_all()["values"].combine_chunks()
    values.validate(full=True)
    return values


StoredArray = Annotated[Any, PlainValidator(_array_from_text), PlainSerializer(_array_to_text)]


class ColumnCodec(BaseModel):
    """`values` are the levels, each held by k patients. A histogram adds one level after them."""

    values: StoredArray
    is_ordered: bool = False
    histogram: Histogram | None = None
    fallback: int = 0
    rare_cells: int = 0

    @classmethod
    def of_categories(cls, cells: pa.Array, patients: np.ndarray, k: int) -> Self:
        """Rare categories are pooled with missing."""
        codes, distinct = to_codes(cells)
        common = distinct.filter(count_holders(codes, patients, len(distinct)) >= k)
        is_pooled = places_in(cells, common) < 0
        values = _with_missing(common, patients[is_pooled], k)
        codec = cls(values=values, rare_cells=int(is_pooled.sum()) - cells.null_count)
        return codec._with_fallback(cells)

    @classmethod
    def of_numbers(cls, cells: pa.Array, patients: np.ndarray, k: int) -> Self:
        """Spikes, such as the zeros of a count, are levels. The rest goes into the histogram
        or, if too few patients have it, to the nearest spike."""
        numbers = to_numbers(cells)
        codes, distinct = to_codes(cells)
        by_value = count_holders(codes, patients, len(distinct))
        spikes = distinct.take(_spikes(to_numbers(distinct), by_value, k))
        is_rest = (codes >= 0) & (places_in(cells, spikes) < 0)
        rest, holders = numbers[is_rest], patients[is_rest]
        limits = shared_limits(rest, holders, k)
        histogram = Histogram.fit(rest, holders, limits, k, cells.type) if limits else None
        is_pooled = (codes < 0) | (is_rest & (limits is None and len(spikes) == 0))
        rare = (rest < limits.low) | (rest > limits.high) if limits else is_rest
        values = _with_missing(spikes, patients[is_pooled], k)
        codec = cls(values=values, is_ordered=True, histogram=histogram, rare_cells=int(rare.sum()))
        return codec._with_fallback(cells)

    @property
    def level_count(self) -> int:
        return len(self.values) + (self.histogram is not None)

    def levels_of(self, cells: pa.Array) -> np.ndarray:
        levels = places_in(cells, self.values)
        is_rest = (levels < 0) & cells.is_valid().to_numpy(zero_copy_only=False)
        if self.histogram:
            levels[is_rest] = len(self.values)
        elif self.is_ordered and len(spikes := to_numbers(self.values.drop_null())):
            midpoints = spikes[:-1] / 2 + spikes[1:] / 2
            levels[is_rest] = np.searchsorted(midpoints, to_numbers(cells.filter(is_rest)))
        return np.where(levels < 0, self.fallback, levels)

    def quantile_ranges(self, cells: pa.Array) -> tuple[np.ndarray, np.ndarray]:
        """Where in the histogram each cell lies. A cell outside it may be anywhere."""
        assert self.histogram
        numbers = to_numbers(cells)
        is_rest = (places_in(cells, self.values) < 0) & ~np.isnan(numbers)
        lowest, highest = self.histogram.quantile_ranges(numbers)
        return np.where(is_rest, lowest, 0), np.where(is_rest, highest, 1)

    def decode(self, levels: np.ndarray, quantiles: np.ndarray | None) -> pa.Array:
        is_rest = levels == len(self.values)
        listed = self.values.take(pa.array(levels, mask=is_rest))
        if self.histogram is None or quantiles is None:
            return listed
        rest = from_numbers(self.histogram.numbers_at(quantiles), self.values.type)
        return pc.if_else(is_rest, rest, listed)

    def _with_fallback(self, cells: pa.Array) -> Self:
        """Cells without a level get missing if there is such a level, else the commonest."""
        self.fallback = self.level_count
        counts = np.bincount(self.levels_of(cells), minlength=self.level_count)
        commonest = int(counts[: self.level_count].argmax())
        self.fallback = len(self.values) - 1 if self.values.null_count else commonest
        return self


def _with_missing(values: pa.Array, pooled_patients: np.ndarray, k: int) -> pa.Array:
    if count_patients(pooled_patients) < k:
        return values
    return pa.concat_arrays([values, pa.nulls(1, values.type)])


def _spikes(values: np.ndarray, holders: np.ndarray, k: int) -> np.ndarray:
    """The places of the values that a smooth curve would miss."""
    total = holders.sum()
    affordable = max(2, total // _ROWS_PER_LEVEL)
    if len(holders) <= min(_MAX_DISCRETE_VALUES, affordable):
        return np.flatnonzero(holders >= k)
    adjacent = np.median(sliding_window_view(np.pad(holders, 3, "reflect"), 7), axis=1)
    stands_out = holders >= _SPIKE_RATIO * adjacent + k
    # Tariffs and doses are a list of amounts with nothing in between, and each has its own meaning.
    gaps = np.diff(values)
    is_apart = np.minimum(np.append(np.inf, gaps), np.append(gaps, np.inf)) > 3 * gaps.min()
    if np.count_nonzero(is_apart & (holders >= k)) <= min(_MAX_SPIKES, affordable):
        stands_out |= is_apart
    spikes = np.flatnonzero((stands_out | (holders >= _SPIKE_SHARE * total)) & (holders >= k))
    return np.sort(spikes[np.argsort(-holders[spikes], kind="stable")[:_MAX_SPIKES]])
