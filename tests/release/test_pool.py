"""Which records go out, and when."""

from datetime import timedelta

import pytest

from pipeline.errors import WardflowError
from tests.release.ward import POLICY, tags_of


def test_the_pool_goes_out_whole_when_it_is_full_or_old_or_flushed(ward):
    ward.configure_dataset("stays", pool={"size": 20, "days": 3})

    def night(later, stays, **options):
        ward.night += timedelta(later)
        ward.discharge(stays)
        before = len(ward.tags())
        ward.run(**options)
        return len(ward.tags()) - before

    assert [night(1, 19), night(1, 1)] == [0, 20]
    assert [night(1, 5), night(2, 5), night(1, 0)] == [0, 0, 10]
    assert [night(1, 3, flush=True), night(0, 2, flush=True)] == [0, 5]  # three are fewer than k
    assert len({release.yardsticks for release in ward.releases()}) == 1


def test_a_mistyped_date_does_not_stop_the_pool_from_ageing(ward):
    batch, tonight = ward.discharge(10), ward.night
    ward.write()
    ward.night = tonight.replace(year=2026)
    ward.run(write=False)

    ward.night = tonight
    ward.run()
    ward.night += timedelta(30)
    ward.run()
    ward.approve()  # the source looked silent on that night

    assert set(tags_of(batch)) <= set(ward.tags())
    ward.night = tonight
    with pytest.raises(WardflowError, match="cannot go back"):
        ward.run()


def test_a_dry_run_changes_nothing(ward):
    group = ward.groups()[0]
    ward.merges[group[0].patient] = group[1].patient
    ward.discharge(12)
    before = ward.published(), ward.events()

    run = ward.run(flush=True, dry_run=True)

    assert (run.outcome, run.tally.groups_withdrawn) == ("dry run", 1)
    assert (ward.published(), ward.events()) == before


def test_changes_to_released_stays_are_counted_and_not_released(ward):
    published = ward.published()
    grown, corrected, deleted, re_entered = list(ward.encounters.values())[:4]
    ward.admit(grown.patient, grown.admitted - timedelta(2), 2)
    corrected.admitted -= timedelta(1)
    del ward.encounters[deleted.tag]
    re_entered.id += "again"

    tally = ward.run(flush=True).tally
    assert (tally.corrected, tally.deleted, tally.unreleased) == (2, 1, 0)

    re_entered.admitted -= timedelta(1)
    tally = ward.run(flush=True).tally
    assert (tally.corrected, tally.deleted, tally.unreleased) == (3, 1, 0)
    assert ward.published() == published


def test_k_counts_patients(new_ward):
    for encounter in list(new_ward.encounters.values())[:10]:
        for weeks in (2, 4, 6):
            length = (encounter.discharged - encounter.admitted).days
            new_ward.admit(encounter.patient, encounter.admitted - timedelta(weeks=weeks), length)

    new_ward.release()

    assert min(len({one.patient for one in group}) for group in new_ward.groups()) >= 4


def test_a_rebuild_states_the_overlap_and_replaces_every_release_at_once(ward, wardflow):
    ward.discharge(12)
    ward.release()
    before = ward.published()

    ward.write()
    run = wardflow("rebuild", "stays", "--as-of", ward.night, "--json", "--home", ward.home)
    assert "releases old records again" in run.figures["stays"]["message"]
    assert ward.releases()[-1].shared_patients == {"stays": 72}
    assert ward.published() == before

    rebuilt = ward.approve()
    assert ward.states() == ["replaced", "replaced", "loaded"]
    assert [row["release_id"] for row in ward.published()] == [rebuilt.id] * 72
    assert ward.run(flush=True).tally.released_before == 72


def test_a_second_dataset_over_the_same_patients_is_accepted_once(ward):
    ward.set_policy("again", quasi_identifiers=["AGE"])

    assert "It shares 60 patients with the dataset stays." in ward.run("again").message
    ward.approve("again")

    patient = ward.discharge(12)[0]
    assert [ward.run(name, flush=True).outcome for name in ("stays", "again")] == ["released"] * 2
    assert ward.tags().count(patient.tag) == 2
    ward.erase(patient.patient)
    assert patient.tag not in ward.tags()


def test_a_changed_method_needs_a_rebuild(ward):
    ward.set_policy(method="tabddpm")

    with pytest.raises(WardflowError, match="`wardflow rebuild stays`"):
        ward.run()


def test_a_source_without_keys_keeps_its_equal_rows_and_is_released_once(new_ward):
    ward, table = new_ward, new_ward.home / "source/table.csv"
    (ward.home / "flat.yaml").write_text(
        "format: 1\nflat: {table: table, columns: {AGE: {column: age, type: integer}, TAG: tag}}"
    )
    table.write_text("age,tag\n" + "40,a\n" * 10 + "50,b\n" * 10)
    policy = POLICY | {"quasi_identifiers": ["AGE"]}
    ward.configure_dataset("stays", mapping="flat.yaml", policy=policy)
    with pytest.raises(WardflowError, match=r"(?s)one_row_per_patient.*opt-outs need a key"):
        ward.run()
    ward.configure(opt_outs=None)
    ward.configure_dataset("stays", one_row_per_patient=True)

    ward.release()
    table.write_text(table.read_text() + "60,c\n" * 10)

    assert "released once" in ward.run(flush=True).message
    assert ward.tags() == ["a"] * 10 + ["b"] * 10
    assert ward.erase("somebody").datasets[0].is_keyless
    ward.release(rebuild=True)
    assert ward.tags() == ["a"] * 10 + ["b"] * 10 + ["c"] * 10
