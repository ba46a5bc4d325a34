"""What a dataset's first release fixes, so that later small batches are judged alike.

Yardsticks hold values of the table, so they stay with the source and out of logs.
"""

import datetime
from typing import Any

import numpy as np
from pydantic import BaseModel, ConfigDict, field_validator

from pipeline.anonymize.columns import MISSING, Categories, Column, Numbers
from pipeline.anonymize.keys import Codes
from pipeline.anonymize.policy import MAX_CATEGORIES, MondrianPolicy
from pipeline.anonymize.values import EPOCH, Kind
from pipeline.errors import WardflowError

FORMAT_VERSION = 1


class _Stored(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Scale(_Stored):
    """A quasi-identifier's yardstick. Dates count days from 1970."""

    kind: Kind
    extent: float  # what a loss of 1 means: the range, or the number of categories less one
    bottom: float | None = None  # None where too few patients had a value to fix both limits
    top: float | None = None


class Distribution(_Stored):
    """A sensitive column's values, missing first and then in order, and their shares of rows."""

    kind: Kind
    ordered: bool
    values: list[float | str | None]
    shares: list[float]


class Yardsticks(_Stored):
    format_version: int = FORMAT_VERSION
    scales: dict[str, Scale] = {}
    distributions: dict[str, Distribution] = {}

    @field_validator("format_version")
    @classmethod
    def _refuse_newer(cls, version: int) -> int:
        if version > FORMAT_VERSION:
            raise WardflowError("A newer Wardflow wrote these yardsticks. Upgrade to read them.")
        return version

    def reference(self, column: str) -> dict[Any, float]:
        """The distribution that t is measured against. Categories are text; missing is None."""
        distribution = self.distributions[column]
        values: list[Any] = distribution.values
        if distribution.kind == "date":
            values = [None if day is None else EPOCH + datetime.timedelta(day) for day in values]
        return dict(zip(values, distribution.shares, strict=True))


def complete(
    fixed: Yardsticks, columns: dict[str, Column], policy: MondrianPolicy, patients: Codes
) -> Yardsticks:
    """Keep what is fixed, and measure on this table whatever the policy needs besides."""
    scales, distributions = dict(fixed.scales), dict(fixed.distributions)
    for name in policy.quasi_identifiers:
        column, known = columns[name], scales.get(name)
        if known is None or known.kind != column.kind:
            scales[name] = _measure_scale(column, patients, policy.k)
        elif not known.extent or (known.top is None and column.kind != "category"):
            fresh = _measure_scale(column, patients, policy.k)
            limits = fresh if known.top is None else known
            scales[name] = limits.model_copy(update={"extent": known.extent or fresh.extent})
    for name in policy.sensitive if policy.t else []:
        if name not in distributions or distributions[name].kind != columns[name].kind:
            distributions[name] = _measure_distribution(columns[name])
    return Yardsticks(scales=scales, distributions=distributions)


def _patient_limits(values: np.ndarray, patients: Codes, k: int) -> tuple[float, float]:
    """The k-th lowest and k-th highest patient's values. They cross if patients are few."""
    lowest = np.where(values == MISSING, MISSING, -values)
    return -_kth_highest(lowest, patients, k), _kth_highest(values, patients, k)


def _kth_highest(values: np.ndarray, patients: Codes, k: int) -> float:
    if patients.bound < k:
        return MISSING
    # Nearly always the highest k patients are found among a few rows near the top.
    sample = np.sort(values[:: max(len(values) // (64 * k), 1)])
    for floor in (sample[-min(2 * k, len(sample))], MISSING):
        rows = np.flatnonzero(values >= floor)
        highest = np.full(patients.bound, MISSING)
        np.maximum.at(highest, patients.values[rows], values[rows])
        candidates = highest[highest > MISSING]
        if len(candidates) >= k:
            return float(np.partition(candidates, -k)[-k])
    return MISSING


def _measure_scale(column: Column, patients: Codes, k: int) -> Scale:
    if isinstance(column, Categories):
        categories = column.codes.bound - int(column.codes.values.min())
        return Scale(kind="category", extent=categories - 1)
    values = column.values()
    lowest, highest = float(values.min(where=values > MISSING, initial=np.inf)), float(values.max())
    extent = min(max(highest - lowest, 0), np.finfo(float).max)
    bottom, top = _patient_limits(values, patients, k)
    if bottom > top:
        return Scale(kind=column.kind, extent=extent)
    return Scale(kind=column.kind, extent=extent, bottom=bottom, top=top)


def _measure_distribution(column: Column) -> Distribution:
    values: list[Any]
    if isinstance(column, Numbers):
        distinct, counts = np.unique(column.values(), return_counts=True)
        if len(distinct) > MAX_CATEGORIES:
            raise WardflowError(
                f'Column "{column.name}" has {len(distinct):,} values and t-closeness takes '
                f"{MAX_CATEGORIES:,}. Round it."
            )
        values = [None if value == MISSING else value for value in distinct.tolist()]
    else:
        by_label = np.bincount(column.codes.values, minlength=column.codes.bound)
        order = np.argsort(column.places_in_order()) if column.order else np.arange(len(by_label))
        present = order[by_label[order] > 0]
        values, counts = [column.labels[code] for code in present], by_label[present]
    ordered = (isinstance(column, Numbers) or column.order is not None) and len(values) > 1
    shares = (counts / counts.sum()).tolist()
    return Distribution(kind=column.kind, ordered=ordered, values=values, shares=shares)
