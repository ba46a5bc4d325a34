"""Mondrian from end to end: a table and a policy in, a release and its figures out."""

import logging
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.anonymize.audit import whole_table_shortfalls
from pipeline.anonymize.axes import make_axis
from pipeline.anonymize.classes import Classes, form_classes
from pipeline.anonymize.columns import Column, read_columns
from pipeline.anonymize.figures import Figures, Risk, measure_risk
from pipeline.anonymize.groups import deal
from pipeline.anonymize.hierarchy import read_hierarchies
from pipeline.anonymize.keys import Codes, combine, dense, rank
from pipeline.anonymize.membership import Membership
from pipeline.anonymize.partition import partition
from pipeline.anonymize.policy import MAX_ROWS, MondrianPolicy, PolicyUnmetError
from pipeline.anonymize.protection import make_models
from pipeline.anonymize.values import as_arrow, as_ranks, kind_of
from pipeline.anonymize.weights import column_weights
from pipeline.anonymize.yardsticks import Yardsticks, complete
from pipeline.errors import WardflowError

log = logging.getLogger(__name__)

MAX_COLUMN_BYTES = 2**31 - 1


@dataclass(frozen=True, repr=False)
class Anonymized:
    """A release. The three arrays have an entry for each of its rows; only `table` is public."""

    table: pa.Table
    source_rows: np.ndarray
    classes: np.ndarray
    groups: np.ndarray
    figures: Figures
    yardsticks: Yardsticks

    def __repr__(self) -> str:
        return f"Anonymized({self.figures})"


def measure_yardsticks(
    table: Any, policy: MondrianPolicy, patients: np.ndarray | None = None
) -> Yardsticks:
    table, people, columns = _read(table, policy, patients, Yardsticks())
    return complete(Yardsticks(), columns, policy, people)


def apply_policy(
    table: Any,
    policy: MondrianPolicy,
    *,
    patients: np.ndarray | None = None,
    yardsticks: Yardsticks | None = None,
    seed: int | None = None,
) -> Anonymized:
    """Release every row of `table` under the policy, or raise PolicyUnmetError.

    `patients` has a whole number for each row; without it each row is a patient. `seed` decides
    only which of the patients who look alike in the release share a group.
    """
    table, people, columns = _read(table, policy, patients, yardsticks or Yardsticks())
    yardsticks = complete(yardsticks or Yardsticks(), columns, policy, people)
    _require_attainable(table, policy, people, yardsticks)
    log.info("Anonymizing %s rows with effort %s", f"{len(table):,}", policy.effort)
    axes = [
        make_axis(columns[name], yardsticks.scales[name], policy.top_coding)
        for name in policy.quasi_identifiers
    ]
    models = make_models(columns, policy, yardsticks, people)
    telling = {
        name: _ranks(table[name])
        for name in policy.columns
        if name in policy.sensitive or name == policy.target
    }

    points = Membership.of(combine((axis.column.codes for axis in axes), len(table)), people)
    risk_before = measure_risk(points, people, telling)
    weights = column_weights(axes, table, points, policy)
    parts = partition(axes, weights, points, models, policy.effort)
    classes = form_classes(axes, points, parts, models)
    del points, parts, axes, columns

    members = Membership.of(classes.of_row, people)
    others = [*policy.sensitive, *policy.plain]
    content = combine((telling.get(name) or _ranks(table[name]) for name in others), len(table))
    source_rows, groups = deal(members, content, models, seed)
    risks = risk_before, measure_risk(members, people, telling)
    figures = _figures(classes, members, people.bound, int(groups[-1]) + 1, policy.k, risks)
    class_of_row = np.repeat(np.arange(figures.classes), members.rows_per_class)
    del members, content, models, telling, people

    released = _generalized(classes, class_of_row)
    released |= {name: _kept(table[name]).take(source_rows) for name in others}
    return Anonymized(pa.table(released), source_rows, class_of_row, groups, figures, yardsticks)


def _read(
    frame: Any, policy: MondrianPolicy, patients: np.ndarray | None, fixed: Yardsticks
) -> tuple[pa.Table, Codes, dict[str, Column]]:
    if len(frame) > MAX_ROWS:
        raise WardflowError(f"The table has {len(frame):,} rows and the limit is {MAX_ROWS:,}.")
    table = _type_empty_columns(as_arrow(frame, policy.columns), fixed)
    _refuse_clashing_names(table, policy)
    if not len(table):
        raise PolicyUnmetError(f"The table has no rows, and a class needs {policy.k} patients.")
    if patients is None:
        people = Codes(np.arange(len(table), dtype=np.int32), len(table))
    elif len(patients) == len(table):
        people = dense(rank(np.asarray(patients, np.int64)))
    else:
        raise WardflowError(f"There are {len(patients):,} patient keys for {len(table):,} rows.")
    return table, people, read_columns(table, policy, read_hierarchies(policy))


