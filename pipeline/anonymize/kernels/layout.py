"""The arrays that the kernels work on."""

from typing import NamedTuple

import numpy as np

from pipeline.anonymize.kernels.vectors import HIGH, LOW

ALL_COLUMNS = -1
BUCKETS = 64
# Boxes 0 to 63 are the buckets of the column being searched; two more follow them.
NODE, RUNNING = BUCKETS, BUCKETS + 1
# The smaller side of a cut is always taken first, so a stack never outgrows log2 of the points.
STACK_DEPTH = 64

# A point with over k patients can become a class of its own, at no loss. Its `patients` stop at k
# and its `mass`, the rows that later cuts must find a class for, shrinks in step.
POINT = np.dtype([("rows", "i4"), ("patients", "i4"), ("mass", "i4"), ("first_row", "i4")])
TREE = np.dtype([("column", "i4"), ("first_leaf", "i4"), ("weight", "f4")])
ANCESTOR = np.dtype([("node", "i4"), ("loss", "f4")])
SENSITIVE = np.dtype([("first", "i8"), ("values", "i8"), ("ordered", "?")], align=True)
# A cut sends left the points whose bucket, along `column`, is a set bit of `left`.
CUT = np.dtype(
    [("cost", "f8"), ("column", "i8"), ("origin", "f8"), ("scale", "f8"), ("left", "u8")]
)
PENDING = np.dtype([("start", "i8"), ("end", "i8"), ("lopsided", "i8")])


class Space(NamedTuple):
    """The table's distinct combinations of quasi-identifiers. Cutting reorders them in place."""

    points: np.ndarray  # POINT
    coordinates: np.ndarray  # float32, a row a point, padded to whole vectors
    weights: np.ndarray  # for `weigh`: those of all columns together, then of each alone
    trees: np.ndarray  # TREE, for each column with a hierarchy
    ancestors: np.ndarray  # ANCESTOR, a row a leaf, from the leaf up


class Models(NamedTuple):
    """The privacy models, and what they need to know of each row."""

    k: int
    l: int
    entropy: bool
    t: float
    repeat_patients: bool
    patients: np.ndarray  # int32 by row
    values: np.ndarray  # int32 by sensitive column and row; 0 is missing
    slots: np.ndarray  # likewise: the value's place in the reference distribution
    sensitive: np.ndarray  # SENSITIVE: where each column's part of the next two begins
    cumulative: np.ndarray  # reference share below each slot
    cumulative_sums: np.ndarray  # running totals of `cumulative`


class Boxes(NamedTuple):
    """Summaries of sets of points."""

    bounds: np.ndarray
    counts: np.ndarray  # POINT, of which `first_row` is unused
    order: np.ndarray  # the buckets in use, in the order that a cut takes them
    costs: np.ndarray  # of cutting before each place in `order`


class Tallies(NamedTuple):
    """Counters for checking the models. Every kernel leaves them at zero."""

    members: np.ndarray  # the rows being checked
    by_patient: np.ndarray
    by_value: np.ndarray
    present: np.ndarray


class Search(NamedTuple):
    cuts: np.ndarray  # CUT: one row of candidates for the node, one for trial runs below it
    pending: np.ndarray  # PENDING: a stack for each of those two


def new_boxes(space: Space, count: int = RUNNING + 1) -> Boxes:
    bounds = np.zeros((count, 3, space.coordinates.shape[1]), np.float32)
    bounds[:, LOW], bounds[:, HIGH] = np.inf, -np.inf
    return Boxes(
        bounds=bounds,
        counts=np.zeros(count, POINT),
        order=np.zeros(BUCKETS, np.int64),
        costs=np.zeros(BUCKETS + 1),
    )


def new_tallies(models: Models) -> Tallies:
    values = 1 + max(models.values.max(initial=0), models.slots.max(initial=0))
    return Tallies(
        members=np.zeros(len(models.patients), np.int32),
        by_patient=np.zeros(len(models.patients), np.int32),
        by_value=np.zeros(values),
        present=np.zeros(values, np.int64),
    )


def new_search(space: Space) -> Search:
    columns = len(space.weights) - 1
    return Search(np.zeros((2, columns), CUT), np.zeros((2, STACK_DEPTH), PENDING))
