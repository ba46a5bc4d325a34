"""The audit must catch a release that has been tampered with."""

import numpy as np
import pyarrow as pa
import pytest

from pipeline.anonymize import MondrianPolicy, apply_policy, audit

TABLE = pa.table(
    {
        "age": [10, 20, 60, 70],
        "sex": ["F", "M", "F", "F"],
        "icd": ["I21", "I25", "E11", "E11"],
        "finding": ["a", "b", "a", "b"],
    }
)
POLICY = MondrianPolicy(
    quasi_identifiers=["age", "sex", "icd"],
    prefixes=["icd"],
    sensitive=["finding"],
    k=2,
    l=2,
    t=0.3,
)


@pytest.fixture(scope="module")
def result():
    return apply_policy(TABLE, POLICY)


def changed(result, name, values):
    index = result.table.column_names.index(name)
    return result.table.set_column(index, name, pa.array(values, result.table[name].type))


def broken(result, table, patients=None):
    found = audit.violations(table, POLICY, patients=patients, yardsticks=result.yardsticks)
    return {model: count for model, count in found.items() if count}


def test_a_sound_release_passes_as_arrow_as_pandas_and_empty(result):
    for table in (result.table, result.table.to_pandas(), result.table[:0]):
        assert broken(result, table) == {}


def test_each_broken_promise_is_counted(result):
    split = changed(result, "sex", [["F", "M"], ["F"], ["F"], ["F"]])
    uniform = changed(result, "finding", ["a", "a", "a", "b"])
    extreme = changed(result, "age_max", [20, 20, 70, 70])

    assert broken(result, split) == {"k-anonymity": 2, "l-diversity": 2, "t-closeness": 2}
    assert broken(result, uniform) == {"l-diversity": 1, "t-closeness": 1}
    assert broken(result, extreme) == {"top-coding": 1}
    assert broken(result, result.table, np.array([7, 7, 8, 9])) == {
        "k-anonymity": 1,
        "l-diversity": 1,
    }


@pytest.mark.parametrize(
    ("name", "values", "rows"),
    [
        ("age_max", [19, 19, 70, 70], 1),
        ("age_max", [None, None, 70, 70], 2),
        ("age_min", [11, 11, 61, 61], 2),
        ("sex", [["F"]] * 4, 1),
        ("icd", ["I21*", "I21*", None, None], 3),
        ("finding", ["b", "a", "a", None], 3),
    ],
)
def test_values_outside_their_released_ones_are_counted(result, name, values, rows):
    assert audit.uncovered(TABLE, changed(result, name, values), result.source_rows, POLICY) == rows
