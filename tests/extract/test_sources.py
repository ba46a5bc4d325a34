import json
import socket
from datetime import date

import openpyxl
import pytest

from pipeline.errors import TransientError, WardflowError
from pipeline.extract.source import Relation, open_source
from pipeline.extract.workspace import workspace
from pipeline.files import read_table, write_table
from pipeline.harmonize import check_mapping, harmonize, load_mapping
from pipeline.harmonize.profiling import profile

TABLES = {
    "people": (
        "id numeric(10), sex char(3), born date, weight numeric(5, 2)",
        [(7, "F", "1970-06-15", 70.5), (10, "M", "1931-01-01", None)],
    ),
    "visits": (
        "id bigint, person int, came timestamp null, went timestamp null, "
        "urgent boolean, ward varchar(20)",
        [
            (-(2**63) + 1, 10, "2020-01-01 23:50:00", "2020-01-05 00:10:00", True, "Παθολογική"),
            (2**53 + 1, 7, "2020-02-01 08:00:00", "2020-02-03 09:00:00", False, "100% a:b"),
            (3, 7, "2020-02-20 08:00:00", None, False, None),
            (4, 8, "2020-02-20 08:00:00", "2020-02-21 08:00:00", None, "x"),
        ],
    ),
}
MAPPING = """
patient:
  table: PEOPLE
  key: ID
  sex: {column: sex, codes: {F: Female, M: Male}}
  born: born
  extra: {WEIGHT: {column: weight, type: number}}
encounter:
  query: select * from visits where coalesce(ward, '') not like '%:test';
  key: id
  patient: person
  admitted: came
  discharged: went
  extra: {URGENT: {column: urgent, type: flag}, WARD: ward}
"""
ONE_COLUMN = "flat: {table: t, columns: {x: x}}"


def fill(database):
    for name, (columns, rows) in TABLES.items():
        values = ", ".join(map(repr, rows)).replace("None", "null")
        database.run(f"create table {name} ({columns})", f"insert into {name} values {values}")
    return database.url


def text_rows(name):
    columns, rows = TABLES[name]
    header = [column.split()[0] for column in columns.replace("5, 2", "").split(", ")]
    return [header, *(["" if cell is None else str(cell) for cell in row] for row in rows)]


def assert_is_the_hospital(source, mapping):
    result = harmonize(source, mapping(MAPPING), as_of=date(2020, 6, 1))
    assert [tuple(row.values()) for row in result.table.to_pylist()] == [
        (49, "Female", 2, None, None, 0, 0, None, 1, 70.5, 0, "100% a:b"),
        (89, "Male", 4, None, None, 0, 0, None, 0, None, 1, "Παθολογική"),
    ]
    assert result.patients.to_pylist() == ["7", "10"]
    assert result.records.to_pylist() == [[str(2**53 + 1)], [str(-(2**63) + 1)]]
    assert result.counts.entities["encounter"].rejected == {"has no patient": 1}


def test_the_same_hospital_in_every_database(database, mapping):
    assert_is_the_hospital(fill(database), mapping)
    assert [table.rows for table in profile(database.url).tables] == [2, 4]


@pytest.mark.parametrize("kind", ["csv", "csv.gz", "parquet", "xlsx"])
def test_the_same_hospital_in_files(kind, tmp_path, mapping):
    source, book = tmp_path / "export [1]", openpyxl.Workbook()
    for name in TABLES:
        sheet, plain = book.create_sheet(name), tmp_path / "plain.csv"
        for row in text_rows(name):
            sheet.append(row)
        plain.write_text("\n".join(map(",".join, text_rows(name))), encoding="utf-8")
        if kind != "xlsx":
            write_table(read_table(plain), source / f"{name}.{kind}")
    if kind == "xlsx":
        book.save(source := tmp_path / "export.xlsx")
    assert_is_the_hospital(source, mapping)


def test_true_numbers_survive_the_decimal_comma_of_a_text_column(database, mapping):
    url = database.run(
        "create table t (id numeric(5, 1), x numeric(6, 3), y varchar(9))",
        "insert into t values (7, 1.234, '1,234')",
    )
    columns = "x: {column: x, type: number}, y: {column: y, type: number}"
    flat = f"files: {{decimal: ','}}\nflat: {{table: t, key: id, columns: {{{columns}}}}}"
    result = harmonize(url, mapping(flat))
    assert result.table.to_pylist() == [{"x": 1.234, "y": 1.234}]
    assert result.records.to_pylist() == [["7"]]


def test_all_tables_come_from_one_snapshot(database):
    database.run("create table a (x int)", "create table b (x int)", "insert into b values (1)")
    with workspace(None) as space, open_source(database.url, space) as source:
        source.read(Relation(["a"]), ["x"]).read_all()
        database.run("insert into b values (2)")
        assert len(source.read(Relation(["b"]), ["x"]).read_all()) == 1


