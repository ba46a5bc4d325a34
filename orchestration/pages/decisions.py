"""Approval and rejection. The ledger records them; Airflow is only asked to run the load."""

from typing import Annotated, Literal

from airflow.api.common.trigger_dag import trigger_dag
from airflow.exceptions import DagNotFound
from airflow.utils.types import DagRunTriggeredByType
from fastapi import APIRouter, Depends, Form, Response
from fastapi.responses import RedirectResponse

from orchestration.deployment import PAGES, local_path, release_dag_id
from orchestration.pages.access import OpenSite, Steward, from_these_pages
from pipeline.errors import WardflowError
from pipeline.release import releases, runs
from pipeline.release.releases import Release
from pipeline.steps.site import Site
from pipeline.steps.steward import approve, reject

router = APIRouter(dependencies=[Depends(from_these_pages)])
LONGEST_COMMENT = 2000


@router.post("/releases/{release_id}/decision")
def decide(
    site: OpenSite,
    steward: Steward,
    release_id: str,
    decision: Annotated[Literal["approve", "reject"], Form()],
    content_hash: Annotated[str, Form()],
    comment: Annotated[str, Form(max_length=LONGEST_COMMENT, pattern=r"^[^\x00]*$")] = "",
) -> Response:
    release = releases.get(site.ledger, release_id)
    if decision == "approve":
        _start_load(site, approve(site, release, steward, comment.strip(), content_hash), steward)
    else:
        reject(site, release, steward, comment.strip())
    return RedirectResponse(local_path(f"{PAGES}/"), 303)


def _start_load(site: Site, release: Release, steward: str) -> None:
    """Keeps an as-of date that was asked for, since no later run could go back to it."""
    last = runs.last_accepted(site.ledger, release.dataset)
    as_of = last and last.options.as_of
    try:
        trigger_dag(
            release_dag_id(release.dataset),
            run_id=f"approved__{release.id}",
            conf={"as_of": str(as_of)} if as_of else {},
            triggered_by=DagRunTriggeredByType.UI,
            triggering_user_name=steward,
        )
    except DagNotFound:
        raise WardflowError(
            f"Your approval is recorded, but Airflow has no DAG for {release.dataset} to load it. "
            "Ask its operator to look at Airflow's import errors. The next run loads the release."
        ) from None
