"""Counts where every source row went, and lists those that the hospital should look at."""

import logging
from collections.abc import Iterator
from pathlib import Path

from pipeline.files import write_table
from pipeline.harmonize.canonical import CONFLICT, Canonical
from pipeline.harmonize.entities import Slot
from pipeline.harmonize.fields import TIME_TYPES
from pipeline.harmonize.mapping import Mapping
from pipeline.harmonize.result import EntityCounts
from pipeline.resources import read_sql

log = logging.getLogger(__name__)

# A few rejected rows are dirt. Many mean that the mapping no longer fits the source.
_ALWAYS_TOLERATED = 10
_MOST = 0.5
_MAY_BE_SPARSE = ("death", "merge", "opt_out")  # they may be read from a table of all patients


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
    listed = _listed(path)
    for name, entity in counts.items():
        rows = entity.judged
        # A lost opt-out or merge breaks a promise to a patient, so none is tolerated.
        tolerance = 0 if name in ("opt_out", "merge") else mapping.tolerance
        allowed = tolerance * rows
        advice = {".".join(s.path): _advice(s) for s in canonical.entities[name].slots()}
        for field, count in entity.unreadable.items():
            place = mapping.place(name, *field.split(".", 1))
            finding = f"{place}: {count:,} of {rows:,} rows hold an unmapped or unreadable value"
            if count > allowed:
                problems.append(
                    f"{finding}, more than the tolerance of {tolerance * 100:g}%.{listed} "
                    f"{advice[field]}"
                )
            else:
                log.warning("%s.%s", finding, listed)
        if (count := entity.rejected.get(CONFLICT, 0)) > max(allowed, _ALWAYS_TOLERATED):
            problems.append(
                f"{mapping.place(name, 'key')}: {count:,} of {rows:,} rows share a key with a "
                f"different row.{listed} Choose a key that is unique, with a query if need be."
            )
    return problems


def mostly_rejected(
    mapping: Mapping, counts: dict[str, EntityCounts], path: Path | None
) -> Iterator[str]:
    """ICU stays that no longer find their encounters would just look like fewer ICU stays."""
    for name, entity in counts.items():
        limit = max(max(_MOST, mapping.tolerance) * entity.judged, _ALWAYS_TOLERATED)
        for reason, count in entity.rejected.items():
            if count > limit and name not in _MAY_BE_SPARSE:
                yield (
                    f"{mapping.place(name)}: {count:,} of {entity.judged:,} rows are rejected: "
                    f"{reason}.{_listed(path)} Check the columns, their missing markers, and that "
                    "keys are spelled alike in all tables."
                )


def _advice(slot: Slot) -> str:
    if slot.role.type in TIME_TYPES:
        return (
            'Give its format, such as "%Y%m%d" or excel for serial numbers, or list placeholder '
            "dates under missing."
        )
    if slot.role.type.endswith("key"):
        return "Export the keys as text, with all their digits."
    if slot.role.allowed or slot.role.type == "boolean" or (slot.field and slot.field.codes):
        return "Add them to the field's codes or missing markers."
    return "Correct the field's type, or add them to its missing markers."


def _listed(path: Path | None) -> str:
    return f" They are listed in {path}." if path else ""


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
