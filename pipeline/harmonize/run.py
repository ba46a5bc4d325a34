"""Takes a snapshot of a source and harmonizes it."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date
from pathlib import Path

import pyarrow as pa

from pipeline.documents import ProblemsError, problems_in
from pipeline.errors import TransientError, WardflowError
from pipeline.extract.source import open_source
from pipeline.extract.workspace import Workspace, workspace
from pipeline.harmonize import accounting, outputs, snapshot
from pipeline.harmonize.canonical import Canonical, Dates
from pipeline.harmonize.mapping import Mapping
from pipeline.harmonize.parsing import Parser
from pipeline.harmonize.result import Counts, EntityCounts, Harmonized, SourceKeys

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Request:
    source: str | Path
    mapping: Mapping
    table: str
    work: Path | None
    problems: Path | None
    as_of: date | None = None
    trust_as_of: bool = True
    drop_opt_outs: bool = False
    dry_run: bool = False


def harmonize(
    source: str | Path,
    mapping: Mapping,
    *,
    table: str = "readmission",
    as_of: date | None = None,
    trust_as_of: bool = True,
    drop_opt_outs: bool = False,
    work: Path | None = None,
    problems: Path | None = None,
) -> Harmonized:
    """Make an analysis table from a database URL, a file or a folder.

    The as-of date defaults to today and is capped at the source's latest event, unless it is both
    given and trusted. A closed extract is read whole unless a date is given. The snapshot lives
    under `work` until this returns. Rejected rows and unmapped codes are listed in `problems`.
    """
    return _harmonize(
        _Request(source, mapping, table, work, problems, as_of, trust_as_of, drop_opt_outs)
    )


def check_mapping(
    source: str | Path,
    mapping: Mapping,
    table: str = "readmission",
    *,
    as_of: date | None = None,
    work: Path | None = None,
    problems: Path | None = None,
) -> list[str]:
    """Everything that would stop `harmonize`, each with its file and line."""
    try:
        _harmonize(_Request(source, mapping, table, work, problems, as_of, False, dry_run=True))
    except TransientError:
        raise
    except WardflowError as error:
        return problems_in(error)
    return []


def read_keys(
    source: str | Path,
    mapping: Mapping,
    *,
    table: str,
    as_of: date | None,
    work: Path,
    problems: Path,
) -> SourceKeys:
    """The keys that `harmonize` would give with an untrusted date, without forming the table."""
    with _judged(_Request(source, mapping, table, work, problems, as_of, False)) as (canonical, *_):
        return outputs.keys(canonical)


@contextmanager
def _judged(request: _Request) -> Iterator[tuple[Canonical, Dates, dict[str, EntityCounts]]]:
    """The source's rows, each with its verdict, unless too many are wrong."""
    mapping, problems = request.mapping, list[str]()
    with workspace(request.work) as space:
        canonical = Canonical(space.db, mapping, request.table)
        snapshots = _take_snapshot(request, space, problems)
        log.info("Harmonizing")
        parser = Parser(space.db, mapping, snapshots, problems)
        dates = canonical.build(parser, request.as_of, request.trust_as_of, request.drop_opt_outs)
        entities = accounting.count_rows(canonical)
        if request.problems:
            accounting.write_problems(canonical, entities, request.problems)
        problems += accounting.beyond_tolerance(canonical, entities, request.problems)
        # Any other problem would be the cause of these.
        problems = problems or [*accounting.mostly_rejected(mapping, entities, request.problems)]
        if problems:
            raise ProblemsError(*problems)
        yield canonical, dates, entities


def _harmonize(request: _Request) -> Harmonized:
    mapping = request.mapping
    with _judged(request) as (canonical, dates, entities):
        keys, rows = outputs.keys(canonical), outputs.used_rows(canonical)
    if not len(rows):
        raise _nothing_left(request, dates, entities, "")
    all_final = mapping.closed and not request.as_of
    made = outputs.analysis_table(rows, canonical, dates.as_of, all_final)
    if not len(made.table):
        lost = f" {made.not_final:,} stays are not final, and {made.ended_in_death:,} were fatal."
        raise _nothing_left(request, dates, entities, lost)
    counts = Counts(
        entities=entities,
        stays_formed=len(made.table) + made.not_final + made.ended_in_death,
        not_final=made.not_final,
        ended_in_death=made.ended_in_death,
        rows_out=len(made.table),
    )
    del rows
    pa.default_memory_pool().release_unused()
    return Harmonized(
        **vars(keys),
        table=made.table,
        patients=made.patients,
        records=made.records,
        as_of=dates.as_of,
        latest_event=dates.latest_seen,
        counts=counts,
    )


def _take_snapshot(
    request: _Request, space: Workspace, problems: list[str]
) -> dict[str, snapshot.Snapshot]:
    mapping = request.mapping
    with open_source(request.source, space) as source:
        names = mapping.entities(request.table)
        bindings = {name: snapshot.bind(source, mapping, name, problems) for name in names}
        if problems and not request.dry_run:
            raise ProblemsError(*problems)
        copies = {
            name: snapshot.copy(source, space, mapping, name, binding, problems)
            for name, binding in bindings.items()
            if binding
        }
    return {name: copy for name, copy in copies.items() if copy}


def _nothing_left(
    request: _Request, dates: Dates, entities: dict[str, EntityCounts], stays: str
) -> WardflowError:
    name = next(name for name in ("condition", "flat", "encounter") if name in entities)
    main = entities[name]
    reasons = sorted((main.rejected | main.excluded).items(), key=lambda item: -item[1])
    lost = "".join(f"; {rows:,}: {reason}" for reason, rows in reasons[:4])
    what = "has no usable ICD-9 or ICD-10 code" if name == "condition" else "gives no rows"
    span = f" Its dates run from {dates.earliest} to {dates.latest}." if dates.earliest else ""
    hint = ""
    if dates.latest and dates.latest > dates.as_of:
        hint = " For later dates give --as-of, or declare a research extract with `closed: true`."
    return WardflowError(
        f"{request.mapping.place(name)}: the source {what} as of {dates.as_of}.{span} "
        f"Rows read: {main.read:,}{lost}.{stays}{hint}"
    )
