"""Finding a node's best allowed cut along each column.

A node is the points from `start` to `end`. They are dropped into at most 64 buckets by value, so
no node is ever sorted, and only the boundaries between buckets are priced. When the boundary that
is needed lies inside a bucket, the search zooms into that bucket.
"""

import math
from typing import Any

import numpy as np

from pipeline.anonymize.kernels.boxes import add_box, add_point, clear, expected_loss, row_loss
from pipeline.anonymize.kernels.compiling import inlined, kernel, pasted
from pipeline.anonymize.kernels.layout import BUCKETS, NODE, RUNNING, Boxes, Models, Space, Tallies
from pipeline.anonymize.kernels.models import protects_sensitive
from pipeline.anonymize.kernels.vectors import HIGH, LOW, PER_CATEGORY, lowest_bit

ONE = np.uint64(1)
# The first and last buckets take what lies outside the zoomed window.
STEPS = BUCKETS - 3
MAX_ZOOMS = 16
# Small enough to decide only between cuts of equal cost, for the more even one.
EVENNESS = 1e-9
ALLOWED, LEFT_SHORT, RIGHT_SHORT, EXPOSED = range(4)


@kernel
def find_cuts(
    space: Space,
    models: Models,
    boxes: Boxes,
    tallies: Tallies,
    cuts: np.ndarray,
    start: int,
    end: int,
    median: bool,
    every_column: bool,
) -> int:
    """Fill `cuts` and return the best one's index, or -1. The node is left in the box NODE."""
    clear(boxes, NODE)
    for point in range(start, end):
        add_point(boxes, NODE, space, point)
    best, lowest = -1, math.inf
    if boxes.counts[NODE].patients < 2 * models.k:
        return best
    for column in range(len(cuts)):
        cut = cuts[column]
        cut.column, cut.cost = column, math.inf
        to_beat = math.inf if every_column else lowest
        _search_column(space, models, boxes, tallies, cut, start, end, median, to_beat)
        if cut.cost < lowest:
            best, lowest = column, cut.cost
    return best


@inlined
def goes_left(space: Space, cut: Any, point: int) -> bool:
    return (cut.left >> np.uint64(_bucket(space, cut, point))) & ONE == ONE


@inlined
def _bucket(space: Space, cut: Any, point: int) -> int:
    value = space.coordinates[np.uint64(point), np.uint64(cut.column)]
    return int(min(max((value - cut.origin) * cut.scale + 1.5, 0.0), BUCKETS - 1.0))


@pasted
def _search_column(
    space: Space,
    models: Models,
    boxes: Boxes,
    tallies: Tallies,
    cut: Any,
    start: int,
    end: int,
    median: bool,
    to_beat: float,
) -> None:
    low, high = boxes.bounds[NODE, LOW, cut.column], boxes.bounds[NODE, HIGH, cut.column]
    is_set = space.weights[0, PER_CATEGORY, cut.column] > 0
    by_frequency = is_set and high - low <= STEPS
    for _ in range(MAX_ZOOMS):
        if low >= high:
            return
        cut.origin, cut.scale = low, STEPS / (np.float64(high) - low)
        used = _fill_buckets(space, boxes, cut, start, end)
        if by_frequency:
            _order_by_frequency(boxes, used)
        first, middle, last = _price_boundaries(space, models, boxes, cut.column, used, median)
        focus = boxes.order[middle]
        if (
            not median
            or boxes.bounds[focus, LOW, cut.column] == boxes.bounds[focus, HIGH, cut.column]
        ):
            place = _choose(space, models, boxes, tallies, cut, start, end, first, last, to_beat)
            focus = boxes.order[place] if place >= 0 else NODE
            if not by_frequency:
                cut.left = _with_lower_bits(cut.left)
        low, high = boxes.bounds[focus, LOW, cut.column], boxes.bounds[focus, HIGH, cut.column]
        for place in range(used):
            clear(boxes, boxes.order[place])
        if focus == NODE:
            return


@pasted
def _with_lower_bits(buckets: Any) -> Any:
    """Buckets that a sample left empty must also go to their side of a range."""
    for doubling in range(6):
        buckets |= buckets >> np.uint64(1 << doubling)
    return buckets


@pasted
def _fill_buckets(space: Space, boxes: Boxes, cut: Any, start: int, end: int) -> int:
    filled = np.uint64(0)
    for point in range(start, end):
        bucket = _bucket(space, cut, point)
        add_point(boxes, bucket, space, point)
        filled |= ONE << np.uint64(bucket)
    used = 0
    while filled:
        boxes.order[used] = lowest_bit(filled)
        filled &= filled - ONE
        used += 1
    return used