def _type_empty_columns(table: pa.Table, fixed: Yardsticks) -> pa.Table:
    """A column with no value at all may come without a type. It keeps the one it had before."""
    types = {"number": pa.float64(), "date": pa.date32(), "category": pa.string()}
    kinds = {name: known.kind for name, known in (fixed.scales | fixed.distributions).items()}
    for index, field in enumerate(table.schema):
        if pa.types.is_null(field.type) and field.name in kinds:
            table = table.set_column(index, field.name, table[index].cast(types[kinds[field.name]]))
    return table


def _refuse_clashing_names(table: pa.Table, policy: MondrianPolicy) -> None:
    ranges = [
        name
        for name in policy.quasi_identifiers
        if kind_of(name, table[name].type, policy) != "category"
    ]
    for name in set(policy.columns) - set(ranges):
        if name.endswith(("_min", "_max")) and name[:-4] in ranges:
            raise WardflowError(
                f'Column "{name}" clashes with a bound of "{name[:-4]}". Rename it.'
            )


def _require_attainable(
    table: pa.Table, policy: MondrianPolicy, patients: Codes, yardsticks: Yardsticks
) -> None:
    if patients.bound < policy.k:
        raise PolicyUnmetError(
            f"The table has {patients.bound} patients, and k = {policy.k} needs at least "
            f"{policy.k}. Add patients or lower k."
        )
    for name, model in whole_table_shortfalls(table, policy, patients.values, yardsticks):
        if model == "t-closeness":
            raise PolicyUnmetError(
                f'Column "{name}": the table as a whole lies further than t = {policy.t} from the '
                "distribution of the first release. Add patients or raise t."
            )
        raise PolicyUnmetError(
            f'Column "{name}": even the whole table lacks {policy.diversity} l-diversity at '
            f"l = {policy.l}, counting each patient once. Add patients or lower l."
        )


def _ranks(column: pa.ChunkedArray) -> Codes:
    ranks = as_ranks(column)
    return Codes(ranks, int(ranks.max()) + 1)


def _kept(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """A dictionary may list values that no row has, and lists them in the source's order."""
    if pa.types.is_dictionary(column.type):
        return column.cast(column.type.value_type)
    return column.cast(pa.large_string()) if column.type == pa.string_view() else column


def _generalized(classes: Classes, class_of_row: np.ndarray) -> dict[str, Any]:
    summary_of_row = classes.summary_of_class[class_of_row]
    columns = {}
    for summary in classes.summaries.values():
        for name, values in summary.released.items():
            if pa.types.is_list(values.type):
                _refuse_huge_sets(name, values, summary_of_row)
            columns[name] = values.take(summary_of_row)
    return columns


def _refuse_huge_sets(name: str, sets: pa.ListArray, set_of_row: np.ndarray) -> None:
    sizes = pc.binary_length(sets.values).fill_null(0).to_numpy() + np.int64(1)
    per_set = np.add.reduceat(sizes, sets.offsets.to_numpy()[:-1])
    if per_set.max() * len(set_of_row) > MAX_COLUMN_BYTES < per_set[set_of_row].sum():
        raise WardflowError(
            f'Column "{name}": its released sets would take over 2 GB. '
            "Give it a hierarchy or prefixes, or a higher weight."
        )


def _figures(
    classes: Classes,
    members: Membership,
    patients: int,
    groups: int,
    k: int,
    risks: tuple[Risk, Risk],
) -> Figures:
    sizes, rows = members.rows_per_class.astype(np.int64), len(members.rows)
    by_column = {
        name: float((summary.loss[classes.summary_of_class] * sizes).sum() / rows)
        for name, summary in classes.summaries.items()
    }
    return Figures(
        rows=rows,
        patients=patients,
        classes=len(sizes),
        groups=groups,
        smallest_class=int(members.patients_per_class.min()),
        gil=sum(by_column.values()) / len(by_column),
        gil_by_column=by_column,
        dm=int(sizes @ sizes),
        c_avg=rows / (len(sizes) * k),
        risk_before=risks[0],
        risk_after=risks[1],
    )
