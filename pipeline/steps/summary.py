"""What a run or a release came to, in figures that are safe to print."""

import logging
from datetime import date
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from pipeline.errors import WardflowError, without_patient_values
from pipeline.release import releases, withdrawal
from pipeline.release.releases import Release
from pipeline.release.runs import Run, Tally
from pipeline.steps.evaluate import evaluate_changes
from pipeline.steps.site import Site
from pipeline.steps.validate import dry_run_id
from pipeline.warehouse import roles, scores
from pipeline.warehouse.scores import Evaluation

log = logging.getLogger(__name__)


class ReleaseSummary(BaseModel):
    id: str
    dataset: str
    night: date
    state: str
    method: str
    k: int
    rows: int
    groups: int
    groups_withdrawn: int
    loss: dict[str, float]
    content_hash: str
    holds: list[str]
    report: Path


class RunSummary(BaseModel):
    dataset: str
    night: date
    as_of: date | None
    outcome: str
    message: str
    warnings: list[str]
    tally: Tally | None
    release: ReleaseSummary | None
    report: Path | None


def summarize_releases(site: Site, found: list[Release]) -> list[ReleaseSummary]:
    withdrawn = withdrawal.withdrawn_counts(site.ledger)
    summaries = []
    for release in found:
        facts: dict[str, Any] = dict(release.manifest) | dict(release)
        report, gone = site.home.report_file(release.id), withdrawn.get(release.number, 0)
        summaries.append(ReleaseSummary(**facts, groups_withdrawn=gone, report=report))
    return summaries


def summarize_run(site: Site, run: Run) -> RunSummary:
    release = report = None
    if run.release_id:
        [release] = summarize_releases(site, [releases.get(site.ledger, run.release_id)])
        report = release.report
    elif run.outcome == "dry run":
        report = site.home.report_file(dry_run_id(run))
    warnings = [finding.observed for finding in run.findings if not finding.passed]
    return RunSummary(**dict(run), warnings=warnings, release=release, report=report)


def evaluate_if_allowed(site: Site, dataset: str) -> Evaluation | None:
    """For a site that runs its own warehouse. A failure here must not fail the release."""
    try:
        with without_patient_values():
            warehouse = site.warehouse
            if not roles.is_set_up(warehouse) or not roles.has_role(warehouse, "evaluator"):
                return None
            evaluate_changes(warehouse, dataset)
            return next(reversed(scores.history(warehouse, dataset)), None)
    except WardflowError as error:
        log.warning("%s: the evaluation failed; the release is not affected. %s", dataset, error)
        return None
