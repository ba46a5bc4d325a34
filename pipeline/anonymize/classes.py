"""From the partition to the classes that a reader of the release sees."""

from typing import NamedTuple

import numpy as np

from pipeline.anonymize.axes import Axis, Summary
from pipeline.anonymize.kernels.layout import Models
from pipeline.anonymize.keys import Codes, combine, dense, run_starts, sort_order, sort_with_order
from pipeline.anonymize.membership import Membership
from pipeline.anonymize.protection import protected


class Classes(NamedTuple):
    """Classes are numbered in the order of their released values."""

    of_row: Codes
    summaries: dict[str, Summary]
    summary_of_class: np.ndarray


def form_classes(
    axes: list[Axis], points: Membership, part_of_point: np.ndarray, models: Models
) -> Classes:
    """Summarize each part, joining those that would be released with the same values."""
    examples = points.rows[points.first_row_of_class]
    parts = Codes(part_of_point, int(part_of_point.max()) + 1)
    while True:
        ascending, order = sort_with_order(parts)
        rows, starts = examples[order], run_starts(ascending)
        summaries = {axis.column.name: axis.summarize(rows, starts) for axis in axes}
        keys = (key for summary in summaries.values() for key in summary.sort_keys)
        class_of_part = combine(keys, parts.bound)
        of_point = Codes(class_of_part.values[parts.values], class_of_part.bound)
        of_row = _spread(of_point, points)
        if class_of_part.bound == parts.bound:
            return Classes(of_row, summaries, sort_order(class_of_part))
        parts = _join_exposed(of_point, of_row, models) if models.entropy else of_point


def _spread(of_point: Codes, points: Membership) -> Codes:
    of_row = np.empty(len(points.rows), np.int32)
    of_row[points.rows] = np.repeat(of_point.values, points.rows_per_class)
    return Codes(of_row, of_point.bound)


def _join_exposed(of_point: Codes, of_row: Codes, models: Models) -> Codes:
    """Join each class that fails to its neighbour, until none does or one class is left.

    Only entropy can be lost in a union: a patient who was in both parts now has a single vote.
    """
    while of_row.bound > 1:
        safe = protected(models, sort_order(of_row), np.bincount(of_row.values))
        if safe.all():
            break
        safe[1] &= safe[0]
        safe[0] = True
        joined = dense(Codes(np.cumsum(safe) - 1, len(safe)))
        of_point, of_row = (
            Codes(joined.values[codes.values], joined.bound) for codes in (of_point, of_row)
        )
    return of_point
