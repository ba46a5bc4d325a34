"""Checks a release from its values alone, by other means than those that made it."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.anonymize import audit_models
from pipeline.anonymize.hierarchy import ROOT, prefix_hierarchy, read_hierarchy
from pipeline.anonymize.keys import Codes, combine, dense, rank
from pipeline.anonymize.policy import MondrianPolicy
from pipeline.anonymize.values import (
    as_arrow,
    as_bounds,
    as_labels,
    distinct_values,
    natural_kind,
)
from pipeline.anonymize.yardsticks import Yardsticks


def violations(
    released: Any,
    policy: MondrianPolicy,
    *,
    patients: np.ndarray | None,
    yardsticks: Yardsticks,
    groups: np.ndarray | None = None,
) -> dict[str, int]:
    """For each model that the policy asks for, how many classes (or groups) break it.

    `patients` and `groups` have an entry for each released row. A group whose rows differ in their
    released values counts as several.
    """
    table = as_arrow(released)
    asked = {"l-diversity": policy.l, "t-closeness": policy.t, "top-coding": policy.top_coding}
    counts = {"k-anonymity": 0} | {model: 0 for model, setting in asked.items() if setting}
    if not len(table):
        return counts
    classes = released_classes(table, policy, groups)
    people = _numbered(np.arange(len(table)) if patients is None else patients)
    broken = {model: np.zeros(classes.bound, bool) for model in counts}
    broken["k-anonymity"] = audit_models.count_patients(classes, people) < policy.k
    for _, model, failing in _sensitive_checks(table, policy, classes, people, yardsticks):
        broken[model] |= failing
    if policy.top_coding:
        broken["top-coding"][classes.values[_shows_extreme(table, policy, yardsticks)]] = True
    return {model: int(failing.sum()) for model, failing in broken.items()}


def whole_table_shortfalls(
    table: pa.Table, policy: MondrianPolicy, patients: np.ndarray, yardsticks: Yardsticks
) -> Iterator[tuple[str, str]]:
    """The sensitive columns and models that the table would fail even as a single class."""
    if policy.l or policy.t:
        whole = Codes(np.zeros(len(table), np.int32), 1)
        checks = _sensitive_checks(table, policy, whole, _numbered(patients), yardsticks)
        yield from ((name, model) for name, model, failing in checks if failing[0])


def released_classes(
    table: pa.Table, policy: MondrianPolicy, groups: np.ndarray | None = None
) -> Codes:
    """Number the rows by their released quasi-identifiers, and by their groups if given."""
    names = [name for qi in policy.quasi_identifiers for name in _released_names(table, qi)]
    keys = [] if groups is None else [_numbered(groups)]
    for column in as_arrow(table, names).columns:
        keys.append(_number_sets(column) if pa.types.is_nested(column.type) else _number(column))
    return combine(keys, len(table))


def uncovered(original: Any, released: Any, source_rows: np.ndarray, policy: MondrianPolicy) -> int:
    """How many released rows do not hold the values of their source row."""
    source, table = as_arrow(original, policy.columns), as_arrow(released)
    if not len(table):
        return 0
    covered = np.ones(len(table), bool)
    for name in policy.columns:
        values = source[name].take(source_rows)
        if name not in policy.quasi_identifiers:
            covered &= _are_equal(values, table[name])
        elif len(names := _released_names(table, name)) == 2:
            covered &= _lie_between(as_bounds(values), *(as_bounds(table[n]) for n in names))
        elif name in policy.hierarchies or name in policy.prefixes:
            covered &= _lie_under(values, table[name], policy, name)
        else:
            covered &= _lie_in(values, table[name])
    return int(np.count_nonzero(~covered))


def _sensitive_checks(
    table: pa.Table, policy: MondrianPolicy, classes: Codes, patients: Codes, yardsticks: Yardsticks
) -> Iterator[tuple[str, str, np.ndarray]]:
    for name in policy.sensitive:
        if policy.l:
            failing = audit_models.lacks_diversity(table[name], classes, patients, policy)
            yield name, "l-diversity", failing
        if policy.t:
            reference, order = yardsticks.distributions[name], policy.ordered.get(name)
            distances = audit_models.distances(table[name], classes, reference, order)
            yield name, "t-closeness", distances > policy.t + audit_models.TOLERANCE


def _released_names(table: pa.Table, name: str) -> list[str]:
    # A column may itself be the bound of another: "age_min" when both it and "age" are ranges.
    is_category = name in table.column_names and natural_kind(table[name].type) == "category"
    return [name] if is_category else [f"{name}_min", f"{name}_max"]


def _numbered(values: np.ndarray) -> Codes:
    return dense(rank(np.asarray(values, np.int64)))


def _number(column: pa.ChunkedArray) -> Codes:
    places, distinct = distinct_values(column)
    return Codes(places + 1, len(distinct) + 1)


def _number_sets(column: pa.ChunkedArray) -> Codes:
    members = _number(pc.list_flatten(column)).values.astype(np.int32)
    offsets = np.append(0, np.cumsum(pc.list_value_length(column).fill_null(0).to_numpy()))
    buffers = [None, pa.py_buffer(offsets.astype(np.int64) * 4), pa.py_buffer(members)]
    return _number(
        pa.chunked_array([pa.Array.from_buffers(pa.large_binary(), len(column), buffers)])
    )


def _shows_extreme(table: pa.Table, policy: MondrianPolicy, yardsticks: Yardsticks) -> np.ndarray:
    shows = np.zeros(len(table), bool)
    for name in policy.quasi_identifiers:
        scale = yardsticks.scales[name]
        if scale.bottom is not None and scale.top is not None:
            for bound in map(as_bounds, table.select(_released_names(table, name)).columns):
                shows |= np.isfinite(bound) & ((bound < scale.bottom) | (bound > scale.top))
    return shows


def _lie_between(values: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(values), np.isnan(low), ~(values < low) & (values <= high))


def _lie_in(values: pa.ChunkedArray, sets: pa.ChunkedArray) -> np.ndarray:
    codes, labels = as_labels(values)
    members = pc.index_in(pc.list_flatten(sets), pa.array(labels, pa.string()))
    rows = pc.list_parent_indices(sets).to_numpy()
    found = np.zeros(len(values), bool)
    found[rows[members.fill_null(-1).to_numpy() == codes[rows]]] = True
    return found


def _lie_under(
    values: pa.ChunkedArray, nodes: pa.ChunkedArray, policy: MondrianPolicy, name: str
) -> np.ndarray:
    (value_codes, value_labels), (node_codes, node_labels) = as_labels(values), as_labels(nodes)
    if name in policy.prefixes:
        hierarchy = prefix_hierarchy(label for label in value_labels if label is not None)
    else:
        hierarchy = read_hierarchy(policy.hierarchies[name])
    above: dict[Any, tuple] = {**hierarchy, None: (ROOT, None)}
    pairs, pair_of_row = np.unique(
        value_codes.astype(np.int64) * len(node_labels) + node_codes, return_inverse=True
    )
    lies_under = [
        node_labels[node] in above.get(value_labels[value], ())
        for value, node in zip(*np.divmod(pairs, len(node_labels)), strict=True)
    ]
    return np.array(lies_under)[pair_of_row]


def _are_equal(values: pa.ChunkedArray, released: pa.ChunkedArray) -> np.ndarray:
    both = pa.chunked_array([*values.cast(released.type).chunks, *released.chunks])
    codes = _number(both).values
    return codes[: len(values)] == codes[len(values) :]
