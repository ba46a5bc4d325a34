"""Turns a date or time field into SQL for the hospital's local date."""

import pyarrow as pa

from pipeline.errors import WardflowError
from pipeline.extract.workspace import literal
from pipeline.harmonize.expressions import Cell, Reading, token
from pipeline.harmonize.fields import Field
from pipeline.harmonize.mapping import Mapping

ISO = r"^\d{4}-\d\d-\d\d([ T]\d\d:[\d:.]+ ?(Z|UTC|[+-][\d:]+)?)?$"
_OFFSET = r":[\d.]+ ?(Z|UTC|[+-][\d:]+)$"


def local_date(
    cell: Cell, markers: list[str], field: Field, kind: str, mapping: Mapping
) -> Reading:
    """The date, and the instant that orders events within it (null if only the day is known)."""
    spelled = token(cell, markers)
    is_typed = pa.types.is_date(cell.type) or pa.types.is_timestamp(cell.type)
    if is_typed:
        # A marker such as 1900-01-01 stands for any time on that day.
        days = ", ".join(f"try_cast({literal(marker)} as date)" for marker in markers)
        marked = f"list_contains([{days}], {cell.sql}::date)"
        value = f"case when {marked} then null else {cell.sql} end" if markers else cell.sql
        local, instant = _from_typed(value, cell.type, mapping)
    else:
        local, instant = _from_text(spelled, cell, field, kind, mapping)
    day = f"({local})::date"
    # Systems write 9999-12-31 for "not yet".
    value = f"case when {day} < date '9999-01-01' then {day} end"
    instant = f"case when {local} > {day} then {instant} end"
    fails = None if is_typed else f"{spelled} is not null and {day} is null"
    return Reading(value, fails, "unreadable date", spelled, instant)


def _from_typed(value: str, kind: pa.DataType, mapping: Mapping) -> tuple[str, str]:
    clock = f"({value})::timestamp"
    if pa.types.is_date(kind):
        return clock, clock
    if not kind.tz:
        return _from_storage(clock, mapping), clock
    if not mapping.timezone:
        raise WardflowError(
            "its timestamps are kept in UTC, so the hospital's local dates are unknown. "
            "Name the zone at the top of the mapping, as in `timezone: Europe/Athens`"
        )
    return f"timezone({literal(mapping.timezone)}, {value})", clock


def _from_text(
    spelled: str, cell: Cell, field: Field, kind: str, mapping: Mapping
) -> tuple[str, str]:
    if field.format == "excel":
        serial = f"try_cast(replace({spelled}, ',', '.') as double)"
        since = f"try(timestamp '1899-12-30' + to_seconds(round({serial} * 86400)))"
        clock = f"coalesce({since}, {_clock(spelled)})"
        return _from_storage(clock, mapping), clock
    if field.format:
        clock = f"coalesce(try_strptime({spelled}, {literal(field.format)}), {_clock(spelled)})"
        return _from_storage(clock, mapping), clock
    iso = f"{cell.date}({spelled})" if cell.date else spelled
    clock = _clock(iso)
    if kind == "birth date":
        middle = f"case strlen({spelled}) when 4 then '-07-01' when 7 then '-15' end"
        return f"coalesce({clock}, {_clock(f'{spelled} || {middle}')})", clock
    has_offset = f"strlen({iso}) > 16 and regexp_matches({iso}, '{_OFFSET}')"
    moment = f"try_cast({iso} as timestamptz)"
    instant = f"case when {has_offset} then ({moment})::timestamp else {clock} end"
    if not mapping.timezone:
        return clock, instant
    moved = f"timezone({literal(mapping.timezone)}, {moment})"
    day_only = f"strlen({iso}) = 10"
    stored = _from_storage(clock, mapping)
    return (
        f"case when {has_offset} then {moved} when {day_only} then {clock} else {stored} end",
        instant,
    )


def _clock(iso: str) -> str:
    """The time as written, without any offset. DuckDB alone would take 01/02/03 for the year 1."""
    return f"case when {iso} like '____-__-__%' then try_cast({iso} as timestamp) end"


def _from_storage(clock: str, mapping: Mapping) -> str:
    if not mapping.stored_timezone:
        return clock
    moment = f"timezone({literal(mapping.stored_timezone)}, {clock})"
    return f"timezone({literal(mapping.timezone)}, {moment})"
