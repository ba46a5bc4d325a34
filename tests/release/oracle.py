"""An analyst who keeps every state of the warehouse and also knows the truth about the patients.

It reads the ward's own records and the analysts' views, and uses nothing of Wardflow.
"""

from collections import Counter, defaultdict
from datetime import timedelta

from tests.release.ward import DAYS_TO_FINAL


class Oracle:
    def __init__(self, ward):
        self.ward = ward
        self.same_as = {}  # every merge, declared or not
        self.erased = set()
        self.withdrawn = set()
        self.owner = {}  # deleted encounters too
        self.proposals = {}  # each release's k, and the stays as they stood when it was made
        self.groups = {}  # every group ever seen
        self.present = set()
        self.class_of = {}
        self.broken_by_merges = 0

    def person(self, patient):
        while patient in self.same_as:
            patient = self.same_as[patient]
        return patient

    def final_stays(self):
        """By the tag of the first encounter, the tags of all."""
        stays, ends, latest = {}, {}, {}
        for encounter in sorted(self.ward.encounters.values(), key=lambda e: e.admitted):
            person = self.person(encounter.patient)
            if person not in latest or encounter.admitted > ends[latest[person]]:
                latest[person] = encounter.tag
            first = latest[person]
            stays.setdefault(first, set()).add(encounter.tag)
            ends[first] = max(ends.get(first, encounter.discharged), encounter.discharged)
        last_day = self.ward.night - timedelta(DAYS_TO_FINAL)
        return {first: tags for first, tags in stays.items() if ends[first] <= last_day}

    def standing(self, tags):
        person = self._person_of(min(tags))
        if person in map(self.person, self.erased):
            return "erased"
        if person in map(self.person, self.ward.refusals + self.ward.opt_out_file):
            return "opted_out"
        return "released_before" if tags & self.class_of.keys() else "unreleased"

    def tally(self):
        self._note_owners()
        return Counter(map(self.standing, self.final_stays().values()))

    def note_proposal(self, release_id):
        k = self.ward.settings["datasets"]["stays"]["policy"]["k"]
        self.proposals.setdefault(release_id, (k, self.final_stays()))

    def look(self):
        self._note_owners()
        now = defaultdict(list)
        for row in self.ward.published():
            now[row["release_id"], row["group_id"]].append(row)
        for group, rows in now.items():
            rows.sort(key=lambda row: row["TAG"])
            if group in self.groups:
                assert group in self.present, "a withdrawn group came back"
                assert rows == self.groups[group], "a group changed"
            else:
                self._meet(group, rows)
            assert not self._reason_to_leave(group), "a group should have left"
        for group in self.present - now.keys():
            reason = self._reason_to_leave(group)
            assert reason, "a group left for no reason"
            self.broken_by_merges += reason == "fewer than k patients"
        self.present = set(now)

    def _meet(self, group, rows):
        self.groups[group] = rows
        classes = {str(row | {"TAG": None}) for row in rows}
        assert len(classes) == 1, "a group spans classes"
        _, stays = self.proposals[group[0]]
        for row in rows:
            tags = self._stay_of(row["TAG"], stays)
            assert not tags & self.class_of.keys(), "an encounter is in more than one class"
            assert self.standing(tags) == "unreleased", "a barred patient was released"
            self.class_of |= dict.fromkeys(tags, group)

    def _stay_of(self, tag, stays):
        found = [tags for tags in stays.values() if tag in tags]
        assert found, "a stay was released before it was final"
        return found[0]

    def _reason_to_leave(self, group):
        people = {self._person_of(row["TAG"]) for row in self.groups[group]}
        k, _ = self.proposals[group[0]]
        if group[0] in self.withdrawn:
            return "withdrawn"
        if people & set(map(self.person, self.erased)):
            return "erased"
        return "fewer than k patients" if len(people) < k else None

    def _note_owners(self):
        self.owner |= {tag: encounter.patient for tag, encounter in self.ward.encounters.items()}

    def _person_of(self, tag):
        return self.person(self.owner[tag])
