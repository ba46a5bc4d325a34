"""A year of nights in the simulated hospital: loss, waiting time and false alarms."""

import tempfile
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import pyarrow as pa

from benchmarks.measure import parser, print_table
from pipeline.anonymize import MondrianPolicy, PolicyUnmetError, Yardsticks, apply_policy
from pipeline.config.home import Home
from pipeline.config.settings import Pool
from pipeline.config.starter import starter_policy, write_settings
from pipeline.demo.home import MAPPING, SOURCE
from pipeline.demo.hospital import Hospital
from pipeline.postgres.database import connect
from pipeline.release import pool, releases
from pipeline.release.hashes import Hashes, column, is_in
from pipeline.release.records import Records
from pipeline.release.runs import Run, RunOptions
from pipeline.steps import steward
from pipeline.steps.nightly import run_dataset
from pipeline.steps.site import Site, open_site
from pipeline.steps.snapshot import take_snapshot
from pipeline.validate.drift import MEMORY_DAYS, check_drift
from pipeline.validate.source import check_volume

DATASET = "readmission"
FIRST_NIGHT = date(2025, 1, 1)
POOLS = [(1, 0), (250, 7), (500, 14), (2000, 30), (2000, 90), (10_000, 180)]
WEEKDAYS = np.array([1.2, 1.15, 1.1, 1.15, 1.4, 0.55, 0.45])  # discharges, relative to the mean
DAILY_SPREAD = 0.15  # of the rate itself, beyond a Poisson count's


@dataclass
class Year:
    runs: list[Run] = field(default_factory=list)
    arrivals: list[Hashes] = field(default_factory=list)  # each night's new records
    approvals: int = 0


@dataclass
class Outcome:
    """What one pool setting made of the year."""

    sizes: list[int] = field(default_factory=list)
    losses: list[float] = field(default_factory=list)
    waits: list[int] = field(default_factory=list)

    def add(self, rows: int, gil: float, arrivals_by_night: Sequence[int]) -> None:
        self.sizes.append(rows)
        self.losses.append(gil)
        self.waits += np.repeat(np.arange(len(arrivals_by_night))[::-1], arrivals_by_night).tolist()

    def cells(self) -> list[object]:
        if not self.sizes:
            return [0, None, None, None, None]
        gil = float(np.average(self.losses, weights=self.sizes))
        waits = float(np.mean(self.waits)), max(self.waits)
        return [len(self.sizes), round(np.mean(self.sizes)), gil, *waits]


def play(site: Site, hospital: Hospital, nights: int) -> Year:
    """Any approval after the first is counted, and given so that the year can go on."""
    year = Year()
    for night in range(nights + 1):
        tonight = hospital.advance() if night else hospital.night
        run = run_dataset(site, DATASET, RunOptions(as_of=tonight))
        if run.outcome == "waiting":
            waiting = steward.find_proposed(site, DATASET)
            steward.load_approved(site, steward.approve(site, waiting, "benchmark"))
            year.approvals += 1
        if night:
            new = site.ledger.table("select * from ledger.arrivals where night = $1", tonight)
            year.runs.append(run)
            year.arrivals.append(column(new, "encounter"))
    return year


def as_played(site: Site, year: Year) -> Outcome:
    outcome, waiting = Outcome(), []
    for run, arrivals in zip(year.runs, year.arrivals, strict=True):
        waiting.append(len(arrivals))
        if run.release_id:
            manifest = releases.get(site.ledger, run.release_id).manifest
            outcome.add(manifest.rows, manifest.loss["gil"], waiting)
            waiting = []
    return outcome


def replayed(
    year: Year, records: Records, policy: MondrianPolicy, yardsticks: Yardsticks, setting: Pool
) -> Outcome:
    """The same arrivals under another pool setting, without extracting them again."""
    outcome, waiting = Outcome(), []
    for arrivals in year.arrivals:
        rows = np.flatnonzero(is_in(records.first_encounters, arrivals))
        if waiting or len(rows):
            waiting.append(rows)
        if not waiting or not pool.is_due(sum(map(len, waiting)), len(waiting) - 1, setting):
            continue
        batch = records.take(np.concatenate(waiting))
        try:
            made = apply_policy(batch.table, policy, patients=batch.patients, yardsticks=yardsticks)
        except PolicyUnmetError:
            continue
        outcome.add(len(batch), made.figures.gil, [len(rows) for rows in waiting])
        waiting = []
    return outcome


