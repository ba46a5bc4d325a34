"""Cutting nodes until no cut is allowed, greedily or looking ahead."""

import math
from typing import Any, NamedTuple

import numpy as np

from pipeline.anonymize.kernels.boxes import row_loss
from pipeline.anonymize.kernels.compiling import inlined, kernel, pasted
from pipeline.anonymize.kernels.cuts import both_protected, find_cuts, goes_left
from pipeline.anonymize.kernels.layout import (
    ALL_COLUMNS,
    NODE,
    Boxes,
    Models,
    Search,
    Space,
    Tallies,
)

# Peeling a few points off again and again would take quadratic time. After this many such cuts
# in a row, one cut goes through the median.
MAX_LOPSIDED = 16
LOPSIDED_RATIO = 32


class Plan(NamedTuple):
    median: bool
    sample: int  # nodes with twice as many points choose their cut from this many
    leave_below: int  # nodes with fewer points are left for a later call
    look_below: int  # nodes with fewer points try several cuts to the end
    trials: int


@kernel
def _split(space: Space, cut: Any, start: int, end: int) -> int:
    """Move the cut's left side to the front of the node and return where it ends."""
    back = end - 1
    for front in range(start, end):
        if front > back:
            break
        if goes_left(space, cut, front):
            continue
        while back > front and not goes_left(space, cut, back):
            back -= 1
        _swap(space, front, back)
        back -= 1
    return back + 1


@inlined
def _swap(space: Space, one: int, other: int) -> None:
    here, there = space.coordinates[one], space.coordinates[other]
    for lane in range(len(here)):
        here[lane], there[lane] = there[lane], here[lane]
    a, b = space.points[one], space.points[other]
    a.rows, b.rows = b.rows, a.rows
    a.patients, b.patients = b.patients, a.patients
    a.mass, b.mass = b.mass, a.mass
    a.first_row, b.first_row = b.first_row, a.first_row


@inlined
def _push_sides(
    pending: np.ndarray, top: int, start: int, middle: int, end: int, lopsided: int
) -> int:
    left_is_smaller = middle - start < end - middle
    left, right = pending[top + left_is_smaller], pending[top + 1 - left_is_smaller]
    left.start, left.end, right.start, right.end = start, middle, middle, end
    peeled = LOPSIDED_RATIO * min(middle - start, end - middle) < end - start
    pending[top].lopsided = lopsided + 1 if peeled else 0
    pending[top + 1].lopsided = 0
    return top + 2


@pasted
def _finish_greedily(
    space: Space,
    models: Models,
    boxes: Boxes,
    tallies: Tallies,
    search: Search,
    start: int,
    middle: int,
    end: int,
    give_up_at: float,
) -> float:
    """The loss of cutting at `middle` and taking the cheapest cut ever after."""
    pending, cuts, total = search.pending[1], search.cuts[1], 0.0
    top = _push_sides(pending, 0, start, middle, end, 0)
    while top and total < give_up_at:
        top -= 1
        start, end, lopsided = pending[top].start, pending[top].end, pending[top].lopsided
        median = lopsided >= MAX_LOPSIDED
        best = find_cuts(space, models, boxes, tallies, cuts, start, end, median, False)
        if best < 0:
            total += float(row_loss(boxes, NODE, space, ALL_COLUMNS)) * boxes.counts[NODE].rows
        else:
            middle = _split(space, cuts[best], start, end)
            top = _push_sides(pending, top, start, middle, end, lopsided)
    return total


@pasted
def _look_ahead(
    space: Space,
    models: Models,
    boxes: Boxes,
    tallies: Tallies,
    search: Search,
    start: int,
    end: int,
    trials: int,
) -> int:
    """Of the node's cheapest few cuts, the one that ends in the least loss."""
    cuts, best, lowest = search.cuts[0], 0, math.inf
    for _ in range(trials):
        candidate = 0
        for column in range(len(cuts)):
            if cuts[column].cost < cuts[candidate].cost:
                candidate = column
        if cuts[candidate].cost == math.inf:
            break
        cuts[candidate].cost = math.inf
        middle = _split(space, cuts[candidate], start, end)
        total = _finish_greedily(space, models, boxes, tallies, search, start, middle, end, lowest)
        if total < lowest:
            best, lowest = candidate, total
    return best


@pasted
def _cut_by_sample(
    space: Space,
    models: Models,
    boxes: Boxes,
    tallies: Tallies,
    cuts: np.ndarray,
    start: int,
    end: int,
    sample: int,
) -> int:
    """Choose a big node's cut from some of its points. A side with k of those has k of all."""
    for taken in range(1, sample):
        _swap(space, start + taken, start + taken * (end - start) // sample)
    best = find_cuts(space, models, boxes, tallies, cuts, start, start + sample, False, False)
    if best < 0 or not len(models.sensitive):
        return best
    return best if both_protected(space, models, tallies, cuts[best], start, end) else -1


@pasted
def grow(
    space: Space,
    models: Models,
    boxes: Boxes,
    tallies: Tallies,
    search: Search,
    plan: Plan,
    start: int,
    end: int,
    begins_class: np.ndarray,
) -> None:
    """Cut the points from `start` to `end`, marking the first point of each new class."""
    pending, cuts, top = search.pending[0], search.cuts[0], 1
    pending[0].start, pending[0].end, pending[0].lopsided = start, end, 0
    while top:
        top -= 1
        start, end, lopsided = pending[top].start, pending[top].end, pending[top].lopsided
        if end - start < plan.leave_below:
            continue
        median = plan.median or lopsided >= MAX_LOPSIDED
        look = end - start < plan.look_below and not median
        best = -1
        if end - start >= 2 * plan.sample and not median and not look:
            best = _cut_by_sample(space, models, boxes, tallies, cuts, start, end, plan.sample)
        if best < 0:
            best = find_cuts(space, models, boxes, tallies, cuts, start, end, median, look)
        if best < 0:
            continue
        # Below 3k patients this cut is the last, and its cost is already the final loss.
        if look and boxes.counts[NODE].patients >= 3 * models.k:
            best = _look_ahead(space, models, boxes, tallies, search, start, end, plan.trials)
        middle = _split(space, cuts[best], start, end)
        begins_class[middle] = True
        top = _push_sides(pending, top, start, middle, end, lopsided)
