"""The pages that only show: inbox, dataset, release, report and audit trail."""

import re
from dataclasses import dataclass
from typing import Annotated

from airflow.models import DagModel
from fastapi import APIRouter, Query, Request, Response

from orchestration.deployment import release_dag_id
from orchestration.pages import trends
from orchestration.pages.access import OpenSite, Steward
from orchestration.pages.decisions import LONGEST_COMMENT
from orchestration.pages.rendering import document, page
from pipeline.errors import WardflowError
from pipeline.release import audit, releases, runs
from pipeline.release.releases import OPEN, Release
from pipeline.release.runs import Run
from pipeline.steps.reporting import report_page
from pipeline.steps.site import Site
from pipeline.steps.study import study_reports
from pipeline.steps.summary import summarize_releases
from pipeline.steps.validate import dry_run_id
from pipeline.warehouse import roles, scores
from pipeline.warehouse.scores import Evaluation

router = APIRouter()
_NIGHTS = 400
_EVENTS_A_PAGE = 200


@dataclass(frozen=True)
class Standing:
    """Where a dataset stands today."""

    name: str
    last_run: Run | None
    latest: Release | None
    pending: Release | None
    is_scheduled: bool


@router.get("/")
def inbox(request: Request, site: OpenSite, steward: Steward) -> Response:
    standings = [_standing(site, name) for name in site.settings.datasets]
    return page(request, "inbox.html", site=site.settings.site, steward=steward, datasets=standings)


@router.get("/datasets/{name}")
def dataset(request: Request, site: OpenSite, steward: Steward, name: str) -> Response:
    site.require_known(name)
    history = summarize_releases(site, releases.find(site.ledger, name))
    nights = runs.recent(site.ledger, name, _NIGHTS)
    evaluations, trouble = _evaluations(site, name)
    return page(
        request,
        "dataset.html",
        steward=steward,
        name=name,
        releases=history[::-1],
        runs=nights,
        evaluation=evaluations[-1] if evaluations else None,
        warehouse_trouble=trouble,
        trends=trends.draw(history, nights, evaluations),
        other_reports=_dry_run_reports(site, name) + study_reports(site.home, name),
    )


@router.get("/releases/{release_id}")
def release(request: Request, site: OpenSite, steward: Steward, release_id: str) -> Response:
    found = releases.get(site.ledger, release_id)
    return page(
        request, "review.html", steward=steward, release=found, longest_comment=LONGEST_COMMENT
    )


@router.get("/releases/{release_id}/report")
def report(site: OpenSite, release_id: str, save: bool = False) -> Response:
    found = releases.get(site.ledger, release_id)
    return document(report_page(site, found), f"{found.dataset}-{found.id}" if save else None)


@router.get("/reports/{name}")
def other_report(site: OpenSite, name: str) -> Response:
    """Of a dry run or a study, which the ledger does not keep."""
    if not re.fullmatch(r"[a-z0-9_-]{1,100}", name) or not site.home.report_file(name).is_file():
        raise WardflowError("There is no such report. Each dataset's page lists its reports.")
    return document(site.home.report_file(name).read_text(encoding="utf-8"))


@router.get("/audit")
def audit_trail(
    request: Request,
    site: OpenSite,
    steward: Steward,
    dataset: str | None = None,
    before: Annotated[int | None, Query(ge=1)] = None,
) -> Response:
    site.require_known(dataset)
    events = [e for e in audit.events(site.ledger, dataset) if before is None or e.id < before]
    return page(
        request,
        "audit.html",
        steward=steward,
        dataset=dataset,
        events=events[::-1][:_EVENTS_A_PAGE],
        has_earlier=len(events) > _EVENTS_A_PAGE,
    )


def _standing(site: Site, name: str) -> Standing:
    dag = DagModel.get_current(release_dag_id(name))
    return Standing(
        name=name,
        last_run=next(iter(runs.recent(site.ledger, name, 1)), None),
        latest=releases.latest(site.ledger, name),
        pending=releases.latest(site.ledger, name, *OPEN),
        is_scheduled=dag is not None and not dag.is_paused and not dag.is_stale,
    )


def _evaluations(site: Site, name: str) -> tuple[list[Evaluation], str | None]:
    """The hospital's own history is worth showing while the warehouse is out of reach."""
    try:
        is_set_up = roles.is_set_up(site.warehouse)
        return scores.history(site.warehouse, name) if is_set_up else [], None
    except WardflowError as error:
        return [], str(error)


def _dry_run_reports(site: Site, name: str) -> list[tuple[str, str]]:
    dry_runs = site.ledger.models(
        Run,
        "select * from ledger.runs where dataset = $1 and options ->> 'dry_run' = 'true' "
        "order by id desc limit 10",
        name,
    )
    return [
        (dry_run_id(run), f"Dry run {run.id}, for the night of {run.night}")
        for run in dry_runs
        if site.home.report_file(dry_run_id(run)).is_file()
    ]
