"""A date that closely follows another, as discharge follows admission, is learnt as the gap.

Two dates spread over years and days apart are too fine a pattern for a model to find.
"""

import numpy as np
import pyarrow as pa
from pydantic import BaseModel

from pipeline.synthesize.cells import from_numbers, to_numbers
from pipeline.synthesize.patients import Limits, shared_limits
from pipeline.synthesize.policy import AtMost

_MAX_RELATIVE_SPREAD = 0.25
_MAX_ANCHORS = 20


class Interval(BaseModel):
    """A column kept as its distance from `anchor`. `limits` are the column's own.

    Keeping within them could reverse the two dates, so an `order` that they have is a constraint.
    """

    anchor: str
    limits: Limits
    order: AtMost | None

    def gaps(self, cells: pa.Array, anchors: pa.Array) -> pa.Array:
        return from_numbers(to_numbers(cells) - to_numbers(anchors), pa.duration("us"))

    def restore(self, gaps: pa.Array, anchors: pa.Array, kind: pa.DataType) -> pa.Array:
        return from_numbers(np.clip(to_numbers(anchors) + to_numbers(gaps), *self.limits), kind)


def find_intervals(dates: dict[str, pa.Array], patients: np.ndarray, k: int) -> dict[str, Interval]:
    """For each column that has one, the closest anchor. An anchor comes before its followers."""
    seconds = {name: to_numbers(cells) for name, cells in dates.items()}
    intervals: dict[str, Interval] = {}
    anchors: list[str] = []
    for name in sorted(dates, key=lambda name: dates[name].null_count):
        limits = shared_limits(seconds[name], patients, k)
        if limits is None:
            continue
        own = seconds[name]
        spreads = {
            anchor: _spread(own - seconds[anchor])
            for anchor in anchors[-_MAX_ANCHORS:]
            if np.count_nonzero(np.isnan(seconds[anchor]) & ~np.isnan(own)) < k
        }
        closest = min(spreads, key=spreads.__getitem__, default=None)
        if closest is not None and spreads[closest] < _MAX_RELATIVE_SPREAD * _spread(own):
            order = _order(closest, name, own - seconds[closest], k)
            intervals[name] = Interval(anchor=closest, limits=limits, order=order)
        anchors.append(name)
    return intervals


def _order(anchor: str, follower: str, gaps: np.ndarray, k: int) -> AtMost | None:
    """The order of the two dates, if fewer than k rows break it and k or more bear it out."""
    before, after = np.count_nonzero(gaps < 0), np.count_nonzero(gaps > 0)
    if before < k <= after:
        return AtMost(column=anchor, at_most=follower)
    return AtMost(column=follower, at_most=anchor) if after < k <= before else None


def _spread(seconds: np.ndarray) -> float:
    low, high = np.nanquantile(seconds, [0.1, 0.9])
    return float(high - low)
