"""A source that no longer fits its mapping must not give a plausible table."""

import json
from datetime import date, datetime

import pyarrow as pa
import pytest

from pipeline.errors import WardflowError
from pipeline.files import read_table, write_table
from pipeline.harmonize import harmonize, load_mapping
from tests.harmonize.conftest import MAPPING

ICU = "icu_stay: {table: icu, encounter: visit, started: start, ended: stop}\n"


def test_icu_stays_that_lost_their_encounters_stop_the_run(hospital):
    years = range(2000, 2012)
    hospital.visits(*(f"{year},1,{year}-01-01,{year}-01-05" for year in years))
    stays = [f"00{year},{year}-01-02,{year}-01-03" for year in years]
    hospital.write(icu="; ".join(["visit,start,stop", *stays]))
    with pytest.raises(WardflowError, match="icu_stay: 12 of 12 rows are rejected: has no enc"):
        hospital.run(ICU)
    assert len(read_table(hospital.problems)) == 12


@pytest.mark.parametrize("year", ["70", "0"])
def test_an_impossible_birth_year_is_listed_and_is_not_age_90(hospital, year):
    hospital.write(patients=f"id,sex,born,died; 1,F,{year},").visits("a,1,2020-01-01,2020-01-02")
    by_year = MAPPING.replace("born: born", "birth_year: born")
    assert hospital.rows("AGE", more="tolerance: 1\n", base=by_year) == [(None,)]
    assert read_table(hospital.problems, text=["value"])["value"].to_pylist() == [year]


def test_a_birth_date_needs_its_century(hospital):
    with pytest.raises(WardflowError, match="cannot tell 1925 from 2025"):
        hospital.mapping(
            base=MAPPING.replace("born: born", "born: {column: b, format: '%d/%m/%y'}")
        )


def test_a_placeholder_discharge_is_open_only_once_declared(hospital):
    hospital.visits("a,1,2021-06-01,2021-06-02", "b,1,2021-06-10,1900-01-01 00:00:00")
    with pytest.raises(WardflowError, match=r"encounter\.discharged: 1 of 2 .* placeholder"):
        hospital.run()
    assert hospital.rows("READMISSION_30_DAYS", more="missing: 1900-01-01\n") == [(1,)]


def test_a_typed_placeholder_date_is_listed_too(hospital):
    write_table(pa.table({"x": [date(1, 1, 1)]}), hospital.folder / "t.parquet")
    with pytest.raises(WardflowError, match="placeholder"):
        hospital.run(base="format: 1\nflat: {table: t, columns: {x: {column: x, type: date}}}")


@pytest.mark.parametrize("zone", ["Z", " +00:00", " -01:00", " GMT", " America/New_York"])
def test_every_spelling_of_a_zone_moves_the_date(hospital, zone):
    hospital.visits(f"a,1,2020-01-01 23:30:00{zone},2020-01-05")
    assert hospital.rows("CURADM_DAYS", more="timezone: Europe/Athens\n") == [(3,)]


def test_an_unknown_zone_is_not_taken_for_local_time(hospital):
    hospital.visits("a,1,2020-01-01 23:30:00 Mars/Olympus,2020-01-05")
    with pytest.raises(WardflowError, match=r"encounter\.admitted: 1 of 1"):
        hospital.run("timezone: Europe/Athens\n")


def test_a_birthday_kept_as_a_timestamp_does_not_move_with_the_zone(hospital):
    hospital.write(patients=f"id,sex,born,died; 1,F,{datetime(1970, 6, 15)},")
    hospital.visits("a,1,2020-06-14 18:00:00,2020-06-16")
    zones = "timezone: America/New_York\nstored_timezone: UTC\n"
    assert hospital.rows("AGE", more=zones) == [(49,)]


def test_in_a_cycle_of_merges_the_key_with_a_record_survives(hospital):
    hospital.write(merges="old,new; 1,0; 0,1")
    hospital.visits("a,1,2020-01-01,2020-01-02", "b,0,2020-01-10,2020-01-12")
    merge = "merge: {table: merges, old: old, new: new}\n"
    assert hospital.rows("SEX", "PREVADM_NO", more=merge) == [("Female", 0), ("Female", 1)]


def test_merges_and_deaths_that_lost_their_leading_zeros_still_apply(hospital):
    hospital.write(patients="id,sex,born,died; 001,F,1970,; 002,F,1970,; 03,M,1950,; 3,M,1950,")
    hospital.write(merges="old,new; 1,2", deaths="who,day; 2,2020-01-12; 3,2020-01-02")
    hospital.visits(
        "a,001,2020-01-01,2020-01-02", "b,002,2020-01-10,2020-01-12", "c,03,2020-01-01,2020-01-02"
    )
    lists = "merge: {table: merges, old: old, new: new}\n"
    result = hospital.run(lists + "death: {table: deaths, patient: who, date: day}\n")
    assert result.patients.to_pylist() == ["002", "03"]
    assert result.table["READMISSION_30_DAYS"].to_pylist() == [1, 0]


def test_icd_codes_typed_on_a_greek_keyboard(hospital):
    hospital.visits().write(codes="who,code; 1,\u039910; 2,\u03b511.9")
    section = "condition: {table: codes, patient: who, code: code, system: icd10}\n"
    table = hospital.run(section, table="diagnoses").table
    assert table.to_pydict() == {"ICD10_E11": [0, 1], "ICD10_I10": [1, 0]}


def test_a_fhir_group_is_not_the_patient_with_its_id(tmp_path):
    stay = {"class": {"code": "IMP"}, "period": {"start": "2020-01-01", "end": "2020-01-02"}}
    subjects = ["Patient/7", "Group/7", "Patient?identifier=https://example.org/Mrn/7"]
    visits = [stay | {"id": n, "subject": {"reference": s}} for n, s in enumerate(subjects)]
    (tmp_path / "Patient.ndjson").write_text('{"id": "7"}')
    (tmp_path / "Encounter.ndjson").write_text("\n".join(map(json.dumps, visits)))
    result = harmonize(tmp_path, load_mapping("fhir"), as_of=date(2022, 1, 1))
    assert result.counts.entities["encounter"].rejected == {"has no patient": 2}
