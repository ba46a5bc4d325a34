"""Every run, whether or not it released anything."""

from datetime import date, datetime
from typing import Any, Literal

from pydantic import BaseModel

from pipeline.postgres.database import Database
from pipeline.release.releases import RELEASED
from pipeline.validate.finding import Finding

Outcome = Literal[
    "running", "nothing", "waiting", "released", "dry run", "superseded", "failed", "recovery"
]


class RunOptions(BaseModel):
    as_of: date | None = None
    flush: bool = False
    refit: bool = False
    rebuild: bool = False
    dry_run: bool = False


class Tally(BaseModel):
    """Where the source's rows went. `final` is the sum of the four counts after it."""

    harmonization: dict[str, Any]
    source_rows: int
    final: int
    erased: int
    opted_out: int
    released_before: int
    unreleased: int

    arrivals: int | None = None  # not counted until the first release is out
    longest_wait: int = 0
    opt_outs: int = 0  # patients, on either list
    # Released records that the source has since changed or dropped.
    corrected: int = 0
    deleted: int = 0
    groups_withdrawn: int = 0


class Run(BaseModel):
    id: int
    dataset: str
    night: date
    options: RunOptions
    started_at: datetime
    outcome: Outcome
    message: str
    as_of: date | None
    policy_digest: str | None
    mapping_digest: str | None
    tally: Tally | None
    findings: list[Finding]
    release_id: str | None


def start(ledger: Database, dataset: str, options: RunOptions) -> Run:
    """A new run makes the snapshots of unfinished ones stale, so it supersedes them."""
    if not options.dry_run:
        supersede(ledger, "A later run took over.", dataset)
    night = options.as_of or max(date.today(), latest_as_of(ledger, dataset) or date.min)
    return get(
        ledger, ledger.insert("ledger.runs", "id", dataset=dataset, night=night, options=options)
    )


def supersede(ledger: Database, reason: str, dataset: str = "") -> None:
    ledger.execute(
        "update ledger.runs set outcome = 'superseded', message = $1 "
        "where outcome = 'running' and ($2 = '' or dataset = $2)",
        reason,
        dataset,
    )


def update(ledger: Database, run: Run, **changes: Any) -> Run:
    ledger.update("ledger.runs", run.id, **changes)
    return run.model_copy(update=changes)


def get(ledger: Database, run_id: int) -> Run:
    return ledger.models(Run, "select * from ledger.runs where id = $1", run_id)[0]


def recent(ledger: Database, dataset: str, limit: int) -> list[Run]:
    """Newest first, without dry runs."""
    return ledger.models(
        Run,
        f"select * from ledger.runs where {_REAL_RUN} order by id desc limit $2",
        dataset,
        limit,
    )


def latest_as_of(ledger: Database, dataset: str) -> date | None:
    return ledger.value(f"select max(as_of) from ledger.runs where {_REAL_RUN}", dataset)


def last_accepted(ledger: Database, dataset: str) -> Run | None:
    """The last run that read the source and found no error in it."""
    return _last_tallied(ledger, dataset, "true")


def baseline(ledger: Database, dataset: str) -> Run | None:
    """The run to compare tonight with. A rebuild skips checks, so it counts only once it is out."""
    is_unfinished = f"""
        select state <> all('{{{",".join(RELEASED)}}}') and replaces_earlier
        from ledger.releases where releases.id = runs.release_id
    """
    is_rebuild = "options ->> 'rebuild' = 'true'"
    return _last_tallied(ledger, dataset, f"coalesce(({is_unfinished}), {is_rebuild}) is not true")


def _last_tallied(ledger: Database, dataset: str, condition: str) -> Run | None:
    query = f"select * from ledger.runs where {_REAL_RUN} and tally is not null and {condition}"
    return next(iter(ledger.models(Run, f"{query} order by id desc limit 1", dataset)), None)


def arrivals_by_night(ledger: Database, dataset: str, since: date, until: date) -> dict[date, int]:
    nights = ledger.table(
        f"""
        select night, sum((tally ->> 'arrivals')::bigint)::bigint as arrivals from ledger.runs
        where {_REAL_RUN} and night between $2 and $3 and tally ->> 'arrivals' is not null
        group by night order by night
        """,
        dataset,
        since,
        until,
    )
    return dict(zip(*nights.to_pydict().values(), strict=True))


def alarms_after(ledger: Database, dataset: str, run_id: int) -> list[Finding]:
    """The latest failure of each nightly check since a run."""
    return ledger.models(
        Finding,
        f"""
        select distinct on (finding.name) finding.*
        from ledger.runs, json_to_recordset(findings) as finding (
            name text, stage text, description text, severity text, passed boolean, observed text
        )
        where {_REAL_RUN} and id > $2 and not finding.passed
        order by finding.name, id desc
        """,
        dataset,
        run_id,
    )


_REAL_RUN = "dataset = $1 and options ->> 'dry_run' is distinct from 'true'"
