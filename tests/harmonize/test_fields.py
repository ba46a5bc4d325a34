from datetime import date

import pytest

from pipeline.errors import WardflowError
from pipeline.files import read_table
from pipeline.harmonize import harmonize, load_mapping

FLAT = "format: 1\ntolerance: 1\nflat:\n  table: rows\n  key: id\n  columns:\n    X: "


def read_column(hospital, field, cells, header="x"):
    rows = "; ".join(f"{number},{cell}" for number, cell in enumerate(cells))
    return hospital.write(rows=f"id,{header}; {rows}").run(field, base=FLAT)


@pytest.mark.parametrize(
    ("field", "cells", "values"),
    [
        ("x", ["01234", "None", " padded "], ["01234", "None", "padded"]),
        ("{column: x, type: integer, cap: 90}", ["7.0", "104", "N/A"], [7, 90, None]),
        (
            "{column: x, type: integer, missing: -1}",
            ["-1.00", "9007199254740993"],
            [None, 2**53 + 1],
        ),
        ("{column: x, type: number}", ['"70,5"', '"1.081,25"'], [70.5, 1081.25]),
        ("{column: x, type: number, scale: 0.001}", ["70500"], [70.5]),
        ("{column: x, type: flag}", ["Yes", "0", "TRUE", "1.0"], [1, 0, 1, 1]),
        ("{column: x, codes: {NO: a, 01: b, 2: missing}}", ["no", "01", "2.0"], ["a", "b", None]),
        ("{column: x, codes: {a: small, A: big}}", ["a", "A"], ["small", "big"]),
        ("{column: x, codes: {ίαση: it's}, otherwise: b}", ["ΊΑΣΗ", "z", ""], ["it's", "b", None]),
        ("{column: [y, X], type: date}", ["13/1/2020 9:05"], [date(2020, 1, 13)]),
        ("{column: x, type: date, format: '%Y%m%d'}", ["20200113"], [date(2020, 1, 13)]),
        ("{column: x, type: date, format: excel}", ["43843.5"], [date(2020, 1, 13)]),
        ("{column: x, type: date}", ["9999-12-31", "0000-00-00"], [None, None]),
        (
            "{column: x, codes: {ΑΝΔΡΑΣ: m}, otherwise: other}",
            ["ΑΝΔΡΑΣ", "Άνδρας", "ανδρας"],
            ["m", "m", "m"],
        ),
        ("{column: x, codes: {Ab: a, AB: a}, otherwise: b}", ["ab"], ["a"]),
        ("{column: x, codes: {5: a, 5.0: b}}", ['"5,0"', "5.00", "5.0"], ["a", "a", "b"]),
        ("{column: x, type: date, missing: 0001-01-01}", ["0001-01-01 00:00:00"], [None]),
        ("{column: x, type: date}", ["13/1/2020 9:05:00 μμ"], [date(2020, 1, 13)]),
        ("{value: site A}", ["z"], ["site A"]),
    ],
)
def test_a_field_reads(hospital, field, cells, values):
    assert read_column(hospital, field, cells).table["X"].to_pylist() == values


@pytest.mark.parametrize(
    ("kind", "good", "bad"),
    [
        ("integer", "1", "1.5"),
        ("number", "1", "about 7"),
        ("flag", "1", "2"),
        ("date", "2020-01-01", "01/02/03"),
        ("date", "2020-01-01", "0001-01-01"),
        ("date, format: '%d/%m/%Y'", "01/02/2020", "01/02/20"),
        ("date, format: excel", "43831", "20200101"),
        ("date, format: excel", "43831", "0"),
    ],
)
def test_an_unreadable_value_rejects_a_flat_row(hospital, kind, good, bad):
    counts = read_column(hospital, f"{{column: x, type: {kind}}}", [good, bad]).counts
    assert (counts.rows_out, counts.entities["flat"].unreadable) == (1, {"columns.X": 1})


@pytest.mark.parametrize(("reference", "none_set"), [("", None), (", reference: c", "c")])
def test_one_hot(hospital, reference, none_set):
    field = f"{{one_hot: {{A: a, B: b}}{reference}}}"
    result = read_column(hospital, field, ["1,0", "0,1", "0,0", "1,1", ","], header="A,B")
    assert result.table["X"].to_pylist() == ["a", "b", none_set, None]
    assert result.counts.entities["flat"].rejected == {"several flags are set in columns.X": 1}


