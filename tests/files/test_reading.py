import gzip
from datetime import UTC, date, datetime
from decimal import Decimal

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from pipeline.errors import WardflowError
from pipeline.files import FileOptions, read_table, write_table

CLEAN = 'name,weight,admitted,code\nΖωή,70.5,2020-01-05,01234\n"Doe, J",1081.25,2020-02-14,0420\n'
EXPECTED = {
    "name": ["Ζωή", "Doe, J"],
    "weight": [70.5, 1081.25],
    "admitted": [date(2020, 1, 5), date(2020, 2, 14)],
    "code": ["01234", "0420"],
}
SAVED = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "windows": CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2),
    "title": "Admissions 2020\nExported,3 May\n\n" + CLEAN,
    "padded title": "Admissions,,,\n,,,\n" + CLEAN,
    "blank rows": CLEAN.replace("01234\n", "01234\n\n  \n,,,\n") + ",,,\n\n",
    "joined exports": CLEAN.replace("01234\n", "01234\n\ufeffname,weight,admitted,code\n"),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "padded cells": CLEAN.replace("01234", " 01234  ").replace("code", "code "),
    "spaces after separators": CLEAN.replace(",", ", ").replace(",  ", ", "),
    "decomposed accent": CLEAN.replace("ή", "η\u0301"),
    "greek excel": "name;weight;admitted;code\nΖωή;70,5;5/1/2020;01234\n"
    "Doe, J;1.081,25;14/2/2020;0420\n",
    "american": "name\tweight\tadmitted\tcode\nΖωή\t70.5\t1/5/2020\t01234\n"
    "Doe, J\t1,081.25\t2/14/2020\t0420",
    "month names": CLEAN.replace("2020-01-05", "5 Jan 2020").replace("2020-02-14", "14-FEB-2020"),
}


@pytest.fixture
def read(tmp_path):
    def read(content, name="in.csv", **how):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(tmp_path / name, **how).to_pydict()

    return read


@pytest.mark.parametrize("way", SAVED)
def test_a_file_as_people_save_it_reads_like_a_clean_one(read, way):
    assert read(SAVED[way]) == EXPECTED


def test_gzip(read):
    assert read(gzip.compress(CLEAN.encode()), "IN.CSV.GZ") == EXPECTED


def test_names_are_found_in_any_case_and_spelled_as_asked(read):
    assert read("AGE,ZIP,SEX\n7,123,F\n", columns=["age", "zip"], text=["zip"]) == {
        "age": [7],
        "zip": ["123"],
    }


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["None", "NA", "?"], ["None", "NA", "?"]),
        (["1", "N/A", "2.5"], [1.0, None, 2.5]),
        (["9007199254740993", "", "-9223372036854775808"], [9007199254740993, None, -(2**63)]),
        (["99999999999999999999", "1"], ["99999999999999999999", "1"]),
        (["9007199254740993", "0.5"], ["9007199254740993", "0.5"]),
        (["12.0", "7"], [12, 7]),
        (["TRUE", "false"], [True, False]),
        (["[0-10)", "[10-20)"], ["[0-10)", "[10-20)"]),
        (["13/01/2020 1:30 PM"], [datetime(2020, 1, 13, 13, 30)]),
        (["13/1/2020 1:30:00 μ.μ."], [datetime(2020, 1, 13, 13, 30)]),
        (["2020-01-13T23:30:00-05:00"], [datetime(2020, 1, 13, 23, 30)]),
        (["2020-01-13T23:30:00Z"], [datetime(2020, 1, 13, 23, 30, tzinfo=UTC)]),
        (["2020-02-30"], ["2020-02-30"]),
    ],
)
def test_a_type_is_given_only_where_nothing_is_lost(read, cells, values):
    found = read("k,x\n" + "".join(f"a,{cell}\n" for cell in cells))["x"]
    assert [(type(value), value) for value in found] == [(type(value), value) for value in values]


@pytest.mark.parametrize(
    ("content", "setting", "options", "value"),
    [
        ("k,x\na,01/02/2020\n", "--date-order", {"date_order": "dmy"}, date(2020, 2, 1)),
        ("k;x\na;1.234\n", "--decimal", {"decimal": ","}, 1234),
        ('k,x\na,"1,234"\n', "--decimal", {"decimal": ","}, 1.234),
        ("k,x\na,Ζωή\n".encode("cp1253"), "--encoding", {"encoding": "cp1253"}, "Ζωή"),
        ("k,x\na,b\n".encode("utf-16"), "--encoding", {"encoding": "utf-16"}, "b"),
        ("Who,Who\nk,x\na,b\n", "--header-row", {"header_row": 2}, "b"),
    ],
)
def test_an_ambiguous_file_names_the_setting_that_settles_it(
    read, content, setting, options, value
):
    with pytest.raises(WardflowError, match=setting):
        read(content)
    assert read(content, options=FileOptions(**options))["x"] == [value]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("a,b\n1,2\n3,4\nSECRET,5,6\n", "row 4 has 3 cells"),
        ("a,b,c\n1,2,3\n4,5,6\nSECRET,7", "row 4 has 2 cells"),
        ('a,b\n1,x\n2,"SECRET\n3,z\n', "row 3 has a stray quote"),
        ("39,SECRET,13\n50,other,9\n", "holds values"),
        ("SECRET,F,A1\nBo,M,A1\nCy,F,B2\n", "holds values"),
        ("a,b,c\nx,1,2\ny,3,4\nTotal,4,6\n", "totals"),
        ("a,b\nkg,cm\n1,2\n3,4\n", "units"),
        ("a,b,\n1,2,SECRET\n", "column 3 has values but no name"),
        ("a,b\n1," + "x" * 100_001, "100,000 bytes"),
        (",".join(f"c{n}" for n in range(10_001)), "10,000 columns"),
    ],
    ids=lambda given: given[:20],
)
def test_a_broken_file_gets_one_message_without_its_values(read, content, message):
    with pytest.raises(WardflowError, match=message) as failure:
        read(content)
    assert "SECRET" not in str(failure.value)


