"""The policy's privacy models in the form that the kernels check."""

from typing import Any

import numpy as np

from pipeline.anonymize.columns import MISSING, Categories, Column, Numbers
from pipeline.anonymize.kernels.entry import mark_protected
from pipeline.anonymize.kernels.layout import SENSITIVE, Models, new_tallies
from pipeline.anonymize.keys import Codes, dense
from pipeline.anonymize.policy import MondrianPolicy
from pipeline.anonymize.yardsticks import Distribution, Yardsticks


def make_models(
    columns: dict[str, Column], policy: MondrianPolicy, yardsticks: Yardsticks, patients: Codes
) -> Models:
    rows = len(patients.values)
    sensitive = [columns[name] for name in policy.sensitive if name in columns]
    values = [_value_codes(column) for column in sensitive if policy.l]
    slots, cumulative, parts = [], [0.0], np.zeros(len(sensitive), SENSITIVE)
    for index, column in enumerate(sensitive if policy.t else []):
        reference = yardsticks.distributions[column.name]
        slots.append(_slots(column, reference))
        parts[index] = len(cumulative), len(reference.values), reference.ordered
        # The extra last slot, with no share, is for categories that the reference lacks.
        cumulative += np.cumsum([0, *reference.shares, 0]).tolist()
    return Models(
        k=policy.k,
        l=policy.l or 0,
        entropy=policy.diversity == "entropy",
        t=policy.t or 0.0,
        repeat_patients=patients.bound < rows,
        patients=patients.values,
        values=np.array(values, np.int32).reshape(-1, rows),
        slots=np.array(slots, np.int32).reshape(-1, rows),
        sensitive=parts,
        cumulative=np.array(cumulative),
        cumulative_sums=np.cumsum([0, *cumulative]),
    )


def protected(models: Models, rows: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Whether each run of `rows`, of the given sizes, meets l and t."""
    verdicts = np.empty(len(sizes), bool)
    ends = np.cumsum(sizes, dtype=np.int64)
    mark_protected(models, new_tallies(models), rows.astype(np.int32), ends, verdicts)
    return verdicts


def _value_codes(column: Column) -> np.ndarray:
    if isinstance(column, Categories):
        return column.codes.values
    return dense(column.codes).values + (column.values().min() > MISSING)


def _slots(column: Column, reference: Distribution) -> np.ndarray:
    """Where distance is ordered, a value that the reference lacks counts as the next one up."""
    known: list[Any]
    if isinstance(column, Numbers):
        known = [MISSING if value is None else value for value in reference.values]
        values = column.values()
    else:
        labels = [None, *column.order] if column.order else [*reference.values, *column.labels]
        places = {label: place for place, label in enumerate(dict.fromkeys(labels))}
        known = [places.get(label, len(places)) for label in reference.values]
        values = np.array([places[label] for label in column.labels])[column.codes.values]
    slots = np.minimum(np.searchsorted(known, values), len(known) - 1)
    if reference.ordered:
        return slots
    return np.where(np.array(known)[slots] == values, slots, len(known))