def test_a_wide_table_keeps_its_rows_together(hospital):
    names = [f"c{number}" for number in range(70)]
    rows = [",".join([str(row)] * 71) for row in range(5000)]
    rows[7] = rows[7][:-1] + "oops"
    hospital.write(rows="; ".join([",".join(["id", *names]), *rows]))
    fields = "".join(f"\n    {name}: {{column: {name}, type: integer}}" for name in names)
    result = hospital.run(f"id{fields}", base=FLAT)
    assert result.counts.entities["flat"].unreadable == {"columns.c69": 1}
    expected = [row for row in range(5000) if row != 7]
    assert result.table["c0"].to_pylist() == result.table["c69"].to_pylist() == expected


def test_a_unit_per_row(hospital):
    field = "{column: x, type: number, scale: {column: unit, codes: {kg: 1, lb: 0.45359237}}}"
    result = read_column(hospital, field, ["70,kg", "100,lb", "11,st", ","], header="x,unit")
    assert result.table["X"].to_pylist() == [70, 45.359237, None]
    assert read_table(hospital.problems)["value"].to_pylist() == ["unit: st", None]


def test_an_unmapped_code_is_listed_and_past_the_tolerance_stops_the_run(hospital):
    hospital.write(patients="id,sex,born,died; 1,F,1970,; 2,SECRET,1970,")
    hospital.visits("a,2,2020-01-01,2020-01-02")
    with pytest.raises(WardflowError, match=r"yaml:5: patient.sex: 1 of 2 .*problems.csv") as stop:
        hospital.run()
    assert "SECRET" not in str(stop.value)
    assert [tuple(row.values()) for row in read_table(hospital.problems).to_pylist()] == [
        ("patient", 2, "unmapped code", "sex", "SECRET", 1)
    ]

    tolerated = hospital.run("tolerance: 0.5\n")
    assert tolerated.table["SEX"].to_pylist() == [None]
    assert tolerated.counts.entities["patient"].unreadable == {"sex": 1}


def test_ambiguous_dates_name_the_setting(hospital):
    hospital.visits("a,1,01/02/2020,01/03/2020")
    with pytest.raises(WardflowError, match=r"encounter\.admitted: .*files\.date_order"):
        hospital.run()
    assert hospital.rows("CURADM_DAYS", more="files: {date_order: dmy}\n") == [(29,)]


def test_keys_are_canonical_and_rounded_ones_are_refused(hospital):
    hospital.visits("a, 1.0 ,2020-01-01,2020-01-02", "b,1.23457E+15,2020-01-01,2020-01-02")
    result = hospital.run("tolerance: 1\n")
    assert result.patients.to_pylist() == ["1"]
    assert list(result.counts.entities["encounter"].rejected) == [
        "key rounded by a spreadsheet in patient"
    ]


def test_no_unreadable_opt_out_is_tolerated(hospital):
    hospital.visits("a,1,2020-01-01,2020-01-02").write(refusals="id; 2; 1.23457E+15")
    with pytest.raises(WardflowError, match=r"opt_out\.patient: 1 of 2"):
        hospital.run("tolerance: 1\nopt_out: {table: refusals, patient: id}")


def test_a_key_that_is_not_unique_stops_the_run(hospital):
    hospital.visits(*(f"1,1,2020-01-{day:02},2020-01-{day:02}" for day in range(1, 20)))
    with pytest.raises(WardflowError, match="18 of 19 rows share a key"):
        hospital.run()


def test_modelhealth_keeps_equal_rows_and_has_no_keys(tmp_path):
    header = "AGE,SEX_F,SEX_M,CURADM_DAYS,OUTCOME_H,OUTCOME_N,OUTCOME_I,OUTCOME_D,CURRICU_FLAG,"
    header += "PREVADM_NO,PREVADM_DAYS,PREVICU_DAYS,READMISSION_30_DAYS\n"
    (tmp_path / "any name.csv").write_text(header + "114,1,0,3,0,1,0,0,0,2,9,1,1\n" * 2)
    mapping = load_mapping("modelhealth")
    result = harmonize(tmp_path / "any name.csv", mapping)
    assert (
        result.table.column_names == list(mapping.columns()) == list(load_mapping("fhir").columns())
    )
    assert [tuple(row.values()) for row in result.table.to_pylist()] == [
        (90, "Female", 3, "No change", 0, 2, 9, 1, 1)
    ] * 2
    assert (result.patients, result.records, len(result.owners)) == (None, None, 0)
