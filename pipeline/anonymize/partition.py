"""Cutting a table's points into classes, with as much search as the effort allows."""

import logging
import os
from concurrent.futures import ThreadPoolExecutor
from queue import SimpleQueue

import numpy as np

from pipeline.anonymize.axes import Axis
from pipeline.anonymize.cutter import Cutter, select
from pipeline.anonymize.kernels.layout import Models, Space
from pipeline.anonymize.kernels.tree import Plan
from pipeline.anonymize.membership import Membership
from pipeline.anonymize.policy import Effort
from pipeline.anonymize.space import lay_out

log = logging.getLogger(__name__)

# Subtrees below this many points are cut side by side. No result depends on the thread count.
BLOCK_POINTS = 1 << 16
MAX_THREADS = 4

# Big nodes are judged by a sample. That is quicker, and outliers sway it less.
SAMPLE_CLASSES = 64
MIN_SAMPLE = 512

# `best` tries this many cuts to their end, in nodes of up to so many classes' worth of points.
TRIALS = 4
NEAR_SIGHT, FAR_SIGHT = 12, 50
# Recutting gains less with every round and takes time in proportion to the table, so it has a
# fixed allowance of cells (points times columns) to visit.
MAX_ROUNDS = 16
RECUT_CELLS = 6_000_000
CELLS_PER_SENSITIVE_VALUE = 8


def partition(
    axes: list[Axis], weights: np.ndarray, points: Membership, models: Models, effort: Effort
) -> np.ndarray:
    """Each point's class. A point is a distinct combination of quasi-identifiers."""
    space = lay_out(axes, weights, points, models.k)
    by_point = models._replace(
        patients=models.patients[points.rows],
        values=models.values.take(points.rows, axis=1),
        slots=models.slots.take(points.rows, axis=1),
    )
    begins = _cut(space, by_point, *_plan(effort, space, models))
    class_at_row = np.empty(len(points.rows), np.int32)
    class_at_row[space.points["first_row"]] = np.cumsum(begins, dtype=np.int32) - 1
    return class_at_row[points.first_row_of_class]


def _plan(effort: Effort, space: Space, models: Models) -> tuple[Plan, int]:
    """How to cut, and how many rounds of recutting follow."""
    sample = max(SAMPLE_CLASSES * models.k, MIN_SAMPLE)
    if effort != "best":
        return Plan(effort == "median", sample, 0, 0, 0), 0
    cells = len(space.points) * (len(space.weights) - 1)
    # Checking a cut for l or t reads every row, however few points they make.
    cells += len(models.patients) * len(models.sensitive) * CELLS_PER_SENSITIVE_VALUE
    rounds = min(RECUT_CELLS // cells, MAX_ROUNDS)
    classes = FAR_SIGHT if rounds == MAX_ROUNDS else NEAR_SIGHT
    return Plan(False, sample, 0, classes * models.k, TRIALS), rounds


def _cut(space: Space, models: Models, plan: Plan, rounds: int) -> np.ndarray:
    count = len(space.points)
    begins = np.zeros(count, bool)
    begins[0] = True
    cutters: SimpleQueue[Cutter] = SimpleQueue()
    cutters.put(first := Cutter(space, models))
    first.cut(space, begins, plan._replace(leave_below=BLOCK_POINTS))
    blocks = _blocks(begins)
    threads = min(os.cpu_count() or 1, MAX_THREADS, len(blocks))
    for _ in range(threads - 1):
        cutters.put(Cutter(space, models))

    def finish(block: slice) -> None:
        cutter, part = cutters.get(), select(space, block)
        try:
            cutter.cut(part, begins[block], plan)
            for turn in range(rounds):
                cutter.recut(part, begins[block], plan, turn)
        finally:
            cutters.put(cutter)

    with ThreadPoolExecutor(threads) as pool:
        for done, _ in enumerate(pool.map(finish, blocks), 1):
            if done % 32 == 0:
                log.info("Cut %d of %d blocks", done, len(blocks))
    return begins


def _blocks(begins: np.ndarray) -> list[slice]:
    """Runs of whole subtrees, each about a block long."""
    starts = np.flatnonzero(begins)
    firsts = starts[np.unique(starts // BLOCK_POINTS, return_index=True)[1]].tolist()
    return [slice(*bounds) for bounds in zip(firsts, [*firsts[1:], len(begins)], strict=True)]
