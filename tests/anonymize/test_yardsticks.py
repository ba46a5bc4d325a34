"""Later batches are judged by what the first release fixed."""

import datetime
from math import inf

import pyarrow as pa
import pytest

from pipeline.anonymize import (
    MondrianPolicy,
    PolicyUnmetError,
    Yardsticks,
    apply_policy,
    audit,
    measure_yardsticks,
)
from pipeline.errors import WardflowError

FIRST = pa.table({"age": [0, 20, 40, 60, 80, 100], "sex": list("FMFMFM"), "cost": [3, 1, 2] * 2})
POLICY = MondrianPolicy(quasi_identifiers=["age", "sex"], sensitive=["cost"], k=2, t=0.4)


def later(**columns):
    stored = measure_yardsticks(FIRST, POLICY, None).model_dump_json()
    yardsticks = Yardsticks.model_validate_json(stored)
    table = pa.table({"age": [30, 40], "sex": ["F", "F"], "cost": [1, 3]} | columns)
    result = apply_policy(table, POLICY, yardsticks=yardsticks)
    assert result.yardsticks == yardsticks
    found = audit.violations(result.table, POLICY, patients=None, yardsticks=yardsticks)
    assert found == {"k-anonymity": 0, "t-closeness": 0, "top-coding": 0}
    assert audit.uncovered(table, result.table, result.source_rows, POLICY) == 0
    return result


def first_class(result):
    return list(result.table.drop_columns("cost").to_pylist()[0].values())


def test_a_small_batch_keeps_the_first_limits_and_ranges():
    result = later()

    assert first_class(result) == [30, 40, ["F"]]
    assert result.figures.gil_by_column["age"] == pytest.approx(0.1)


def test_unseen_values_are_released_within_the_limits():
    result = later(age=[150, 400], sex=["X", "Y"], cost=[-5, 2.5])

    assert first_class(result) == [80, inf, ["X", "Y"]]
    assert result.figures.gil == 1


def test_a_column_without_values_keeps_its_form():
    assert first_class(later(age=[None, None], sex=[None, None])) == [None, None, [None]]


def test_a_batch_far_from_the_first_distribution_waits():
    with pytest.raises(PolicyUnmetError, match="further than t"):
        later(cost=[3, 3])


def test_limits_that_the_first_release_could_not_fix_are_fixed_later():
    policy = MondrianPolicy(quasi_identifiers=["age"], k=2)
    empty = measure_yardsticks(pa.table({"age": pa.nulls(4, pa.int64())}), policy, None)

    scale = apply_policy(FIRST, policy, yardsticks=empty).yardsticks.scales["age"]

    assert (scale.bottom, scale.top, scale.extent) == (20, 80, 100)


def test_the_reference_lists_values_in_order_with_missing_first():
    day = datetime.date(2020, 1, 1)
    table = pa.table(
        {"x": [1] * 4, "n": [10, 9, None, 9], "s": ["hi", "lo", "hi", "hi"], "d": [day] * 4}
    )
    policy = MondrianPolicy(
        quasi_identifiers=["x"], sensitive=["n", "s", "d"], t=0.5, ordered={"s": ["lo", "hi"]}
    )

    yardsticks = measure_yardsticks(table, policy, None)

    assert list(yardsticks.reference("n").items()) == [(None, 0.25), (9, 0.5), (10, 0.25)]
    assert list(yardsticks.reference("s").items()) == [("lo", 0.25), ("hi", 0.75)]
    assert yardsticks.reference("d") == {day: 1}


def test_yardsticks_of_a_newer_format_are_refused():
    with pytest.raises(WardflowError, match="newer Wardflow"):
        Yardsticks.model_validate_json('{"format_version": 2}')
