"""A box sums up some points: their bounds, categories and counts. From it follows their loss."""

import numpy as np

from pipeline.anonymize.kernels.compiling import (
    LANES,
    count_bits,
    inlined,
    keep_higher,
    keep_lower,
    weighted_span,
)
from pipeline.anonymize.kernels.layout import Boxes, Space


@inlined
def clear(boxes: Boxes, box: int) -> None:
    for first in range(0, boxes.low.shape[1], LANES):
        for lane in range(LANES):
            boxes.low[np.uint64(box), np.uint64(first + lane)] = np.inf
        for lane in range(LANES):
            boxes.high[np.uint64(box), np.uint64(first + lane)] = -np.inf
    for word in range(boxes.bits.shape[1]):
        boxes.bits[box, word] = 0
    boxes.rows[box] = 0
    boxes.patients[box] = 0


@inlined
def add_point(boxes: Boxes, box: int, space: Space, point: int) -> None:
    for lane in range(0, boxes.low.shape[1], LANES):
        keep_lower(boxes.low, box, space.coordinates, point, lane)
        keep_higher(boxes.high, box, space.coordinates, point, lane)
    # Unsigned indices spare numba its check for negative ones.
    into, source = np.uint64(box), np.uint64(point)
    for word in range(boxes.bits.shape[1]):
        boxes.bits[into, word] |= space.bits[source, word]
    boxes.rows[into] += space.points[source].rows
    boxes.patients[into] += space.points[source].patients


@inlined
def add_box(boxes: Boxes, box: int, other: int) -> None:
    for lane in range(0, boxes.low.shape[1], LANES):
        keep_lower(boxes.low, box, boxes.low, other, lane)
        keep_higher(boxes.high, box, boxes.high, other, lane)
    into, source = np.uint64(box), np.uint64(other)
    for word in range(boxes.bits.shape[1]):
        boxes.bits[into, word] |= boxes.bits[source, word]
    boxes.rows[into] += boxes.rows[source]
    boxes.patients[into] += boxes.patients[source]


@inlined
def loss(boxes: Boxes, box: int, space: Space) -> float:
    """The weighted loss of all the box's rows, were it released as one class."""
    per_row = 0.0
    for lane in range(0, space.ranges, LANES):
        per_row += weighted_span(boxes.low, boxes.high, box, space.range_weights, lane)
    for index in range(len(space.sets)):
        per_row += _set_width(boxes, box, space, index)
    for index in range(len(space.trees)):
        per_row += _tree_width(boxes, box, space, index)
    return per_row * boxes.rows[box]


@inlined
def width(boxes: Boxes, box: int, space: Space, column: int) -> float:
    """One column's share of a row's loss."""
    if column < space.ranges:
        return (boxes.high[box, column] - boxes.low[box, column]) * space.range_weights[0, column]
    if column < space.ranges + len(space.sets):
        return _set_width(boxes, box, space, column - space.ranges)
    return _tree_width(boxes, box, space, column - space.ranges - len(space.sets))


@inlined
def _set_width(boxes: Boxes, box: int, space: Space, index: int) -> float:
    column = space.sets[index]
    categories = count_bits(boxes.bits[np.uint64(box), np.uint64(column.word)] & column.mask)
    return (categories - 1) * column.weight


@inlined
def _tree_width(boxes: Boxes, box: int, space: Space, index: int) -> float:
    # Leaves are numbered depth first, so the two outermost have the whole box's common ancestor.
    tree, column = space.trees[index], space.ranges + len(space.sets) + index
    first = tree.first_leaf + np.int64(boxes.low[box, column])
    last = tree.first_leaf + np.int64(boxes.high[box, column])
    level = 0
    while space.ancestors[first, level].node != space.ancestors[last, level].node:
        level += 1
    return space.ancestors[first, level].loss * tree.weight
