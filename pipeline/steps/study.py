"""A study of one dataset's source. It stays in the hospital zone and releases nothing."""

import shutil
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from pydantic import BaseModel, Field

from pipeline.config.home import Home
from pipeline.config.settings import Policy
from pipeline.errors import WardflowError
from pipeline.release import runs
from pipeline.release.records import Records
from pipeline.release.runs import RunOptions
from pipeline.steps.site import Site
from pipeline.steps.snapshot import hold_against_ledger, take_snapshot

if TYPE_CHECKING:
    from pipeline.evaluate.study_result import StudyResult

_STAMP = "%Y%m%d-%H%M%S"


class StudyOptions(BaseModel):
    """Without values of k or sets, it tries the usual ones and the policy's own."""

    ks: list[int] = []
    qi_sets: list[list[str]] = []
    max_auc_loss: float = Field(default=0.01, ge=0, le=0.5)
    synthesis: bool = True


def study_dataset(site: Site, name: str, options: StudyOptions) -> tuple["StudyResult", Path]:
    """The result and its report. Repeated after an interruption, it goes on where it stopped."""
    from pipeline.evaluate import study
    from pipeline.evaluate.study_plan import PAPER_KS
    from pipeline.report.study import write_report

    policy = site.settings.dataset(name).policy
    if not policy.target:
        raise WardflowError(
            f"{site.home.settings_file}: datasets.{name}.policy: a study needs a `target` to learn."
        )
    records, has_patients = _eligible_records(site, name)
    table = records.table
    if not getattr(policy, "all_columns", False):
        table = table.select(policy.columns)
    progress = site.home.folder("studies", name)
    result = study(
        table,
        policy.target,
        patients=records.patients if has_patients else None,
        qi_sets=options.qi_sets or _sets_of(policy),
        ks=options.ks or [*PAPER_KS, policy.k],
        categorical=policy.categorical,
        max_auc_loss=options.max_auc_loss,
        synthesis=options.synthesis,
        resume=progress,
    )
    report = site.home.report_file(f"study-{name}-{datetime.now():{_STAMP}}")
    write_report(result, report)
    shutil.rmtree(progress)
    return result, report


def study_reports(home: Home, name: str) -> list[tuple[str, str]]:
    """Each report's name and title, newest first."""
    prefix = f"study-{name}-"
    found = sorted((path.stem for path in home.folder("reports").glob(f"{prefix}*")), reverse=True)
    return [
        (stem, f"Study of {datetime.strptime(stem.removeprefix(prefix), _STAMP):%Y-%m-%d %H:%M}")
        for stem in found
    ]


def _eligible_records(site: Site, name: str) -> tuple[Records, bool]:
    """Without erased and opted-out patients; and whether the source tells patients apart."""
    with site.working_on(name):
        with site.ledger.transaction(commit=False):
            tonight = runs.start(site.ledger, name, RunOptions(dry_run=True))
        work = site.home.work(f"study-{name}")
        try:
            snapshot = take_snapshot(site, tonight, work)
        finally:
            shutil.rmtree(work, ignore_errors=True)
        with site.ledger.transaction(commit=False):  # merges and withdrawals are a run's to record
            eligible = hold_against_ledger(site, snapshot).eligible
    return snapshot.records.take(np.flatnonzero(eligible)), snapshot.mapping.has_patient_key


def _sets_of(policy: Policy) -> dict[str, list[str]] | None:
    from pipeline.evaluate.study_plan import guessed_sets, paper_sets

    if not (own := policy.quasi_identifiers):
        return None
    usual = paper_sets(own) or guessed_sets(own)
    smaller = {name: columns for name, columns in usual.items() if len(columns) < len(own)}
    return smaller | {"policy": own}