def stationary_arrivals(rate: float, nights: int, random: np.random.Generator) -> np.ndarray:
    luck = random.gamma(DAILY_SPREAD**-2, DAILY_SPREAD**2, nights)
    return random.poisson(rate * np.resize(WEEKDAYS, nights) * luck)


def false_volume_alarms(rate: float, nights: int, seed: int = 0) -> int:
    arrivals = stationary_arrivals(rate, nights, np.random.default_rng(seed))
    recent: dict[date, int] = {}
    alarms = 0
    for number, arrived in enumerate(arrivals.tolist()):
        night = FIRST_NIGHT + timedelta(number)
        recent[night] = arrived
        recent.pop(night - timedelta(MEMORY_DAYS + 1), None)
        alarms += not check_volume(recent, night).passed
    return alarms


def false_drift_alarms(population: pa.Table, rate: float, nights: int, seed: int = 0) -> int:
    """Each night's records are drawn from `population`."""
    random = np.random.default_rng(seed)
    night_of = np.repeat(np.arange(nights), stationary_arrivals(rate, nights, random))
    drawn = population.take(random.integers(population.num_rows, size=len(night_of)))
    alarms = 0
    for night in range(nights):
        start, end = np.searchsorted(night_of, [night - MEMORY_DAYS, night], side="right")
        findings = check_drift(drawn[start:end], night - night_of[start:end])
        alarms += not all(finding.passed for finding in findings)
    return alarms


def _pool_rows(site: Site, year: Year, records: Records) -> Iterator[list[object]]:
    dataset = site.settings.dataset(DATASET)
    first = releases.find(site.ledger, DATASET)[0]
    assert isinstance(dataset.policy, MondrianPolicy) and first.yardsticks
    yardsticks = Yardsticks.model_validate_json(first.yardsticks)
    yield [
        "first release",
        None,
        None,
        1,
        first.manifest.rows,
        first.manifest.loss["gil"],
        None,
        None,
    ]
    yield ["played", dataset.pool.size, dataset.pool.days, *as_played(site, year).cells()]
    for size, days in POOLS:
        outcome = replayed(year, records, dataset.policy, yardsticks, Pool(size=size, days=days))
        yield ["replayed", size, days, *outcome.cells()]


def _year_rows(year: Year, cpu_seconds: float) -> list[tuple[str, object]]:
    tallies = [run.tally for run in year.runs if run.tally]
    alarms = Counter(f.name for run in year.runs for f in run.findings if not f.passed)
    return [
        ("Nights", len(year.runs)),
        ("New final stays a night", float(np.mean([len(new) for new in year.arrivals]))),
        ("Approvals after the first", year.approvals - 1),
        ("Warnings", ", ".join(f"{name}: {count}" for name, count in alarms.items()) or 0),
        ("Groups withdrawn after merges", sum(tally.groups_withdrawn for tally in tallies)),
        ("Released stays since corrected", tallies[-1].corrected),
        ("Stays of patients who opted out", tallies[-1].opted_out),
        ("CPU seconds a night, without PostgreSQL's", cpu_seconds / len(year.runs)),
    ]


def main(argv: Sequence[str] | None = None) -> None:
    quick = parser(__doc__).parse_args(argv).quick
    stays, nights, years = (1000, 3, 0.1) if quick else (12_000, 365, 10)
    with tempfile.TemporaryDirectory() as folder:
        home = Home(Path(folder))
        write_settings(home, "simulated", SOURCE, str(MAPPING), {DATASET: starter_policy(DATASET)})
        with open_site(home.path) as site, connect(site.url(SOURCE), "the hospital") as source:
            hospital, start = Hospital.create(source, stays, FIRST_NIGHT), time.process_time()
            year = play(site, hospital, nights)
            print_table("The year", ["", "Measured"], _year_rows(year, time.process_time() - start))
            records = take_snapshot(site, year.runs[-1], home.work("replay")).records
            header = ["", "size", "days", "Releases", "Rows each", "GIL", "Mean wait", "Longest"]
            print_table("Pool settings", header, _pool_rows(site, year, records))
    drift_nights, volume_nights = int(365 * years), int(365 * years * 10)
    print_table(
        "Nights with a false alarm on stationary data",
        ["Stays a night", f"Volume, {years * 10:g} years", f"Drift or missing, {years:g} years"],
        (
            [
                rate,
                false_volume_alarms(rate, volume_nights),
                false_drift_alarms(records.table, rate, drift_nights),
            ]
            for rate in (5, 32, 150)
        ),
    )


if __name__ == "__main__":
    main()
