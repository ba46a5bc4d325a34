"""Compares recent arrivals with earlier ones, column by column.

An alarm needs a change that is both large and far beyond chance. A night makes a few hundred
tests, so at the level below stationary data raises about one false alarm a century.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from scipy.special import bdtr

from pipeline.validate.finding import Finding

WINDOWS = (1, 7, 28)  # days; a break shows in the first, a slow change in the last
MEMORY_DAYS = 120
NOT_RECENT = MEMORY_DAYS * 1000

_CHANCE = 1e-7
_SMALLEST_CHANGE = 0.05
# The first release spans years, over which history columns grow by construction.
_SMALLEST_CHANGE_FROM_HISTORY = 0.25
_FEWEST_EARLIER = 200
_LARGEST_SAMPLE = 20_000
_MOST_CATEGORIES = 20

Shares = NDArray[np.bool_]  # one row per record, one column per property that it may have


def check_drift(table: pa.Table, days_since_arrival: NDArray[np.int64]) -> list[Finding]:
    """One finding on missing shares and one on distributions."""
    random = np.random.default_rng(0)
    missing: dict[str, str] = {}
    drifted: dict[str, str] = {}
    for window in WINDOWS:
        is_recent = days_since_arrival < window
        is_earlier = ~is_recent & (days_since_arrival < MEMORY_DAYS)
        smallest = _SMALLEST_CHANGE
        if is_earlier.sum() < _FEWEST_EARLIER:
            is_earlier, smallest = ~is_recent, _SMALLEST_CHANGE_FROM_HISTORY
        recent, earlier = (_sample(rows, random) for rows in (is_recent, is_earlier))
        if not len(recent) or not len(earlier):
            continue
        both = table.take(np.concatenate([recent, earlier]))
        for name, values in zip(both.column_names, both.columns, strict=True):
            present = values.is_valid().to_numpy()
            if change := _change(~present[:, None], len(recent), _SMALLEST_CHANGE):
                missing.setdefault(name, f"{name} ({change[1]:.0%} to {change[0]:.0%} missing)")
            properties = _properties(values.drop_null())
            if change := _change(properties, int(present[: len(recent)].sum()), smallest):
                points = abs(change[0] - change[1]) * 100
                drifted.setdefault(name, f"{name} (by {points:.0f} percentage points)")
    return [
        _finding("missing shares", "Values are missing about as often as before", missing),
        _finding("drift", "New records resemble earlier ones", drifted),
    ]


def _sample(rows: NDArray[np.bool_], random: np.random.Generator) -> NDArray[np.int64]:
    indices = np.flatnonzero(rows)
    return random.choice(indices, min(len(indices), _LARGEST_SAMPLE), replace=False)


def _properties(values: pa.ChunkedArray) -> Shares:
    """Being at most each decile, for numbers, or being each common category."""
    # Dates move on by nature.
    if not len(values) or pa.types.is_temporal(values.type):
        return np.zeros((len(values), 0), bool)
    if pa.types.is_integer(values.type) or pa.types.is_floating(values.type):
        numbers = values.to_numpy()
        return numbers[:, None] <= np.unique(np.quantile(numbers, np.linspace(0, 0.9, 10)))
    codes = pc.dictionary_encode(values.combine_chunks()).indices.to_numpy()
    return codes[:, None] == np.argsort(-np.bincount(codes))[:_MOST_CATEGORIES]


def _change(properties: Shares, recent: int, smallest: float) -> tuple[float, float] | None:
    """The recent and earlier share of the property that changed most, if it is alarming."""
    earlier = len(properties) - recent
    if not recent or not earlier:
        return None
    now, before = properties[:recent].sum(axis=0), properties[recent:].sum(axis=0)
    pooled = (now + before) / len(properties)
    # The binomial tail of the smaller sample: a cautious stand-in for Fisher's exact test.
    size, count = (recent, now) if recent <= earlier else (earlier, before)
    chance = np.minimum(bdtr(count, size, pooled), bdtr(size - count, size, 1 - pooled))
    change = np.where(chance < _CHANCE, np.abs(now / recent - before / earlier), 0)
    if change.max(initial=0) < smallest:
        return None
    largest = change.argmax()
    return now[largest] / recent, before[largest] / earlier


def _finding(name: str, description: str, changed: dict[str, str]) -> Finding:
    return Finding(
        name=name,
        stage="source",
        description=description,
        severity="warning",
        passed=not changed,
        observed=f"New records differ from earlier ones in {', '.join(changed.values())}."
        if changed
        else "No marked change.",
    )
