"""Runs everything on the simulated hospital, night after night."""

import logging
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path

from pipeline.demo.home import SOURCE, ensure_demo_home
from pipeline.demo.hospital import Hospital
from pipeline.errors import WardflowError
from pipeline.postgres.database import Database, connect
from pipeline.release import releases, runs
from pipeline.release.runs import RunOptions
from pipeline.steps import steward
from pipeline.steps.nightly import run_dataset
from pipeline.steps.site import Site, open_site
from pipeline.steps.summary import ReleaseSummary, evaluate_if_allowed, summarize_releases
from pipeline.warehouse.scores import Evaluation

log = logging.getLogger(__name__)

DEFAULT_STAYS = 117_181
STEWARD = "demo"


@dataclass
class DatasetStory:
    """What happened to a dataset in these nights."""

    releases: list[ReleaseSummary] = field(default_factory=list)
    approvals: int = 0
    pool: int = 0
    groups_withdrawn: int = 0
    evaluation: Evaluation | None = None


@dataclass
class Story:
    stays: int
    night: date
    datasets: dict[str, DatasetStory]


def play(home: Path, stays: int | None, nights: int) -> Story:
    """A new home gets its first night and then `nights` more."""
    ensure_demo_home(home, stays or DEFAULT_STAYS)
    with open_site(home) as site, connect(site.url(SOURCE), "the simulated hospital") as database:
        with database.locked("demo"):
            hospital, is_new = _open_hospital(database, stays)
            hospital.require_nights(nights)
            stories = {name: DatasetStory() for name in site.settings.datasets}
            if is_new or not nights:
                _play_night(site, hospital.night, stories)
            for night in range(nights):
                log.info("Night %d of %d", night + 1, nights)
                _play_night(site, hospital.advance(), stories)
        for name, story in stories.items():
            story.evaluation = evaluate_if_allowed(site, name)
        return Story(hospital.simulation.stays, hospital.night, stories)


def _open_hospital(database: Database, stays: int | None) -> tuple[Hospital, bool]:
    if hospital := Hospital.find(database):
        if stays not in (None, hospital.simulation.stays):
            raise WardflowError(
                f"This demo began with {hospital.simulation.stays:,} stays. Leave out --stays, or "
                "give the new demo a folder of its own with --home."
            )
        return hospital, False
    log.info("Simulating a hospital with %s stays", f"{stays or DEFAULT_STAYS:,}")
    return Hospital.create(database, stays or DEFAULT_STAYS, date.today()), True


def _play_night(site: Site, night: date, stories: dict[str, DatasetStory]) -> None:
    for name, story in stories.items():
        try:
            run = run_dataset(site, name, RunOptions(as_of=night))
        except WardflowError:
            # The gate is a statistical test, which now and then stops a sound generator.
            [run] = runs.recent(site.ledger, name, 1)
            blocked = run.release_id and releases.get(site.ledger, run.release_id)
            if not (blocked and blocked.state == "blocked" and blocked.manifest.synthetic):
                raise
        assert run.tally
        is_pooled = not run.release_id and not site.settings.dataset(name).is_synthetic
        story.pool = run.tally.unreleased if is_pooled else 0
        story.groups_withdrawn += run.tally.groups_withdrawn
        if not run.release_id:
            continue
        release = releases.get(site.ledger, run.release_id)
        if release.state == "waiting":
            approved = steward.approve(site, release, STEWARD, "Approved by the demo, unread.")
            release = steward.load_approved(site, approved)
            story.approvals += 1
        story.releases += summarize_releases(site, [release])
        evaluate_if_allowed(site, name)
