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
from pipeline.release import approval, releases, runs
from pipeline.release.releases import PROPOSED, Release
from pipeline.steps.site import Site
from pipeline.steps.steward import approve, reject

router = APIRouter(dependencies=[Depends(from_these_pages)])
LONGEST_COMMENT = 2000
_ACTIONS = {"approve": "approved", "reject": "rejected"}


@router.post("/releases/{release_id}/decision")
def decide(
    site: OpenSite,
    steward: Steward,
    release_id: str,
    decision: Annotated[Literal["approve", "reject"], Form()],
    content_hash: Annotated[str, Form()],
    comment: Annotated[str, Form(max_length=LONGEST_COMMENT, pattern=r"^[^\x00]*$")] = "",
) -> Response:
    # Under the lock, so that the second of two clicks sees what the first one did.
    with site.working_on(releases.get(site.ledger, release_id).dataset):
        release = releases.get(site.ledger, release_id)
        if decision == "approve" and release.state == "waiting":
            approve(site, release, steward, comment.strip(), content_hash)
            _start_load(site, release, steward)
        elif decision == "reject" and release.state in PROPOSED:
            reject(site, release, steward, comment.strip())
        else:
            _require_repeat(site, release, steward, _ACTIONS[decision])
    return RedirectResponse(local_path(f"{PAGES}/"), 303)


def _require_repeat(site: Site, release: Release, steward: str, action: str) -> None:
    last = approval.last_decision(site.ledger, release)
    if not last or (last.actor, last.action) != (steward, action):
        raise WardflowError(
            f"Your decision was not recorded, because release {release.id} no longer waits: it is "
            f"{release.state}. Its report says who decided or what changed, and the inbox shows "
            "what waits now."
        )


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
