"""The Great Expectations suites, generated from the table's rules and the policy."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from great_expectations import expectations as gxe

from pipeline.anonymize.policy import MondrianPolicy
from pipeline.anonymize.values import natural_kind
from pipeline.validate import expectations as own
from pipeline.validate.finding import Finding, Stage
from pipeline.validate.rules import Rule
from pipeline.validate.runner import Check, run_checks


def check_harmonized(table: pa.Table, rules: dict[str, Rule], expected_rows: int) -> list[Finding]:
    reconciled = Check(
        gxe.ExpectTableRowCountToEqual(value=expected_rows),
        "Every finished record of the source is here, or left out for a named reason",
        "harmonized",
    )
    return run_checks(_frame(table), [reconciled, *_column_checks(table, rules, "harmonized")])


def check_anonymized(
    released: pa.Table,
    policy: MondrianPolicy,
    yardsticks: str,
    *,
    originals: pa.Table,
    patients: np.ndarray,
    source_rows: np.ndarray,
) -> list[Finding]:
    """`originals` and `patients` are the batch. `source_rows` has each released row's origin."""
    expected = [
        own.GROUP,
        *(name for c in policy.columns for name in _released_as(c, policy, originals)),
    ]
    shape = run_checks(_zero_copy_frame(released), _shape_checks(expected, len(originals)))
    if len(released) != len(originals):  # that blocks it, and the two cannot stand side by side
        return shape
    evidence = {name: released[name] for name in released.column_names}
    evidence |= {own.ORIGINAL + name: originals[name] for name in policy.columns}
    evidence |= {own.PATIENT: patients[source_rows], own.SOURCE_ROW: source_rows}
    checks = list(_policy_checks(policy, yardsticks))
    return shape + run_checks(_zero_copy_frame(pa.table(evidence)), checks)


def check_synthetic(
    sample: pa.Table,
    columns: list[str],
    rules: dict[str, Rule],
    *,
    expected_rows: int,
    gate: dict[str, Any],
) -> list[Finding]:
    checks = [*_shape_checks(columns, expected_rows), *_column_checks(sample, rules, "release")]
    return run_checks(_frame(sample), checks) + [
        Finding(
            name=f"gate: {check['name']}",
            stage="privacy",
            description=check["description"],
            severity="error",
            passed=check["passed"],
            observed=f"Measured {check['value']:.3g}; the limit is {check['limit']:.3g}.",
        )
        for check in gate["checks"]
    ]


def _shape_checks(columns: list[str], rows: int) -> list[Check]:
    return [
        Check(
            gxe.ExpectTableColumnsToMatchSet(column_set=columns),
            "It holds the columns that the policy gives a role, and no others",
            "privacy",
        ),
        Check(gxe.ExpectTableRowCountToEqual(value=rows), f"It has {rows:,} rows", "release"),
    ]


def _policy_checks(policy: MondrianPolicy, yardsticks: str) -> Iterator[Check]:
    given: dict[str, Any] = {"policy": policy.model_dump_json(), "yardsticks": yardsticks}
    every = "Every class, and every group in it,"
    description = f"{every} holds at least {policy.k} different patients"
    yield Check(own.ExpectKAnonymity(**given), description, "privacy", "groups")
    if policy.l:
        description = f"{every} has {policy.diversity} diversity of at least {policy.l}"
        yield Check(own.ExpectLDiversity(**given), description, "privacy", "groups")
    if policy.t:
        description = f"{every} is within {policy.t} of the table's sensitive values"
        yield Check(own.ExpectTCloseness(**given), description, "privacy", "groups")
    if policy.top_coding:
        description = "No range shows a value more extreme than the policy allows"
        yield Check(own.ExpectExtremesToBeHidden(**given), description, "privacy", "groups")
    yield Check(own.ExpectEachRecordOnce(**given), "Each record is in it exactly once", "release")
    description = "Each original value lies within its released range or set"
    yield Check(own.ExpectOriginalValuesToBeCovered(**given), description, "release")


def _column_checks(table: pa.Table, rules: dict[str, Rule], stage: Stage) -> Iterator[Check]:
    if not rules:
        yield Check(own.ExpectOnlyFlags(), "Every column holds only 0 and 1", stage, "columns")
    for name in filter(rules.__contains__, table.column_names):
        rule = rules[name]
        if rule.complete:
            yield Check(
                gxe.ExpectColumnValuesToNotBeNull(column=name), f"{name} is never missing", stage
            )
        if rule.low is not None or rule.high is not None:
            limits = {"at least": rule.low, "at most": rule.high}
            words = " and ".join(f"{word} {at:g}" for word, at in limits.items() if at is not None)
            between = gxe.ExpectColumnValuesToBeBetween(
                column=name, min_value=rule.low, max_value=rule.high
            )
            yield Check(between, f"{name} is {words}", stage)
        if rule.allowed:
            in_set = gxe.ExpectColumnValuesToBeInSet(column=name, value_set=rule.allowed)
            yield Check(in_set, f"{name} is one of its {len(rule.allowed)} known values", stage)


def _released_as(name: str, policy: MondrianPolicy, originals: pa.Table) -> list[str]:
    categories = {*policy.categorical, *policy.ordered, *policy.hierarchies, *policy.prefixes}
    is_range = name not in categories and natural_kind(originals[name].type) != "category"
    return (
        [f"{name}_min", f"{name}_max"] if name in policy.quasi_identifiers and is_range else [name]
    )


def _frame(table: pa.Table) -> pd.DataFrame:
    """The built-in expectations are several times faster on NumPy columns."""
    return table.to_pandas(split_blocks=True, date_as_object=False)


def _zero_copy_frame(table: pa.Table) -> pd.DataFrame:
    return table.to_pandas(types_mapper=pd.ArrowDtype)
