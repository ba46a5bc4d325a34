"""Erasure, opt-outs, merges and withdrawal."""

import pytest

from pipeline.errors import WardflowError
from tests.release.ward import Ward, tags_of


def test_erase_shows_its_cost_and_then_withdraws_whole_groups(ward, wardflow, tmp_path):
    first, second, *others = ward.groups()
    listed = tmp_path / "list.txt"
    listed.write_text(f"{first[0].patient}\n{second[0].patient}\nsomebody else\n")
    erase = ("erase", listed, "--json", "--home", ward.home)

    cost = wardflow(*erase).figures
    assert (cost["erased"], cost["listed"], cost["in_no_release"]) == (False, 3, 1)
    [dataset] = cost["datasets"]
    assert (dataset["own_rows"], dataset["rows_withdrawn"]) == (2, len(first + second))
    assert ward.run().tally.erased == 0
    assert len(ward.tags()) == 60

    assert wardflow(*erase, "--yes").figures == cost | {"erased": True}
    assert ward.tags() == tags_of(*others)

    batch = ward.discharge(12)
    batch[0].patient = first[0].patient
    first[0].admitted = first[0].discharged = ward.night.replace(year=2020)
    ward.release()
    assert ward.tags() == tags_of(*others, batch[1:])


def test_an_erasure_holds_for_a_pooled_patient_whose_key_changes_that_day(ward):
    erased, *others = ward.discharge(12)
    ward.run()
    before = ward.tags()

    ward.erase(erased.patient)
    ward.move_encounters(erased.patient, ward.register())
    ward.release()

    assert ward.tags() == sorted(before + tags_of(others))


def test_an_opt_out_follows_a_merge_even_if_the_old_key_is_used_again(ward):
    refusing, *others = ward.discharge(12)
    ward.run()
    before, old_key = ward.tags(), refusing.patient
    ward.opt_out_file.append(old_key)
    ward.move_encounters(old_key, ward.register())
    assert ward.run().tally.opted_out == 1

    ward.admit(old_key, ward.night, 1)
    ward.release()

    assert ward.tags() == sorted(before + tags_of(others))


def test_a_merge_that_is_undone_no_longer_spreads_an_opt_out(ward):
    [refusing] = ward.discharge(1)
    other = ward.admit(ward.register(), ward.night.replace(year=2020), 1)
    ward.opt_out_file.append(refusing.patient)
    ward.merges[refusing.patient] = other.patient
    assert ward.run().tally.opted_out == 2

    ward.merges.clear()
    assert ward.run().tally.opted_out == 1


def test_an_erasure_does_not_spread_through_a_key_for_unidentified_patients(ward):
    first, second, *others = ward.groups()
    unidentified = ward.register()
    for group in (first, second):
        emergency = ward.admit(unidentified, ward.night, 1)
        ward.run()
        emergency.patient = group[0].patient
        ward.run()
        ward.erase(first[0].patient)

    assert ward.tags() == tags_of(second, *others)


def test_a_merge_with_an_erased_patient_withdraws_the_other_key_too(ward):
    first, second, *others = ward.groups()
    ward.erase(first[0].patient)
    ward.merges[first[0].patient] = second[0].patient

    ward.run()

    assert ward.tags() == tags_of(*others)


def test_a_group_that_a_merge_leaves_below_k_is_withdrawn(ward):
    by_table, by_moving, with_deleted, spread, *others = groups = ward.groups()
    assert [len(group) for group in groups[:4]] == [4] * 4
    later = ward.admit(with_deleted[0].patient, ward.night, 1)
    del ward.encounters[with_deleted[0].tag]
    ward.run()

    ward.merges[by_table[0].patient] = by_table[1].patient
    ward.move_encounters(by_moving[0].patient, by_moving[1].patient)
    ward.move_encounters(later.patient, with_deleted[1].patient)
    ward.merges[spread[0].patient] = others[0][0].patient

    assert ward.run().tally.groups_withdrawn == 3
    assert ward.tags() == tags_of(spread, *others)


def test_a_night_on_which_everyone_has_one_key_withdraws_nothing(tmp_path, new_database):
    ward = Ward(tmp_path, new_database(), new_database(), stays=250)
    ward.release()
    owners = {tag: encounter.patient for tag, encounter in ward.encounters.items()}
    unknown = ward.register()
    for encounter in ward.encounters.values():
        encounter.patient = unknown

    with pytest.raises(WardflowError, match="250 patients now belong to one patient key"):
        ward.run()

    for tag, patient in owners.items():
        ward.encounters[tag].patient = patient
    assert ward.run().tally.released_before == len(ward.tags()) == 250


def test_withdrawals_go_through_while_a_release_waits_and_checks_fail(ward, wardflow):
    [first] = ward.releases()
    erased, merged, *others = ward.groups()
    ward.set_policy(k=5)
    ward.discharge(12)
    ward.run(flush=True)

    ward.erase(erased[0].patient)
    ward.merges[merged[0].patient] = merged[1].patient
    everything, ward.encounters = ward.encounters, {one.tag: one for one in merged}
    with pytest.raises(WardflowError, match="blocked"):
        ward.run()
    assert ward.tags() == tags_of(*others)

    wardflow("withdraw", first.id, "--home", ward.home)
    assert (ward.tags(), ward.states()) == ([], ["withdrawn", "waiting"])
    ward.encounters = everything
    ward.release()
    assert len(ward.tags()) == 12


def test_a_missing_opt_out_file_stops_the_run(new_ward):
    new_ward.write()
    (new_ward.home / "opt-outs.txt").unlink()

    with pytest.raises(WardflowError, match="Nothing is released without the list"):
        new_ward.run(write=False)
