"""Sources that give old records new keys, which must not release them twice."""

import pytest

from pipeline.errors import WardflowError
from tests.release.ward import MAPPING


def renumber(ward, encounters):
    for encounter in encounters:
        patient = ward.patients.pop(encounter.patient)
        encounter.id += "N"
        encounter.patient = patient["id"] = f"{encounter.patient}N"
        ward.patients[encounter.patient] = patient


@pytest.mark.parametrize("change", ["a name", "the mapping"])
def test_a_stay_entered_again_is_recognized_after_an_earlier_change(ward, change):
    published, some = ward.tags(), list(ward.encounters.values())[:8]
    if change == "a name":
        for encounter in some:
            ward.patients[encounter.patient]["name"] = "married"
    else:
        (ward.home / "mapping.yaml").write_text(MAPPING.replace("{TAG:", "{UNUSED: tag, TAG:"))
    ward.run()

    for encounter in some:
        encounter.id += "N"

    assert ward.run(flush=True).message == "There are no new records."
    assert ward.tags() == published


def test_a_rebuild_that_never_went_out_does_not_silence_the_check_on_keys(ward):
    encounters = list(ward.encounters.values())
    renumber(ward, encounters[:24])
    ward.run(rebuild=True)
    ward.run()
    ward.opt_out_file.append(encounters[-1].patient)
    ward.write()
    assert ward.approve().state == "void"

    run = ward.run(flush=True)

    assert run.outcome == "waiting"
    assert "would release them twice" in run.message


def test_a_rebuild_under_new_patient_keys_says_whom_it_would_let_back_in(ward):
    erased, refusing, *_ = ward.encounters.values()
    ward.erase(erased.patient)
    ward.opt_out_file.append(refusing.patient)
    assert "match no patient" not in ward.run(rebuild=True).message
    ward.reject()
    renumber(ward, ward.encounters.values())
    with pytest.raises(WardflowError, match="first repeat every erasure"):
        ward.run()

    held_for = ward.run(rebuild=True).message

    assert "2 erased or opted-out keys match no patient" in held_for
    assert "can intersect them" in held_for
