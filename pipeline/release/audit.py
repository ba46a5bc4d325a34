"""The append-only trail of who did what."""

from datetime import datetime

from pydantic import BaseModel

from pipeline.postgres.database import Database

SYSTEM = "wardflow"


class Event(BaseModel):
    id: int
    at: datetime
    actor: str
    action: str
    dataset: str | None
    release_id: str | None
    content_hash: str | None
    comment: str


def record(
    ledger: Database, action: str, actor: str = SYSTEM, comment: str = "", **subject: str
) -> None:
    ledger.insert("ledger.audit", action=action, actor=actor, comment=comment, **subject)


def events(
    ledger: Database, dataset: str | None = None, release_id: str | None = None
) -> list[Event]:
    """Oldest first. Events of the whole site, such as erasures, belong to every dataset."""
    return ledger.models(
        Event,
        """
        select * from ledger.audit
        where ($1 = '' or dataset = $1 or dataset is null) and ($2 = '' or release_id = $2)
        order by id
        """,
        dataset or "",
        release_id or "",
    )


def latest_mark(ledger: Database) -> str:
    return ledger.value("select token::text from ledger.audit order by id desc limit 1")


def has_mark(ledger: Database, mark: str) -> bool:
    return ledger.value("select exists (select from ledger.audit where token::text = $1)", mark)