@pasted
def _order_by_frequency(boxes: Boxes, used: int) -> None:
    for unsorted in range(1, used):
        bucket, place = boxes.order[unsorted], unsorted
        while place and boxes.counts[boxes.order[place - 1]].rows < boxes.counts[bucket].rows:
            boxes.order[place] = boxes.order[place - 1]
            place -= 1
        boxes.order[place] = bucket


@pasted
def _price_boundaries(
    space: Space, models: Models, boxes: Boxes, column: int, used: int, median: bool
) -> tuple[int, int, int]:
    """Return the first boundary that may leave k patients a side, the median bucket, the last."""
    first, middle, last = used, 0, 0
    rows, patients = boxes.counts[NODE].rows, boxes.counts[NODE].patients
    clear(boxes, RUNNING)
    for place in range(1, used):
        add_box(boxes, RUNNING, boxes.order[place - 1])
        if patients - boxes.counts[RUNNING].patients < models.k:
            break
        last = place
        if 2 * boxes.counts[RUNNING].rows <= rows:
            middle = place
        if boxes.counts[RUNNING].patients >= models.k:
            first = min(first, place)
            unevenness = EVENNESS * abs(rows - 2 * boxes.counts[RUNNING].rows)
            if median:
                boxes.costs[place] = unevenness / rows - row_loss(boxes, NODE, space, column)
            else:
                boxes.costs[place] = unevenness + expected_loss(boxes, RUNNING, space, models.k)
    first = min(first, last + 1)
    if first <= last and not median:
        clear(boxes, RUNNING)
        for place in range(used - 1, first - 1, -1):
            add_box(boxes, RUNNING, boxes.order[place])
            if place <= last:
                boxes.costs[place] += expected_loss(boxes, RUNNING, space, models.k)
    return first, middle, last


@pasted
def _choose(
    space: Space,
    models: Models,
    boxes: Boxes,
    tallies: Tallies,
    cut: Any,
    start: int,
    end: int,
    first: int,
    last: int,
    to_beat: float,
) -> int:
    """Store the cheapest allowed boundary in `cut`. Return a bucket to zoom into, or -1."""
    while first <= last:
        cheapest = first
        for place in range(first + 1, last + 1):
            if boxes.costs[place] < boxes.costs[cheapest]:
                cheapest = place
        if boxes.costs[cheapest] >= to_beat:
            return -1
        cut.left, left_rows = 0, 0
        for place in range(cheapest):
            cut.left |= ONE << np.uint64(boxes.order[place])
            left_rows += boxes.counts[boxes.order[place]].rows
        verdict = _count_patients(space, models, tallies, cut, start, end)
        if verdict == ALLOWED and len(models.sensitive):
            verdict = (
                ALLOWED if both_protected(space, models, tallies, cut, start, end) else EXPOSED
            )
        if verdict == ALLOWED:
            cut.cost = boxes.costs[cheapest]
            return -1
        # An exposed cut is usually too small on one side, so stride towards the middle.
        stride = (last - first) // 4 if verdict == EXPOSED else 0
        if verdict == LEFT_SHORT or (
            verdict == EXPOSED and 2 * left_rows < boxes.counts[NODE].rows
        ):
            first = min(cheapest + stride, last) + 1
        else:
            last = max(cheapest - stride, first) - 1
    return last


@pasted
def _count_patients(
    space: Space, models: Models, tallies: Tallies, cut: Any, start: int, end: int
) -> int:
    """Boxes count a patient once for each point, so only this shows that both sides reach k."""
    if not models.repeat_patients:
        return ALLOWED
    for side in range(2):
        found = 0
        for point in range(start, end):
            if goes_left(space, cut, point) == side:
                continue
            row = space.points[point].first_row
            beyond = row + space.points[point].rows
            while row < beyond and found < models.k:
                patient = models.patients[row]
                tallies.members[found] = patient
                found += 1 - tallies.by_patient[patient]
                tallies.by_patient[patient] = 1
                row += 1
            if found == models.k:
                break
        for member in range(found):
            tallies.by_patient[tallies.members[member]] = 0
        if found < models.k:
            return RIGHT_SHORT if side else LEFT_SHORT
    return ALLOWED


@kernel
def both_protected(
    space: Space, models: Models, tallies: Tallies, cut: Any, start: int, end: int
) -> bool:
    for side in range(2):
        count = 0
        for point in range(start, end):
            if goes_left(space, cut, point) == side:
                for offset in range(space.points[point].rows):
                    tallies.members[count] = space.points[point].first_row + offset
                    count += 1
        if not protects_sensitive(models, tallies, count):
            return False
    return True
