"""Plays nights of every kind of event, while an oracle watches each state of the warehouse."""

from collections import Counter
from datetime import timedelta
from functools import partial
from itertools import cycle

import pytest

from pipeline import anonymize
from tests.release.oracle import Oracle
from tests.release.ward import Ward

NIGHTS = 40
SOURCE_EVENTS = [
    *("readmit", "grow_before", "grow_after", "correct", "delete"),
    *("merge_by_table", "merge_by_moving", "refuse", "opt_out_by_file"),
]
STEWARD_EVENTS = ["erase", "erase", "withdraw", "change_k", "change_columns"]


class Story:
    def __init__(self, ward, **run_options):
        self.ward, self.oracle, self.random = ward, Oracle(ward), ward.random
        self.run_options = run_options
        self.played = Counter()
        self.untouched = []
        ward.configure_dataset("stays", pool={"size": 25, "days": 5})

    def play(self, nights):
        self.run()
        self.approve()
        decisions = cycle([self.reject, self.approve, self.refuse_and_approve, lambda: None])
        for night in range(nights):
            self.change_source()
            if self.is_waiting():  # the source has changed since the release was made
                self.approve()
            self.run(flush=self.random.random() < 0.15)
            if night % 4 == 3:
                self.happen(STEWARD_EVENTS[night // 4 % len(STEWARD_EVENTS)])
            if self.is_waiting():
                next(decisions)()

    def drain(self):
        if self.is_waiting():
            self.reject()
        self.ward.discharge(10)
        self.run(flush=True)
        if self.is_waiting():
            self.approve()

    def change_source(self):
        ward = self.ward
        ward.night += timedelta(1)
        # One event a night for each patient: a merge that leaves no trace cannot be noticed.
        self.untouched = list(ward.encounters.values())
        for event in self.random.sample(SOURCE_EVENTS, 4):
            self.happen(event)
        self.latest_final = ward.discharge(6)[-1]
        ward.admit(ward.register(), ward.night, self.random.randint(1, 9))
        ward.write()

    def happen(self, event):
        getattr(self, event)()
        self.played[event] += 1

    def pick(self, among=None):
        """An old encounter or, as often, a recent one, which may be pooled or waiting."""
        candidates = [encounter for encounter in self.untouched if encounter in (among or [])]
        recent = self.untouched[-60:] if self.random.random() < 0.5 else []
        encounter = self.random.choice(candidates or recent or self.untouched)
        person = self.oracle.person
        self.untouched = [
            other for other in self.untouched if person(other.patient) != person(encounter.patient)
        ]
        return encounter

    def pick_two(self):
        """Often from the smallest group, which a merge then breaks."""
        groups = self.ward.groups()
        among = groups[0] if groups and self.random.random() < 0.4 else None
        old, new = (self.oracle.person(self.pick(among).patient) for _ in range(2))
        keys = [key for key in self.ward.patients if self.oracle.person(key) == old]
        self.oracle.same_as[old] = new
        return old, keys, new

    def readmit(self):
        self.ward.admit(self.oracle.person(self.pick().patient), self.ward.night, 2)

    def grow_before(self):
        first = self.pick()
        self.ward.admit(first.patient, first.admitted - timedelta(2), 2)

    def grow_after(self):
        last = self.pick()
        self.ward.admit(last.patient, last.discharged, 3)

    def correct(self):
        self.pick().admitted -= timedelta(1)

    def delete(self):
        del self.ward.encounters[self.pick().tag]

    def merge_by_table(self):
        old, _, new = self.pick_two()
        self.ward.merges[old] = new

    def merge_by_moving(self):
        _, keys, new = self.pick_two()
        for key in keys:
            self.ward.move_encounters(key, new)

    def refuse(self):
        self.ward.refusals.append(self.pick().patient)

    def opt_out_by_file(self):
        self.ward.opt_out_file.append(self.pick().patient)

    def erase(self):
        patients = [self.pick().patient for _ in range(3)]
        self.ward.erase(*patients)
        self.oracle.erased.update(patients)
        self.oracle.look()

    def withdraw(self):
        release_id = [r.id for r in self.ward.releases() if r.state == "loaded"][-1]
        self.ward.withdraw(release_id)
        self.oracle.withdrawn.add(release_id)
        self.oracle.look()

    def change_k(self):
        self.ward.set_policy(k=self.random.choice([3, 5, 6]))

    def change_columns(self):
        self.ward.set_policy(quasi_identifiers=["AGE", "SEX", "PREVADM_NO"])

    def is_waiting(self):
        return "waiting" in self.ward.states()

    def approve(self):
        self.played[f"approved and {self.ward.approve().state}"] += 1
        self.oracle.look()

    def refuse_and_approve(self):
        """The latest final stay is in the release that waits."""
        self.ward.refusals.append(self.latest_final.patient)
        self.ward.write()
        self.approve()

    def reject(self):
        self.played[self.ward.reject().state] += 1

    def run(self, flush=False):
        expected = self.oracle.tally()
        run = self.ward.run(flush=flush, **self.run_options)
        counted = {name: getattr(run.tally, name) for name in expected}
        assert (counted, run.tally.final) == (expected, expected.total()), "a stay is unaccounted"
        self.played["flushed" if flush and run.release_id else run.outcome] += 1
        if run.release_id:
            self.oracle.note_proposal(run.release_id)
        self.oracle.look()


def test_no_state_of_the_warehouse_breaks_a_promise(tmp_path, new_database, monkeypatch):
    # Together these decide who shares a group.
    monkeypatch.setenv("WARDFLOW_KEY", "k" * 32)
    monkeypatch.setattr(anonymize, "apply_policy", partial(anonymize.apply_policy, seed=0))
    story = Story(Ward(tmp_path, new_database(), new_database(), stays=120, seed=1))

    story.play(NIGHTS)
    story.drain()

    assert not story.oracle.tally()["unreleased"]
    outcomes = ["nothing", "released", "flushed", "rejected", "approved and loaded"]
    assert set(story.played) >= {*SOURCE_EVENTS, *STEWARD_EVENTS, *outcomes}
    assert story.oracle.broken_by_merges
    assert "void" in story.ward.states()


def test_the_same_story_fails_when_mondrian_is_run_afresh_each_night(new_ward):
    with pytest.raises(AssertionError, match="an encounter is in more than one class"):
        Story(new_ward, rebuild=True).play(NIGHTS)
