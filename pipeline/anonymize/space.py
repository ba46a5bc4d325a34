"""Lays a table's points out for the kernels."""

import numpy as np

from pipeline.anonymize.axes import Axis, OrderedAxis, RangeAxis, SetAxis, TreeAxis
from pipeline.anonymize.kernels import layout
from pipeline.anonymize.kernels.layout import Space
from pipeline.anonymize.kernels.vectors import LANES, PER_CATEGORY, PER_SPAN
from pipeline.anonymize.membership import Membership


def lay_out(axes: list[Axis], weights: np.ndarray, points: Membership, k: int) -> Space:
    rows = points.rows[points.first_row_of_class]
    lanes = -(-len(axes) // LANES) * LANES
    coordinates = np.zeros((len(rows), lanes), np.float32)
    for column, axis in enumerate(axes):
        coordinates[:, column] = axis.positions(rows)
    return Space(
        _point_records(points, k),
        coordinates,
        _lane_weights(axes, weights, lanes),
        *_stack_trees(axes, weights),
    )


def _point_records(points: Membership, k: int) -> np.ndarray:
    records = np.empty(len(points.class_starts), layout.POINT)
    rows, patients = points.rows_per_class, points.patients_per_class
    records["rows"], records["patients"] = rows, np.minimum(patients, k)
    records["mass"] = rows * (records["patients"] / patients) + 0.5
    records["first_row"] = points.first_row_of_class
    return records


def _lane_weights(axes: list[Axis], weights: np.ndarray, lanes: int) -> np.ndarray:
    by_column = np.zeros((len(axes), 2, lanes), np.float32)
    for column, axis in enumerate(axes):
        if isinstance(axis, RangeAxis | OrderedAxis):
            by_column[column, PER_SPAN, column] = weights[column]
        elif isinstance(axis, SetAxis):
            by_column[column, PER_CATEGORY, column] = weights[column] / axis.extent
    return np.concatenate([by_column.sum(axis=0, keepdims=True), by_column])


def _stack_trees(axes: list[Axis], weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    tables = {
        column: axis.tree.ancestors
        for column, axis in enumerate(axes)
        if isinstance(axis, TreeAxis)
    }
    depth = max((table.shape[1] for table in tables.values()), default=0)
    ancestors = np.zeros((sum(map(len, tables.values())), depth), layout.ANCESTOR)
    trees, first = np.zeros(len(tables), layout.TREE), 0
    for index, (column, table) in enumerate(tables.items()):
        ancestors[first : first + len(table), : table.shape[1]] = table
        trees[index] = column, first, weights[column]
        first += len(table)
    return trees, ancestors
