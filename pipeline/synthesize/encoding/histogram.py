"""The quantile transform of a numeric column, kept as bins so that it holds no one's extreme."""

from typing import Self

import numpy as np
import pyarrow as pa
from pydantic import BaseModel

from pipeline.synthesize.cells import is_time
from pipeline.synthesize.patients import Limits, count_holders

_TARGET_BINS = 400
_NUMBER_STEPS = (1, 0.1, 0.01, 1e-3, 1e-4, 1e-5, 1e-6)
_SECOND_STEPS = (86_400, 3600, 60, 1, 1e-3, 1e-6)


class Histogram(BaseModel):
    """Bin i holds real values from `firsts[i]` up and emits values from `lows[i]` to `highs[i]`.

    What it emits is rounded to `steps[i]`, the precision of its real values (0 for none), so an
    age recorded in months for infants and in years for adults comes out that way.
    """

    limits: Limits
    firsts: list[float]
    lows: list[float]
    highs: list[float]
    steps: list[float]
    edges: list[float]

    @classmethod
    def fit(
        cls, numbers: np.ndarray, patients: np.ndarray, limits: Limits, k: int, kind: pa.DataType
    ) -> Self:
        inside = (numbers >= limits.low) & (numbers <= limits.high)
        values, codes = np.unique(numbers[inside], return_inverse=True)
        holders = count_holders(codes, patients[inside], len(values))
        bin_size = max(k, int(holders.sum()) // _TARGET_BINS)
        is_common = holders >= bin_size
        starts = _bin_starts(holders, is_common, bin_size)
        firsts, lasts = values[starts], values[np.append(starts[1:], len(values)) - 1]
        margins = np.where(is_common[starts], 0, _half_the_nearer_gap(firsts, lasts))
        counts = np.bincount(_bin_of(numbers, firsts), minlength=len(starts))
        return cls(
            limits=limits,
            firsts=firsts.tolist(),
            lows=np.maximum(firsts - margins, limits.low).tolist(),
            highs=np.minimum(lasts + margins, limits.high).tolist(),
            steps=np.minimum.reduceat(_precision(values, kind), starts).tolist(),
            edges=(np.append(0, np.cumsum(counts)) / len(numbers)).tolist(),
        )

    def quantile_ranges(self, numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The lowest and highest quantile of each number's bin."""
        bins, edges = _bin_of(numbers, np.array(self.firsts)), np.array(self.edges)
        return edges[bins], edges[bins + 1]

    def numbers_at(self, quantiles: np.ndarray) -> np.ndarray:
        edges = np.array(self.edges)
        bins = _bin_of(quantiles, edges[:-1])
        lows, highs, steps = np.array([self.lows, self.highs, self.steps])[:, bins]
        within = (quantiles - edges[bins]) / (edges[bins + 1] - edges[bins])
        return np.clip(_round_to(lows + within * (highs - lows), steps), *self.limits)


def _bin_of(numbers: np.ndarray, firsts: np.ndarray) -> np.ndarray:
    return np.maximum(np.searchsorted(firsts, numbers, side="right") - 1, 0)


def _bin_starts(holders: np.ndarray, is_common: np.ndarray, bin_size: int) -> np.ndarray:
    """A common value is a bin of its own; the others share bins of about `bin_size` patients."""
    filled = (np.cumsum(holders) - holders) // bin_size
    return np.flatnonzero((np.diff(filled, prepend=-1) > 0) | is_common)


def _half_the_nearer_gap(firsts: np.ndarray, lasts: np.ndarray) -> np.ndarray:
    """Widening a bin by this blurs a lone rare value without reaching across an empty stretch."""
    gaps = firsts[1:] - lasts[:-1]
    if not len(gaps):
        return np.zeros(1)
    return np.minimum(np.append(np.inf, gaps), np.append(gaps, np.inf)) / 2


def _precision(values: np.ndarray, kind: pa.DataType) -> np.ndarray:
    """The coarsest step that each value is a multiple of, or 0. Whole numbers share one step."""
    if not is_time(kind) and (values % 1 == 0).all() and np.abs(values).max() < 2**53:
        return np.full(len(values), np.gcd.reduce(values.astype(np.int64)), dtype=float)
    tolerance = 4 * np.finfo(np.float32 if kind == pa.float32() else np.float64).eps
    precision = np.zeros(len(values))
    for step in reversed(_SECOND_STEPS if is_time(kind) else _NUMBER_STEPS):
        rounded = _round_to(values, np.full(len(values), step))
        precision[np.abs(rounded - values) <= tolerance * np.abs(values)] = step
    return precision


def _round_to(numbers: np.ndarray, steps: np.ndarray) -> np.ndarray:
    units = np.where(steps > 0, steps, 1)
    # Dividing by 10 gives the float nearest to 0.3; multiplying by 0.1 does not.
    whole, parts = np.maximum(units, 1), np.maximum(np.rint(1 / units), 1)
    with np.errstate(over="ignore"):
        rounded = np.rint(numbers * parts / whole) * whole / parts + 0.0
    return np.where((steps > 0) & np.isfinite(rounded), rounded, numbers)