@pytest.mark.parametrize("name", ["in.csv.gz", "in.parquet", "in.xlsx", "in.doc"])
def test_a_file_that_is_not_what_its_name_says_is_refused(read, name):
    with pytest.raises(WardflowError, match=name):
        read(CLEAN, name)


def test_totals_are_noticed_in_a_column_that_is_not_read(read):
    with pytest.raises(WardflowError, match="totals"):
        read("name,age\nAnn,30\nBo,40\nΣύνολο:,70\n,\n", columns=["age"])
    assert read("hip,age\nTotal,30\nPartial,40\nTotal,70\n")["age"] == [30, 40, 70]


def test_a_column_may_be_named_after_one_of_its_values(read):
    assert read("smoker,sex\nsmoker,F\nnever,M\n")["smoker"] == ["smoker", "never"]


def test_numbers_with_units_stay_text_but_not_in_silence(read, caplog):
    assert read("x\n" + "".join(f"{n} kg\n" for n in range(30)))["x"][7] == "7 kg"
    assert 'column "x" is read as text' in caplog.text


def test_whole_codes_lose_the_zero_that_pandas_gave_them(read):
    assert read("ward,icd\n7.0,250.0\n7,250.1\n", text=["ward", "icd"]) == {
        "ward": ["7", "7"],
        "icd": ["250.0", "250.1"],
    }


@pytest.mark.parametrize("name", ["in.csv", "in.csv.gz", "in.parquet"])
def test_too_many_rows_are_refused_before_they_are_read(tmp_path, name):
    write_table(pa.table({"a": range(100)}), tmp_path / name)
    assert len(read_table(tmp_path / name, max_rows=100)) == 100
    with pytest.raises(WardflowError, match="limit is 99 rows"):
        read_table(tmp_path / name, max_rows=99)


def test_a_very_wide_file_is_refused_from_its_first_lines(read):
    line = ",".join(["abcdefghijklmnopqrs"] * 100_000) + "\n"
    with pytest.raises(WardflowError, match="10,000 columns"):
        read(line.encode() * 6 + b"\xff")


def test_a_sheet_that_reaches_too_far_is_refused_unopened(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD10000"] = "x"
    book.save(tmp_path / "in.xlsx")
    with pytest.raises(WardflowError, match="100,000,000 cells"):
        read_table(tmp_path / "in.xlsx")


def test_a_workbooks_true_numbers_survive_a_decimal_comma(tmp_path):
    book = openpyxl.Workbook()
    for row in [["k", "x"], ["a", 1.234], ["b", "70,5"]]:
        book.active.append(row)
    book.save(tmp_path / "in.xlsx")
    table = read_table(tmp_path / "in.xlsx", options=FileOptions(decimal=","))
    assert table["x"].to_pylist() == [1.234, 70.5]


def test_a_workbook_reads_like_csv_and_asks_which_sheet(tmp_path):
    book, path = openpyxl.Workbook(), tmp_path / "in.xlsx"
    for row in [["Admissions"], [], list(EXPECTED), *zip(*EXPECTED.values(), strict=True)]:
        book.active.append(row)
    book.save(path)
    assert read_table(path).to_pydict() == EXPECTED

    book.copy_worksheet(book.active).title = "Copy"
    book.save(path)
    with pytest.raises(WardflowError, match="--sheet"):
        read_table(path)
    assert read_table(path, options=FileOptions(sheet="Copy")).to_pydict() == EXPECTED


def test_parquet_types_are_made_plain(tmp_path):
    columns = {
        "ward": pa.array(["A", "B"]).dictionary_encode(),
        "cost": [Decimal("1.50"), None],
        "bmi": pa.array([float("nan"), 20.5], pa.float32()),
        "id": pa.array([7, 8], pa.int16()),
    }
    pq.write_table(pa.table(columns), tmp_path / "in.parquet")
    expected = {"ward": ["A", "B"], "cost": [1.5, None], "bmi": [None, 20.5], "id": ["7", "8"]}
    assert read_table(tmp_path / "in.parquet", text=["id"]).equals(pa.table(expected))
