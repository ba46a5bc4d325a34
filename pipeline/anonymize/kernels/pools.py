"""Measuring classes, and gathering neighbours into pools that may be cut afresh."""

import math

import numpy as np

from pipeline.anonymize.kernels.boxes import add_box, add_point, clear, row_loss
from pipeline.anonymize.kernels.compiling import pasted
from pipeline.anonymize.kernels.layout import ALL_COLUMNS, Boxes, Space

POOL_CLASSES = 5
# Classes are stored roughly as the tree left them, so neighbours are sought among these many.
REACH = 128
UNPOOLED = -1


@pasted
def box_classes(space: Space, ends: np.ndarray, boxes: Boxes, losses: np.ndarray) -> None:
    """Give each class, a run of points up to one of `ends`, its box and its loss per row."""
    start = 0
    for box in range(len(ends)):
        for point in range(start, ends[box]):
            add_point(boxes, box, space, point)
        losses[box] = row_loss(boxes, box, space, ALL_COLUMNS)
        start = ends[box]


@pasted
def gather_pools(
    space: Space,
    boxes: Boxes,
    losses: np.ndarray,
    founders: np.ndarray,
    noise: np.ndarray,
    pools: np.ndarray,
) -> None:
    """Each founder that is still free takes its nearest free classes. `noise` varies the choice."""
    union = len(pools)
    gaps, nearest = boxes.costs, boxes.order
    for founder in founders:
        if pools[founder] != UNPOOLED:
            continue
        pools[founder] = founder
        for place in range(POOL_CLASSES - 1):
            gaps[place], nearest[place] = math.inf, founder
        for other in range(max(founder - REACH, 0), min(founder + REACH, len(pools))):
            if pools[other] != UNPOOLED:
                continue
            clear(boxes, union)
            add_box(boxes, union, founder)
            add_box(boxes, union, other)
            gap = row_loss(boxes, union, space, ALL_COLUMNS) - (losses[founder] + losses[other]) / 2
            gap, candidate = gap * noise[other], other
            for place in range(POOL_CLASSES - 1):
                if gap < gaps[place]:
                    gap, gaps[place] = gaps[place], gap
                    candidate, nearest[place] = nearest[place], candidate
        for place in range(POOL_CLASSES - 1):
            pools[nearest[place]] = founder
