"""Cutting a table into classes: lays its distinct points out for the kernels and runs them."""

import os
from concurrent.futures import ThreadPoolExecutor
from queue import SimpleQueue

import numpy as np

from pipeline.anonymize.axes import Axis, OrderedAxis, RangeAxis, SetAxis, TreeAxis
from pipeline.anonymize.kernels import layout
from pipeline.anonymize.kernels.compiling import LANES
from pipeline.anonymize.kernels.layout import Models, Space
from pipeline.anonymize.kernels.tree import Plan, grow
from pipeline.anonymize.membership import Membership
from pipeline.anonymize.policy import MondrianPolicy

# Subtrees below this many points are cut side by side. No result depends on the thread count.
BLOCK_POINTS = 1 << 16
MAX_THREADS = 8
WORD_BITS = 64


def partition(
    axes: list[Axis], points: Membership, models: Models, policy: MondrianPolicy
) -> np.ndarray:
    """Each point's class. A point is a distinct combination of quasi-identifiers."""
    space = _lay_out(axes, points, policy)
    by_point = models._replace(
        patients=models.patients[points.rows],
        values=models.values.take(points.rows, axis=1),
        slots=models.slots.take(points.rows, axis=1),
    )
    begins_class = _cut(space, by_point, _plan(policy, space))
    classes = np.empty(len(begins_class), np.int32)
    classes[space.points["id"]] = np.cumsum(begins_class) - 1
    return classes


def _plan(policy: MondrianPolicy, space: Space) -> Plan:
    if policy.effort != "best":
        return Plan(policy.effort == "median", 0, 0, 0)
    return Plan(False, 0, int(os.environ.get("LOOK", 512)), int(os.environ.get("TRIALS", 8)))


def _cut(space: Space, models: Models, plan: Plan) -> np.ndarray:
    count = len(space.points)
    begins_class = np.zeros(count, bool)
    begins_class[0] = True
    threads = min(os.cpu_count() or 1, MAX_THREADS, count // BLOCK_POINTS + 1)
    benches: SimpleQueue[tuple] = SimpleQueue()
    for _ in range(threads):
        benches.put((layout.new_boxes(space), layout.new_tallies(models), layout.new_search(space)))

    def cut_block(start: int, end: int, leave_below: int = 0) -> None:
        bench = benches.get()
        try:
            block_plan = plan._replace(leave_below=leave_below)
            grow(space, models, *bench, block_plan, start, end, begins_class)
        finally:
            benches.put(bench)

    cut_block(0, count, leave_below=BLOCK_POINTS)
    starts = np.flatnonzero(begins_class).tolist()
    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(cut_block, starts, [*starts[1:], count]))
    return begins_class


def _lay_out(axes: list[Axis], points: Membership, policy: MondrianPolicy) -> Space:
    ranges = [axis for axis in axes if isinstance(axis, RangeAxis | OrderedAxis)]
    sets = [axis for axis in axes if type(axis) is SetAxis]
    trees = [axis for axis in axes if isinstance(axis, TreeAxis)]
    weights = _weights(policy)
    rows = points.rows[points.first_row_of_class]
    lanes = -(-len(axes) // LANES) * LANES
    coordinates = np.zeros((len(rows), lanes), np.float32)
    for lane, axis in enumerate([*ranges, *sets, *trees]):
        coordinates[:, lane] = axis.positions(rows)
    range_weights = np.zeros((1, lanes), np.float32)
    range_weights[0, : len(ranges)] = [weights[axis.column.name] for axis in ranges]
    set_columns, bits = _pack_sets(sets, coordinates[:, len(ranges) :], weights)
    tree_columns, ancestors = _stack_trees(trees, weights)
    return Space(
        points=_point_records(points),
        coordinates=coordinates,
        bits=bits,
        range_weights=range_weights,
        ranges=len(ranges),
        sets=set_columns,
        trees=tree_columns,
        ancestors=ancestors,
    )


def _weights(policy: MondrianPolicy) -> dict[str, float]:
    weights = {name: policy.weights.get(name, 1.0) for name in policy.quasi_identifiers}
    return {name: weight / max(weights.values()) for name, weight in weights.items()}


def _point_records(points: Membership) -> np.ndarray:
    records = np.empty(len(points.class_starts), layout.POINT)
    records["rows"], records["patients"] = points.rows_per_class, points.patients_per_class
    records["first_row"], records["id"] = points.first_row_of_class, np.arange(len(records))
    return records


def _pack_sets(
    sets: list[SetAxis], positions: np.ndarray, weights: dict[str, float]
) -> tuple[np.ndarray, np.ndarray]:
    """Give each category a bit. Past 64 they share bits, which only blurs the search."""
    columns = np.zeros(len(sets), layout.SET_COLUMN)
    words: list[np.ndarray] = []
    taken = WORD_BITS
    for index, axis in enumerate(sets):
        size = min(axis.column.codes.bound, WORD_BITS)
        if taken + size > WORD_BITS:
            words.append(np.zeros(len(positions), np.uint64))
            taken = 0
        bit = (positions[:, index].astype(np.uint64) & np.uint64(WORD_BITS - 1)) + np.uint64(taken)
        words[-1] |= np.uint64(1) << bit
        mask = ((1 << size) - 1) << taken
        columns[index] = len(words) - 1, mask, weights[axis.column.name] / axis.extent
        taken += size
    return columns, np.column_stack(words) if words else np.zeros((len(positions), 0), np.uint64)


def _stack_trees(trees: list[TreeAxis], weights: dict[str, float]) -> tuple[np.ndarray, np.ndarray]:
    tables = [axis.tree.ancestors for axis in trees]
    depth = max((table.shape[1] for table in tables), default=0)
    ancestors = np.zeros((sum(map(len, tables)), depth), layout.ANCESTOR)
    columns, first = np.zeros(len(trees), layout.TREE_COLUMN), 0
    for index, (axis, table) in enumerate(zip(trees, tables, strict=True)):
        ancestors[first : first + len(table), : table.shape[1]] = table
        columns[index] = first, weights[axis.column.name]
        first += len(table)
    return columns, ancestors
