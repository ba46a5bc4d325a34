"""A box sums up some points: their bounds, categories and counts. From it follows their loss."""

import math
from typing import Any

import numpy as np

from pipeline.anonymize.kernels.compiling import inlined, kernel, pasted
from pipeline.anonymize.kernels.layout import ALL_COLUMNS, Boxes, Space
from pipeline.anonymize.kernels.vectors import (
    HIGH,
    LOW,
    reset,
    weigh,
    widen_to_box,
    widen_to_point,
)

# Cutting a box into n classes narrows each by about the fourth root of n. Trusting that for large
# n would favour peeling slivers off big nodes.
FORESEEN_CLASSES = 32


@inlined
def clear(boxes: Boxes, box: int) -> None:
    reset(boxes.bounds, box)
    # Unsigned indices spare numba its check for negative ones.
    counts = boxes.counts[np.uint64(box)]
    counts.rows = counts.patients = counts.mass = 0


@inlined
def add_point(boxes: Boxes, box: int, space: Space, point: int) -> None:
    widen_to_point(boxes.bounds, box, space.coordinates, point)
    _add_counts(boxes.counts[np.uint64(box)], space.points[np.uint64(point)])


@inlined
def add_box(boxes: Boxes, box: int, other: int) -> None:
    widen_to_box(boxes.bounds, box, boxes.bounds, other)
    _add_counts(boxes.counts[np.uint64(box)], boxes.counts[np.uint64(other)])


@pasted
def _add_counts(counts: Any, more: Any) -> None:
    rows, patients, mass = more.rows, more.patients, more.mass
    counts.rows += rows
    counts.patients += patients
    counts.mass += mass


@inlined
def row_loss(boxes: Boxes, box: int, space: Space, column: int) -> np.float32:
    """What each row would lose in a column, or ALL_COLUMNS, were the box released as one class."""
    loss = weigh(boxes.bounds, box, space.weights, column + 1)
    if len(space.trees):
        loss += _tree_loss(boxes.bounds[box], space.trees, space.ancestors, column)
    return loss


@inlined
def expected_loss(boxes: Boxes, box: int, space: Space, k: int) -> np.float32:
    """What the box's rows will lose in the end: exact if it cannot be cut, otherwise a guess."""
    counts = boxes.counts[np.uint64(box)]
    rows = np.float32(counts.rows)
    if counts.patients >= 2 * k:
        classes = np.float32(min(counts.patients, FORESEEN_CLASSES * k)) / np.float32(k)
        rows = np.float32(counts.mass) / math.sqrt(math.sqrt(classes))
    return rows * row_loss(boxes, box, space, ALL_COLUMNS)


@kernel
def _tree_loss(bounds: np.ndarray, trees: np.ndarray, ancestors: np.ndarray, column: int) -> Any:
    loss = np.float32(0)
    for index in range(len(trees)):
        tree = trees[index]
        if column != ALL_COLUMNS and column != tree.column:
            continue
        # Leaves are numbered depth first, so the outermost two have the box's common ancestor.
        first = tree.first_leaf + np.int64(bounds[LOW, tree.column])
        last = tree.first_leaf + np.int64(bounds[HIGH, tree.column])
        level = 0
        while ancestors[first, level].node != ancestors[last, level].node:
            level += 1
        loss += ancestors[first, level].loss * tree.weight
    return loss
