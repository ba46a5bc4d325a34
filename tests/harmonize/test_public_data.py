import csv
import gzip
from collections import Counter
from datetime import date
from itertools import islice

import pyarrow.compute as pc
import pytest
from adbc_driver_postgresql import dbapi

from pipeline.errors import WardflowError
from pipeline.files import read_table
from pipeline.harmonize import PRESETS, harmonize, load_mapping

LATE = date(2250, 1, 1)


def size(result):
    for counts in result.counts.entities.values():
        assert counts.read == counts.used + sum((counts.rejected | counts.excluded).values())
    return len(result.table), pc.sum(result.table["READMISSION_30_DAYS"]).as_py()


@pytest.mark.parametrize(("case", "preset"), [("hard-stays", "mimic4"), ("fhir-oddities", "fhir")])
def test_awkward_cases(shared, wardflow, tmp_path, case, preset):
    folder, out = shared / "cases" / case, tmp_path / "out.csv"
    assert wardflow("harmonize", folder, out, "--mapping", preset, "--as-of=2022-01-01").code == 0

    def rows(path):
        table = csv.DictReader(path.read_text().splitlines())
        return Counter(tuple(item for item in row.items() if item[0] != "OUTCOME") for row in table)

    assert rows(out) == rows(folder / "expected.csv")


@pytest.mark.parametrize(
    ("folder", "preset", "as_of", "expected"),
    [
        ("mimic4-demo", "mimic4", LATE, (257, 50)),
        ("mimic3-demo", "mimic3", None, (89, 11)),
        ("omop", "omop", LATE, (46, 2)),
        ("fhir", "fhir", None, (49, 12)),
        ("diabetes130", "diabetes130", None, (100_114, 11_357)),
    ],
)
def test_presets(shared, folder, preset, as_of, expected):
    assert size(harmonize(shared / "data" / folder, load_mapping(preset), as_of=as_of)) == expected


@pytest.mark.parametrize("all_text", [False, True])
def test_diabetes_from_postgres_equals_the_file(shared, new_database, tmp_path, all_text):
    with gzip.open(shared / "data" / "diabetes130" / "diabetic_data.csv.gz", "rt") as download:
        lines = list(islice(download, 2000))
    (file := tmp_path / "diabetic_data.csv").write_text("".join(lines))
    url, mapping = new_database(), load_mapping("diabetes130")
    rows = read_table(file, text=lines[0].strip().split(",") if all_text else ())
    with dbapi.connect(url, autocommit=True) as connection, connection.cursor() as cursor:
        cursor.adbc_ingest("diabetic_data", rows)
    for table in ("readmission", "diagnoses"):
        from_database, from_file = (harmonize(s, mapping, table=table) for s in (url, file))
        assert from_database.table.equals(from_file.table)
        assert from_database.records.equals(from_file.records)


def test_omop_with_more_visit_concepts(shared, hospital):
    more = "9201: yes\n      8870: yes\n      8883: yes\n      581385: yes"
    mapping = hospital.mapping(base=PRESETS["omop"].read_text().replace("9201: yes", more))
    assert size(harmonize(shared / "data" / "omop", mapping, as_of=LATE)) == (252, 51)


def test_omop_5_4_gives_the_same_table(shared, tmp_path):
    old, mapping = shared / "data" / "omop", load_mapping("omop")
    for name in ("person.csv", "death.csv", "visit_occurrence.csv"):
        (tmp_path / name).write_text(
            (old / name).read_text().replace("discharge_to", "discharged_to")
        )
    assert (
        harmonize(tmp_path, mapping, as_of=LATE).table == harmonize(old, mapping, as_of=LATE).table
    )


def test_omop_finds_the_categories_of_its_mimic_original(shared):
    omop, mimic = (
        harmonize(shared / "data" / folder, load_mapping(preset), table="diagnoses", as_of=LATE)
        for folder, preset in [("omop", "omop"), ("mimic4-demo", "mimic4")]
    )
    assert len(set(omop.table.column_names) & set(mimic.table.column_names)) > 600


def test_diabetes_codes_get_their_zeros_back(shared):
    source = shared / "data" / "diabetes130" / "diabetic_data.csv.gz"
    result = harmonize(source, load_mapping("diabetes130"), table="diagnoses")
    columns = ["patient_nbr", "diag_1", "diag_2", "diag_3"]
    rows = read_table(source, columns=columns, text=columns).to_pylist()
    septic = result.patients.filter(pc.equal(result.table["ICD9_038"], 1))
    assert set(septic.to_pylist()) == {row["patient_nbr"] for row in rows if "38" in row.values()}


def test_fhir_has_only_snomed(shared):
    with pytest.raises(WardflowError, match="no usable ICD"):
        harmonize(shared / "data" / "fhir", load_mapping("fhir"), table="diagnoses")


def test_synthea_is_mapped_from_its_profile_and_no_identifier_gets_out(shared, wardflow, tmp_path):
    source, mapping = shared / "data" / "synthea-csv", tmp_path / "synthea.yaml"
    profiled = wardflow("profile", source, "--out", mapping)
    harmonizing = ("harmonize", source, tmp_path / "out.csv", "--mapping", mapping)
    unfinished = wardflow(*harmonizing)
    assert "encounter.inpatient" in unfinished.err

    unmapped = read_table(tmp_path / "out.problems.csv")["value"].drop_null().to_pylist()
    codes = "".join(f"\n      {code}: no" for code in unmapped)
    mapping.write_text(mapping.read_text().replace("inpatient: yes", "inpatient: yes" + codes))
    finished = wardflow(*harmonizing)
    assert "encounter: 7,584 read, 49 used" in finished.out

    written = "".join(path.read_text() for path in tmp_path.iterdir())
    written += "".join(run.out + run.err for run in (profiled, unfinished, finished))
    private = ["Id", "SSN", "DRIVERS", "PASSPORT", "FIRST", "LAST", "ADDRESS", "CITY", "LAT"]
    for column in read_table(source / "patients.csv", columns=private, text=private).columns:
        assert not [value for value in column.drop_null().to_pylist() if value in written]
