"""Counts where every source row went, and lists those that the hospital should look at."""

import logging
from pathlib import Path

from pipeline.files import write_table
from pipeline.harmonize.canonical import CONFLICT, Canonical
from pipeline.harmonize.result import EntityCounts
from pipeline.resources import read_sql

log = logging.getLogger(__name__)

# A few conflicting copies are dirt. Many mean that the key is not one.
_CONFLICTS_ALWAYS_TOLERATED = 10


def count_rows(canonical: Canonical) -> dict[str, EntityCounts]:
    counts = {name: EntityCounts() for name in canonical.entities}
    tallies = " union all ".join(
        f"select '{name}', verdict, list_transform(faults, lambda f: f.field), count(*) "
        f"from {name} group by all"
        for name in counts
    )
    for name, verdict, fields, rows in canonical.db.execute(f"{tallies} order by all").fetchall():
        entity = counts[name]
        entity.read += rows
        outcome, _, reason = (verdict or "used").partition(": ")
        if outcome == "used":
            entity.used += rows
        else:
            _add(getattr(entity, outcome), reason, rows)
        for field in fields or () if outcome != "excluded" else ():
            _add(entity.unreadable, field, rows)
    return counts


def write_problems(canonical: Canonical, counts: dict[str, EntityCounts], path: Path) -> None:
    """With nothing to list there is no file, so that an old one is not taken for current."""
    parts = [
        read_sql("harmonize/problems").format(entity=name, label=_label(canonical, name))
        for name, entity in counts.items()
        if entity.rejected or entity.unreadable
    ]
    if not parts:
        path.unlink(missing_ok=True)
        return
    everything = " union all ".join(f"({part})" for part in parts)
    write_table(canonical.fetch(f"from ({everything}) order by field nulls last, 1, 3, 2, 5"), path)


def beyond_tolerance(
    canonical: Canonical, counts: dict[str, EntityCounts], path: Path | None
) -> list[str]:
    """The fields with too many unreadable values. Those with only a few are logged."""
    mapping, problems = canonical.mapping, []
    listed = f" They are listed in {path}." if path else ""
    for name, entity in counts.items():
        rows = entity.read - sum(entity.excluded.values())
        # A lost opt-out or merge breaks a promise to a patient, so none is tolerated.
        tolerance = 0 if name in ("opt_out", "merge") else mapping.tolerance
        allowed = tolerance * rows
        for field, count in entity.unreadable.items():
            place = mapping.place(name, *field.split(".", 1))
            finding = f"{place}: {count:,} of {rows:,} rows hold an unmapped or unreadable value"
            if count > allowed:
                problems.append(
                    f"{finding}, more than the tolerance of {tolerance * 100:g}%.{listed} "
                    "Extend the field's codes or missing markers, or correct its type or format."
                )
            else:
                log.warning("%s.%s", finding, listed)
        if (count := entity.rejected.get(CONFLICT, 0)) > max(allowed, _CONFLICTS_ALWAYS_TOLERATED):
            problems.append(
                f"{mapping.place(name, 'key')}: {count:,} of {rows:,} rows share a key with a "
                f"different row.{listed} Choose a key that is unique, with a query if need be."
            )
    return problems


def _label(canonical: Canonical, name: str) -> str:
    """What the hospital can find a row by. Without a key of its own, `key` is its position."""
    entity = canonical.entities[name]
    if getattr(entity, "key", None):
        return "key::varchar"
    holders = [
        column for column in ("encounter", "patient", "old") if getattr(entity, column, None)
    ]
    names = [f"'{'patient' if column == 'old' else column} ' || {column}" for column in holders]
    return f"""coalesce({", ".join([*names, "'row ' || key"])})"""


def _add(tally: dict[str, int], name: str, rows: int) -> None:
    tally[name] = tally.get(name, 0) + rows
