import re
from pathlib import Path

import pytest

from pipeline.errors import WardflowError
from pipeline.harmonize import PRESETS, check_mapping, load_mapping
from tests.harmonize.conftest import MAPPING


def test_every_mistake_in_the_file_is_reported_with_its_line(hospital):
    broken = MAPPING.replace("F: Female", "F: Woman").replace("admitted", "admited")
    with pytest.raises(WardflowError) as failure:
        hospital.mapping("timezone: Athens\nclosed: yes\nclosed: no\n", base=broken)
    assert [line.partition("mapping.yaml:")[2] for line in failure.value.problems] == [
        '5: patient.sex: "Woman" is not one of Female, Male, Other. '
        "Write missing for a code that means unknown.",
        "8: encounter.admitted: this is required. Add it.",
        '12: encounter.admited: there is no such setting here (closest: "admitted").',
        "14: timezone: name a time zone such as Europe/Athens or UTC.",
        "16: closed: this is given twice. Remove one.",
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("format: 2\nnovelty: 1\n", ":1: format: this file needs a newer Wardflow"),
        ("format: 1\npatient: [\n", ":3: this is not valid YAML"),
        ("", "starts with the line"),
        ("format: 1\n", "give a patient and an encounter section"),
        ("format: 1\nflat: &loop {columns: *loop}\n", "nested too deeply"),
        (MAPPING + "  extra: {age: x}\n", "extra.age: another column has this name"),
    ],
)
def test_a_wrong_mapping_is_refused(hospital, text, message):
    with pytest.raises(WardflowError, match=message):
        hospital.mapping(base=text)


def test_an_unknown_preset_suggests_the_closest():
    with pytest.raises(WardflowError, match='closest: "diabetes130"'):
        load_mapping("diabetes")


def test_the_digest_follows_meaning_alone(hospital):
    digest = hospital.mapping().digest
    respelled = MAPPING.replace("key: id", "key: {column: [id]}  # the key")
    respelled = respelled.replace("F: Female, M: Male", "M: Male, F: Female")
    assert hospital.mapping("window_days: 30\ndescription: x\n", base=respelled).digest == digest
    assert hospital.mapping("window_days: 28\n").digest != digest
    assert hospital.mapping(base=MAPPING.replace("M: Male", "M: Other")).digest != digest


def test_check_reports_tables_columns_and_codes_at_once(hospital):
    hospital.write(patients="id,sex,born,died; 1,W,1970,")
    hospital.write(visits="id,patient,start,stop_dt; a,1,01/02/2020,")
    mapping = hospital.mapping("opt_out: {table: patient, patient: id}\n")
    found = [line.partition("mapping.yaml:")[2] for line in check_mapping(hospital.folder, mapping)]
    assert [line[:60] for line in found] == [
        '14: opt_out.table: table "patient" is not in the source (clo',
        '13: encounter.discharged: column "stop" is not in table visi',
        "12: encounter.admitted: the dates do not show whether the da",
        "5: patient.sex: 1 of 1 rows hold an unmapped or unreadable v",
    ]


def test_check_finds_nothing_in_a_sound_mapping(hospital):
    hospital.visits("a,1,2020-01-01,2020-01-02", "b,2,2021-01-01,")
    assert check_mapping(hospital.folder, hospital.mapping()) == []


@pytest.mark.parametrize("preset", PRESETS)
def test_presets_are_ordinary_mappings(preset, hospital):
    assert hospital.mapping(base=PRESETS[preset].read_text()).digest == load_mapping(preset).digest


def test_the_references_example_is_a_valid_mapping(hospital):
    page = (Path(__file__).parents[2] / "docs" / "mapping.md").read_text()
    example = re.search(r"```yaml\n(.*?)```", page, re.DOTALL)[1]
    assert list(hospital.mapping(base=example).columns())[-2:] == ["WARD", "WEIGHT"]
