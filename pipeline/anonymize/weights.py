"""How much each quasi-identifier's detail is worth.

GIL prices a step by the column's extent, so detail is cheapest in long tails and among many
categories, which is often where the signal lies. Given a target, such columns get more weight.
"""

import numpy as np
import pyarrow as pa

from pipeline.anonymize.axes import Axis, OrderedAxis, RangeAxis, SetAxis
from pipeline.anonymize.keys import Codes, dense, rank, sort_order
from pipeline.anonymize.membership import Membership
from pipeline.anonymize.policy import MondrianPolicy
from pipeline.anonymize.values import as_ranks, kind_of

MAX_ROWS_READ = 100_000
BINS = 32
MAX_OUTCOMES = 8
# An effect must stand this many standard errors above chance to count.
CAUTION = 3


def column_weights(
    axes: list[Axis], table: pa.Table, points: Membership, policy: MondrianPolicy
) -> np.ndarray:
    weights = np.ones(len(axes))
    if policy.target is not None and policy.effort != "median" and not policy.weights:
        outcomes = _outcomes(table[policy.target], policy.target, policy)
        rows = _sample(points, outcomes)
        outcomes = dense(Codes(outcomes.values[rows], outcomes.bound))
        worth = np.array([_worth(axis, axis.positions(rows), outcomes) for axis in axes])
        if worth.any():
            weights += worth / worth.mean()
    weights *= [policy.weights.get(axis.column.name, 1.0) for axis in axes]
    return weights / weights.max()


def _sample(points: Membership, outcomes: Codes) -> np.ndarray:
    """Rows at even steps through their values, so that the source's order plays no part."""
    by_outcome = sort_order(Codes(outcomes.values[points.rows], outcomes.bound))
    return points.rows[by_outcome[:: len(by_outcome) // MAX_ROWS_READ + 1]]


def _outcomes(target: pa.ChunkedArray, name: str, policy: MondrianPolicy) -> Codes:
    """The target's commonest values, or its quantiles if it is a measurement."""
    codes = dense(rank(as_ranks(target)))
    if kind_of(name, target.type, policy) != "category":
        return _binned(codes, MAX_OUTCOMES)
    by_frequency = np.argsort(np.argsort(-np.bincount(codes.values), kind="stable"))
    return dense(Codes(np.minimum(by_frequency, MAX_OUTCOMES - 1)[codes.values], MAX_OUTCOMES))


def _binned(codes: Codes, bins: int) -> Codes:
    if codes.bound <= bins:
        return codes
    counts = np.bincount(codes.values)
    bin_of_code = (np.cumsum(counts) - counts) * bins // len(codes.values)
    return dense(Codes(bin_of_code[codes.values], bins))


def _worth(axis: Axis, positions: np.ndarray, outcomes: Codes) -> float:
    """The column's effect on the target, for each unit of GIL between two typical rows."""
    values = dense(rank(positions))
    if isinstance(axis, RangeAxis | OrderedAxis):
        values, distance = _binned(values, BINS), positions.std()
    else:
        distance = 1 - np.square(np.bincount(values.values) / len(positions)).sum()
        # Even among thousands of categories, pairing two rows costs something.
        distance /= min(axis.extent, BINS) if isinstance(axis, SetAxis) else 1
    effect = _association(values, outcomes)
    return effect / distance if effect else 0.0


def _association(values: Codes, outcomes: Codes) -> float:
    """The phi coefficient, less what chance would give."""
    rows, shape = len(values.values), (values.bound, outcomes.bound)
    cells = values.values * outcomes.bound + outcomes.values
    seen = np.bincount(cells, minlength=shape[0] * shape[1]).reshape(shape)
    expected = np.outer(seen.sum(axis=1), seen.sum(axis=0)) / rows
    freedom = (shape[0] - 1) * (shape[1] - 1)
    excess = (
        (np.square(seen - expected) / expected).sum() - freedom - CAUTION * (2 * freedom) ** 0.5
    )
    return (max(excess, 0) / rows) ** 0.5 if freedom else 0.0