def test_check_goes_on_after_a_failed_query(database, mapping):
    broken = MAPPING.replace("table: PEOPLE", "query: select oops from people")
    problems = check_mapping(fill(database), mapping(broken.replace("went", "gone")))
    assert ["oops" in problems[0], 'column "gone"' in problems[1]] == [True, True]


def test_a_query_cannot_write(postgres, mapping):
    postgres.run("create sequence counter")
    with pytest.raises(WardflowError, match="read-only transaction"):
        harmonize(
            postgres.url, mapping("flat: {query: select nextval('counter') x, columns: {x: x}}")
        )


def test_a_failing_query_does_not_quote_the_data(postgres, mapping):
    postgres.run("create table t as select 'SECRET'::text as x")
    with pytest.raises(WardflowError, match=r"flat\.query: .*invalid input syntax") as failure:
        harmonize(postgres.url, mapping("flat: {query: select x::int from t, columns: {x: x}}"))
    assert "SECRET" not in str(failure.value)


def test_an_account_needs_only_the_mapped_columns(postgres, mapping):
    postgres.run(
        "create schema ehr",
        "create table ehr.t as select 'a' as x, 'Doe' as surname",
        "create role narrow_reader login",
        "grant usage on schema ehr to narrow_reader",
        "grant select (x) on ehr.t to narrow_reader",
    )
    url = postgres.url.replace("//wardflow@", "//narrow_reader@")
    assert harmonize(url, mapping(ONE_COLUMN.replace("t,", "ehr.t,"))).table.to_pydict() == {
        "x": ["a"]
    }
    with pytest.raises(WardflowError, match=r'closest: "ehr\.t"'):
        harmonize(url, mapping(ONE_COLUMN))


def test_postgres_zoned_times_need_the_hospitals_zone(postgres, mapping):
    postgres.run("create table t (x timestamptz)")
    postgres.run("insert into t values ('2020-01-01 23:30Z'), ('infinity')")
    dated = "flat: {table: t, columns: {x: {column: x, type: date}}}\n"
    with pytest.raises(WardflowError, match="timezone: "):
        harmonize(postgres.url, mapping(dated))
    result = harmonize(postgres.url, mapping(dated + "timezone: Europe/Athens"))
    assert result.table["x"].to_pylist() == [date(2020, 1, 2), None]


@pytest.mark.parametrize("scheme", ["postgresql", "mariadb"])
def test_an_unreachable_database_is_transient_and_keeps_its_password(scheme, mapping, tmp_path):
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))  # held but not listening, so connections are refused
        url = f"{scheme}://reader:SECRET@127.0.0.1:{ours.getsockname()[1]}/ehr"
        with pytest.raises(TransientError, match="cannot be reached") as failure:
            harmonize(url, mapping(ONE_COLUMN), work=tmp_path / "work")
    assert "SECRET" not in str(failure.value)
    assert not list((tmp_path / "work").iterdir())


def test_a_missing_sqlite_file_is_not_created(mapping, tmp_path):
    with pytest.raises(WardflowError, match="no such file"):
        harmonize(f"sqlite:///{tmp_path}/none.db", mapping(ONE_COLUMN))
    assert not (tmp_path / "none.db").exists()


def test_a_file_that_changes_during_the_snapshot_is_transient(tmp_path):
    (tmp_path / "t.csv").write_text("x\na\n")
    with workspace(None) as space, open_source(tmp_path, space) as source:
        (tmp_path / "t.csv").write_text("x\na\nb\n")
        with pytest.raises(TransientError, match="changed"):
            source.read(Relation(["t"]), ["x"]).read_all()


def test_fhir_parts_references_and_codings(tmp_path):
    def export(name, *resources):
        (tmp_path / name).write_text("\r\n".join(map(json.dumps, resources)) + "\n\n")

    def condition(reference, code):
        codings = [{"system": "http://snomed.info/sct", "code": "1"}]
        codings.append({"system": "http://hl7.org/fhir/sid/icd-10-cm", "code": code})
        return {"subject": {"reference": reference}, "code": {"coding": codings}}

    export("Patient.000.ndjson", {"id": "a"})
    export("Patient.001.ndjson", {"id": "b"})
    export("1.Encounter.ndjson")
    export(
        "Condition.ndjson",
        condition("https://example.org/fhir/Patient/a/_history/2", "I10"),
        condition("urn:uuid:b", "J18.9"),
    )
    result = harmonize(tmp_path, load_mapping("fhir"), table="diagnoses")
    assert result.table.to_pydict() == {"ICD10_I10": [1, 0], "ICD10_J18": [0, 1]}

    (tmp_path / "Patient.001.ndjson").write_text('{"id": "SECRET')
    with pytest.raises(WardflowError, match=r"Patient\.001\.ndjson: .*whole JSON") as failure:
        harmonize(tmp_path, load_mapping("fhir"), table="diagnoses")
    assert "SECRET" not in str(failure.value)
