"""A tiny hospital in CSV files that a test edits at will, with a home of its own.

Each encounter has a TAG, which is released as a plain column, so that a row in the warehouse can be
traced without the ledger. Whatever must never get out starts with MARKER.
"""

import csv
import random
from contextlib import closing
from dataclasses import dataclass
from datetime import date, timedelta
from itertools import count

import psycopg2
import pyarrow as pa

from pipeline.release import audit, releases
from pipeline.release.runs import RunOptions
from pipeline.steps import erase, steward
from pipeline.steps.nightly import run_dataset
from pipeline.steps.site import open_site
from tests.hospital import SimulatedSite

MARKER = "ZQMARK"
DAYS_TO_FINAL = 2
MAPPING = f"""\
format: 1
window_days: {DAYS_TO_FINAL}
late_entry_days: 0
patient: {{table: patients, key: id, sex: sex, born: born, extra: {{NAME: name}}}}
merge: {{table: merges, old: old, new: new}}
opt_out: {{table: refusals, patient: patient}}
encounter:
  table: encounters
  key: id
  patient: patient
  admitted: admitted
  discharged: discharged
  extra: {{TAG: tag}}
"""
POLICY = {"k": 4, "quasi_identifiers": ["AGE", "SEX", "CURADM_DAYS"], "plain": ["TAG"]}


@dataclass
class Encounter:
    id: str
    patient: str
    admitted: date
    discharged: date
    tag: str


class Ward(SimulatedSite):
    def __init__(self, home, ledger, warehouse, site="ward", stays=60, seed=0):
        super().__init__(home, "source", ledger, warehouse)
        self.random, self._numbers = random.Random(seed), count(1)
        self.night = date(2024, 3, 1)
        self.patients, self.encounters, self.merges = {}, {}, {}
        self.refusals, self.opt_out_file = [], []
        (home / "source").mkdir(parents=True)
        (home / "mapping.yaml").write_text(MAPPING)
        (home / "wardflow.yaml").write_text("format: 1\n")
        self.configure(
            site=site,
            source="source",
            ledger=ledger,
            warehouse=warehouse,
            opt_outs="opt-outs.txt",
            datasets={"stays": {"mapping": "mapping.yaml", "policy": POLICY}},
        )
        self.discharge(stays)

    # The hospital's side.

    def register(self):
        key = f"{MARKER}P{next(self._numbers)}"
        born = date(self.random.randint(1940, 2000), 1, 1)
        sex = self.random.choice(["Female", "Male"])
        self.patients[key] = {"id": key, "sex": sex, "born": born, "name": f"{MARKER}NAME"}
        return key

    def admit(self, patient, admitted, days):
        number = next(self._numbers)
        discharged = admitted + timedelta(days)
        encounter = Encounter(f"{MARKER}E{number}", patient, admitted, discharged, f"t{number}")
        self.encounters[encounter.tag] = encounter
        return encounter

    def discharge(self, stays):
        """New patients whose stays are final tonight."""
        lengths = [self.random.randint(1, 9) for _ in range(stays)]
        last_day = self.night - timedelta(DAYS_TO_FINAL)
        return [self.admit(self.register(), last_day - timedelta(n), n) for n in lengths]

    def move_encounters(self, old, new):
        for encounter in self.encounters.values():
            if encounter.patient == old:
                encounter.patient = new

    def write(self, alive=True):
        """A source that is `alive` has a patient who came in tonight, so that time has passed."""
        encounters = [vars(encounter) for encounter in self.encounters.values()]
        patients = list(self.patients.values())
        if alive:
            patients.append({"id": "tonight", "sex": "Male", "born": "1950-01-01"})
            encounters.append({"id": "tonight", "patient": "tonight", "admitted": self.night})
        for name, header, records in [
            ("patients", "id sex born name", patients),
            ("encounters", "id patient admitted discharged tag", encounters),
            ("merges", "old new", [{"old": old, "new": new} for old, new in self.merges.items()]),
            ("refusals", "patient", [{"patient": patient} for patient in self.refusals]),
        ]:
            with (self.home / "source" / f"{name}.csv").open("w", newline="") as file:
                writer = csv.DictWriter(file, header.split())
                writer.writeheader()
                writer.writerows(records)
        (self.home / "opt-outs.txt").write_text("".join(f"{key}\n" for key in self.opt_out_file))

    # Wardflow's side.

    def open(self):
        return open_site(self.home)

    def set_policy(self, dataset="stays", **changes):
        self.configure_dataset(dataset, mapping="mapping.yaml", policy=POLICY | changes)

    def run(self, dataset="stays", write=True, **options):
        if write:
            self.write()
        with self.open() as site:
            return run_dataset(site, dataset, RunOptions(as_of=self.night, **options))

    def approve(self, dataset="stays"):
        with self.open() as site:
            approved = steward.approve(site, steward.find_proposed(site, dataset), "ada")
            return steward.load_approved(site, approved)

    def reject(self, dataset="stays"):
        with self.open() as site:
            return steward.reject(site, steward.find_proposed(site, dataset), "ada")

    def withdraw(self, release_id):
        with self.open() as site:
            return steward.withdraw(site, releases.get(site.ledger, release_id), "ada")

    def erase(self, *patients):
        with self.open() as site:
            return erase.erase(site, pa.array(patients), "ada")

    def release(self, dataset="stays", **options):
        """Flush, and approve if need be."""
        run = self.run(dataset, flush=True, **options)
        if run.outcome == "waiting":
            self.approve(dataset)
        return run

    def releases(self):
        with self.open() as site:
            return releases.find(site.ledger)

    def states(self):
        return column(self.ledger, "select state from ledger.releases order by number")

    def events(self):
        with self.open() as site:
            return audit.events(site.ledger)

    # What an analyst sees.

    def published(self):
        views = column(self.warehouse, "select viewname from pg_views where schemaname = 'public'")
        every_view = " union all ".join(f"select to_json(v) from {view} v" for view in views)
        return column(self.warehouse, every_view) if views else []

    def tags(self):
        return sorted(row["TAG"] for row in self.published())

    def groups(self):
        """The encounters of each group, smallest group first."""
        groups = {}
        for row in self.published():
            members = groups.setdefault((row["release_id"], row["group_id"]), [])
            members.append(self.encounters.get(row["TAG"]))
        return sorted(groups.values(), key=len)


def column(url, query):
    """Through another driver than Wardflow's, and one that connects much faster."""
    with closing(psycopg2.connect(url)) as connection, connection.cursor() as cursor:
        cursor.execute(query)
        return [row[0] for row in cursor]


def tags_of(*batches):
    return sorted(encounter.tag for batch in batches for encounter in batch)
