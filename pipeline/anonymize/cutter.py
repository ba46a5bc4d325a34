"""Runs the kernels on a block of points."""

from typing import NamedTuple

import numpy as np

from pipeline.anonymize.kernels import layout
from pipeline.anonymize.kernels.entry import cut_nodes, measure_classes, pool_classes
from pipeline.anonymize.kernels.layout import Boxes, Models, Space
from pipeline.anonymize.kernels.pools import UNPOOLED
from pipeline.anonymize.kernels.tree import Plan
from pipeline.anonymize.keys import Codes, run_lengths, run_starts, sort_with_order

PER_POINT = ("points", "coordinates")


class _Measured(NamedTuple):
    starts: np.ndarray
    boxes: Boxes
    row_losses: np.ndarray
    losses: np.ndarray


class Cutter:
    """Holds the scratch space of one thread. `begins` marks the first point of each class."""

    def __init__(self, space: Space, models: Models) -> None:
        boxes, search = layout.new_boxes(space), layout.new_search(space)
        self._arguments = models, boxes, layout.new_tallies(models), search

    def cut(self, space: Space, begins: np.ndarray, plan: Plan) -> None:
        """Cut every class further."""
        cut_nodes(space, *self._arguments, plan, _ends(np.flatnonzero(begins), space), begins)

    def recut(self, space: Space, begins: np.ndarray, plan: Plan, turn: int) -> None:
        """Pool neighbouring classes, cut each pool afresh, and keep whichever loses less.

        This mends what the tree's early cuts parted, so the ranges of classes may then overlap.
        """
        old = _measure(space, begins)
        pool_of_class = _pools(space, old, np.random.default_rng(turn))
        pool_of_point = np.repeat(pool_of_class, run_lengths(old.starts, len(begins)))
        pools, order = sort_with_order(Codes(pool_of_point, len(old.starts)))
        trial = select(space, order)
        trial_begins = np.zeros_like(begins)
        trial_begins[run_starts(pools)] = True
        self.cut(trial, trial_begins, plan)

        new = _measure(trial, trial_begins)
        before = np.bincount(pool_of_class, old.losses, len(old.starts))
        after = np.bincount(pools[new.starts], new.losses, len(old.starts))
        worse = np.flatnonzero((after > before)[pools])
        trial_begins[worse] = begins[order[worse]]
        begins[:] = trial_begins
        for name in PER_POINT:
            kept, tried = getattr(space, name), getattr(trial, name)
            tried[worse] = kept.take(order[worse], axis=0)
            kept[:] = tried


def select(space: Space, points: slice | np.ndarray) -> Space:
    """A view of a slice of the points, or a copy of any others."""
    arrays = {name: getattr(space, name) for name in PER_POINT}
    if isinstance(points, slice):
        return space._replace(**{name: array[points] for name, array in arrays.items()})
    return space._replace(**{name: array.take(points, axis=0) for name, array in arrays.items()})


def _ends(starts: np.ndarray, space: Space) -> np.ndarray:
    return np.append(starts[1:], len(space.points))


def _measure(space: Space, begins: np.ndarray) -> _Measured:
    starts = np.flatnonzero(begins)
    boxes, row_losses = layout.new_boxes(space, len(starts) + 1), np.empty(len(starts))
    measure_classes(space, _ends(starts, space), boxes, row_losses)
    return _Measured(starts, boxes, row_losses, row_losses * boxes.counts["rows"][:-1])


def _pools(space: Space, classes: _Measured, random: np.random.Generator) -> np.ndarray:
    """Each class's pool. Classes that lose more tend to choose their neighbours first."""
    count = len(classes.starts)
    founders = np.argsort(-classes.losses * random.random(count), kind="stable")
    founders = founders[classes.losses[founders] > 0]
    pools = np.full(count, UNPOOLED)
    pool_classes(
        space, classes.boxes, classes.row_losses, founders, 1 + random.random(count), pools
    )
    return np.where(pools == UNPOOLED, np.arange(count), pools)
