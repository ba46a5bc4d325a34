"""Each expectation is shown to fail on the fault that it is there for."""

import numpy as np
import pyarrow as pa
import pytest

from pipeline.anonymize import MondrianPolicy, measure_yardsticks
from pipeline.harmonize import load_mapping
from pipeline.validate.rules import Rule, rules_of
from pipeline.validate.suites import check_anonymized, check_harmonized, check_synthetic

INF = float("inf")
POLICY = MondrianPolicy(quasi_identifiers=["age"], sensitive=["ill"], k=2, l=2, t=0.2)
ORIGINAL = pa.table({"age": [20, 31, 42, 53], "ill": ["y", "n", "y", "n"]})
SOUND = {
    "group_id": [0, 0, 1, 1],
    "age_min": [-INF, -INF, 42.0, 42.0],
    "age_max": [31.0, 31.0, INF, INF],
    "ill": ["y", "n", "y", "n"],
}


def failed(findings):
    return {finding.name.removeprefix("expect_") for finding in findings if not finding.passed}


def check(changes=None, patients=(1, 2, 3, 4), source_rows=(0, 1, 2, 3), batch=ORIGINAL):
    released = {name: cells for name, cells in (SOUND | (changes or {})).items() if cells}
    return check_anonymized(
        pa.table(released),
        POLICY,
        measure_yardsticks(ORIGINAL, POLICY).model_dump_json(),
        originals=batch,
        patients=np.array(patients),
        source_rows=np.array(source_rows),
    )


@pytest.mark.parametrize(
    ("fault", "expected"),
    [
        ({}, set()),
        ({"patients": (1, 1, 3, 4)}, {"k_anonymity", "l_diversity"}),
        ({"changes": {"age_min": [20.0, 20.0, 42.0, 42.0]}}, {"extremes_to_be_hidden"}),
        ({"changes": {"ill": ["n", "y", "y", "n"]}}, {"original_values_to_be_covered"}),
        (
            {"changes": {"ill": ["y", "y", "n", "n"]}},
            {"l_diversity", "t_closeness", "original_values_to_be_covered"},
        ),
        ({"changes": {"name": list("abcd")}}, {"table_columns_to_match_set"}),
        ({"source_rows": (0, 1, 2, 1)}, {"each_record_once", "original_values_to_be_covered"}),
        ({"batch": ORIGINAL.take([0, 1, 2, 3, 3])}, {"table_row_count_to_equal"}),
    ],
)
def test_a_faulty_release_fails_the_check_for_its_fault(fault, expected):
    assert failed(check(**fault)) == expected


def test_a_check_that_crashes_blocks():
    findings = {finding.name: finding for finding in check({"age_max": None})}

    assert findings["expect_k_anonymity"].blocks
    assert findings["expect_k_anonymity"].observed == "The check could not be carried out."


def test_bad_cells_are_counted_and_never_quoted(capfd):
    table = pa.table(
        {"AGE": [50, 7771, None], "SEX": ["Male", "MARKER", None], "PREVADM_NO": [0, 1, None]}
    )

    findings = check_harmonized(table, rules_of(load_mapping("mimic4"), "readmission"), 3)

    assert {f.description: f.observed for f in findings if f.blocks} == {
        "AGE is at least 0 and at most 90": "Not so for 1 rows.",
        "SEX is one of its 3 known values": "Not so for 1 rows.",
        "PREVADM_NO is never missing": "Not so for 1 rows.",
    }
    everything = str(findings) + str(capfd.readouterr())
    assert "7771" not in everything
    assert "MARKER" not in everything


def test_a_flat_mapping_gives_its_own_rules():
    rules = rules_of(load_mapping("modelhealth"), "readmission")

    assert (rules["AGE"].high, rules["SEX"].allowed) == (90, ["Female", "Male"])
    assert (rules["CURRICU_FLAG"].low, rules["CURRICU_FLAG"].high) == (0, 1)


def test_a_sample_is_held_to_the_table_s_rules_and_to_the_gate():
    copies = {"name": "copies", "description": "", "value": 9, "limit": 3, "passed": False}

    findings = check_synthetic(
        pa.table({"flag": [0, 2]}),
        ["flag"],
        {"flag": Rule(high=1)},
        expected_rows=2,
        gate={"checks": [copies]},
    )

    assert failed(findings) == {"column_values_to_be_between", "gate: copies"}


def test_a_code_table_holds_only_flags():
    assert failed(check_harmonized(pa.table({"a": [0, 1], "b": [1, 1]}), {}, 2)) == set()
    assert failed(check_harmonized(pa.table({"a": [0, 1], "b": [1, 2]}), {}, 2)) == {"only_flags"}
