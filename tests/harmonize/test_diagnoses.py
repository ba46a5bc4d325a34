import pytest

from pipeline.errors import WardflowError

CONDITION = """\
tolerance: 0.5
condition:
  table: codes
  encounter: visit
  code: code
  system: {column: system, codes: {9: icd9, 10: icd10}, otherwise: other}
"""


def categories(hospital, codes, more=""):
    hospital.visits("a,1,2020-01-01,2020-01-02", "b,2,2020-01-01,2020-01-02", "late,2,2023-01-01,")
    hospital.write(codes=f"visit,code,system; {codes}")
    result = hospital.run(CONDITION + more, table="diagnoses")
    held = [[name for name, flag in row.items() if flag] for row in result.table.to_pylist()]
    return dict(zip(result.patients.to_pylist(), held, strict=True)), result.counts


def test_codes_become_categories_of_their_own_system(hospital):
    held, _ = categories(
        hospital,
        "a,0117,9; a,117,9; a,4412 ,9; a,441.2,9; b,E8889,9; b,V3000,9; b,v30.0,10; b,S72001A,10",
    )
    assert held == {
        "1": ["ICD9_011", "ICD9_117", "ICD9_441"],
        "2": ["ICD10_S72", "ICD10_V30", "ICD9_E888", "ICD9_V30"],
    }


def test_other_systems_later_dates_and_nonsense_are_counted(hospital):
    held, counts = categories(hospital, "a,I10,10; b,91302008,sct; late,J18,10; b,38,9")
    assert held == {"1": ["ICD10_I10"]}
    conditions = counts.entities["condition"]
    assert conditions.excluded == {"after the as-of date": 1, "not coded in ICD-9 or ICD-10": 1}
    assert conditions.rejected == {"not a code of its system": 1}


def test_dropped_zeros_are_restored_where_declared(hospital):
    held, _ = categories(hospital, "a,38,9; a,8.45,9; a,250.83,9", "  zeros_dropped: true\n")
    assert held == {"1": ["ICD9_008", "ICD9_038", "ICD9_250"]}


def test_a_source_without_icd_codes_says_so(hospital):
    with pytest.raises(WardflowError, match="no usable ICD-9 or ICD-10 code"):
        categories(hospital, "a,91302008,sct")
