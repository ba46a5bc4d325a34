"""A release's entry in the ledger, and the states it moves through."""

import json
import secrets
from datetime import date, datetime
from typing import Any, Literal

from pydantic import BaseModel

from pipeline.errors import WardflowError, closest
from pipeline.postgres.database import Database
from pipeline.release import audit
from pipeline.warehouse.manifest import Manifest

State = Literal[
    "blocked",
    "waiting",
    "approved",
    "rejected",
    "void",
    "loading",
    "loaded",
    "withdrawn",
    "replaced",
]
PROPOSED: tuple[State, ...] = ("waiting", "approved")
OPEN: tuple[State, ...] = (*PROPOSED, "loading")
LIVE: tuple[State, ...] = ("loading", "loaded")
RELEASED: tuple[State, ...] = (*LIVE, "withdrawn", "replaced")

_MAY_FOLLOW: dict[State, tuple[State, ...]] = {
    "approved": ("waiting",),
    "rejected": PROPOSED,
    "void": PROPOSED,
    "loading": ("approved",),
    "loaded": ("loading",),
    "withdrawn": LIVE,
    "replaced": ("loaded", "withdrawn"),
}


class Proposal(BaseModel):
    id: str
    dataset: str
    run_id: int
    night: date
    state: State
    policy_digest: str
    mapping_digest: str
    replaces_earlier: bool
    has_record_keys: bool
    table_rows: int
    holds: list[str]  # why it needs a steward
    shared_patients: dict[str, int]  # with each dataset that has released them before
    manifest: Manifest
    yardsticks: str | None


class Release(Proposal):
    number: int
    created_at: datetime

    @property
    def content_hash(self) -> str:
        return self.manifest.content_hash


def new_id(run_id: int) -> str:
    """The random part keeps ids distinct after a ledger is restored from a backup."""
    return f"r{run_id}-{secrets.token_hex(3)}"


def propose(ledger: Database, proposal: Proposal, review: BaseModel) -> Release:
    ledger.insert("ledger.releases", review=review, **dict(proposal))
    release = get(ledger, proposal.id)
    note(ledger, release, "blocked" if release.state == "blocked" else "proposed")
    return release


def move(
    ledger: Database, release: Release, state: State, actor: str = audit.SYSTEM, comment: str = ""
) -> Release:
    """Change the state and write the audit trail, as one."""
    with ledger.transaction():
        current = ledger.value(
            "select state from ledger.releases where id = $1 for update", release.id
        )
        if current not in _MAY_FOLLOW[state]:
            raise WardflowError(
                f"Release {release.id} is {current}, so it cannot become {state}. "
                "`wardflow releases` shows each release's state."
            )
        ledger.update("ledger.releases", release.id, state=state)
        if state in ("rejected", "void"):
            ledger.execute("delete from ledger.members where release = $1", release.number)
        note(ledger, release, state, actor, comment)
    return release.model_copy(update={"state": state})


def note(
    ledger: Database, release: Release, action: str, actor: str = audit.SYSTEM, comment: str = ""
) -> None:
    subject = {"dataset": release.dataset, "release_id": release.id}
    audit.record(ledger, action, actor, comment, content_hash=release.content_hash, **subject)


def find(ledger: Database, dataset: str | None = None, *states: State) -> list[Release]:
    """Oldest first."""
    return _select(
        ledger,
        "($1 = '' or dataset = $1) and ($2 = '' or state = any(string_to_array($2, ' ')))",
        dataset or "",
        " ".join(states),
    )


def latest(ledger: Database, dataset: str, *states: State) -> Release | None:
    return next(reversed(find(ledger, dataset, *states)), None)


def get(ledger: Database, release_id: str) -> Release:
    if found := _select(ledger, "id = $1", release_id):
        return found[0]
    hint = closest(release_id, ledger.values("select id from ledger.releases"))
    raise WardflowError(
        f'There is no release "{release_id}"{hint}. `wardflow releases` lists them.'
    )


def review_of(ledger: Database, release: Release) -> dict[str, Any]:
    """The facts behind the release's report."""
    return json.loads(
        ledger.value("select review::text from ledger.releases where id = $1", release.id)
    )


def _select(ledger: Database, condition: str, *parameters: Any) -> list[Release]:
    names = ", ".join(Release.model_fields)
    query = f"select {names} from ledger.releases where {condition} order by number"
    return ledger.models(Release, query, *parameters)
