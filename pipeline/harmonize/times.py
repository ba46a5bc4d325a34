"""Turns a date or time field into SQL for the hospital's local date."""

import re

import pyarrow as pa

from pipeline.errors import WardflowError
from pipeline.extract.workspace import literal
from pipeline.harmonize.expressions import Cell, Reading, Steps, token
from pipeline.harmonize.fields import YEARS, Field
from pipeline.harmonize.mapping import Mapping

ISO = "____-__-__%"
_EARLIEST_STAY = 1901
_LAST_SERIAL = 2_958_466  # the end of the year 9999
_NO_DATE = ["0000-00-00", "0000-00-00 00:00:00"]  # as MySQL writes it
_OFFSET = r":[\d.]+ ?([A-Za-z][\w/+-]*|[+-][\d:]+)$"


class Times:
    def __init__(self, mapping: Mapping, steps: Steps, kind: str) -> None:
        self._zone, self._stored_zone = mapping.timezone, mapping.stored_timezone
        self._steps, self._kind = steps, kind

    def read(self, cell: Cell, markers: list[str], field: Field) -> Reading:
        """The date, and the instant that orders that day's events (null if there is no time)."""
        if pa.types.is_date(cell.type) or pa.types.is_timestamp(cell.type):
            given = cell.sql
            local, instant = self._from_typed(given, cell.type)
        else:
            given = self._steps.named(token(cell, [*markers, *_NO_DATE]))
            local, instant = self._from_text(given, cell, field.format)
        local = self._steps.named(local)
        day = f"{local}::date"
        marked = _marked(markers, f"({instant})::date", day)
        # An earlier year is a mistake, or a system's word for "none" that nobody has declared.
        earliest = _EARLIEST_STAY if self._kind == "time" else YEARS[0]
        is_real = f"{day} >= date '{earliest}-01-01'"
        return Reading(
            # Systems write 9999-12-31 for "not yet".
            value=f"case when {is_real} and {day} < date '9999-01-01' and not {marked} "
            f"then {day} end",
            fails=f"{given} is not null and ({is_real} or {marked}) is not true",
            failure="unreadable date",
            shown=given,
            instant=f"case when {local} > {day} then {instant} end",
        )

    def _from_text(self, spelled: str, cell: Cell, pattern: str | None) -> tuple[str, str]:
        if pattern:
            local, instant = self._from_format(spelled, pattern)
        else:
            iso = self._steps.named(f"{cell.date}({spelled})") if cell.date else spelled
            local, instant = self._from_iso(iso)
        if self._kind == "birth date":
            middle = f"case strlen({spelled}) when 4 then '-07-01' when 7 then '-15' end"
            local = f"coalesce({local}, {_clock(f'({spelled} || {middle})')})"
        return local, instant

    def _from_typed(self, value: str, kind: pa.DataType) -> tuple[str, str]:
        clock = f"({value})::timestamp"
        if pa.types.is_date(kind):
            return clock, clock
        if not kind.tz:
            return self._from_storage(clock), clock
        if not (zone := self._zone or (kind.tz if "/" in kind.tz else None)):
            raise WardflowError(
                "its timestamps are kept in UTC, so the hospital's local dates are unknown. "
                "Name the zone at the top of the mapping, as in `timezone: Europe/Athens`"
            )
        return f"timezone({literal(zone)}, {value})", clock

    def _from_format(self, spelled: str, pattern: str) -> tuple[str, str]:
        """ISO is read too, since a workbook or a database may hold real dates in that column."""
        if pattern == "excel":
            serial = f"try_cast(replace({spelled}, ',', '.') as double)"
            parsed = f"try(timestamp '1899-12-30' + to_seconds(round({serial} * 86400)))"
            parsed = f"case when {serial} between 1 and {_LAST_SERIAL} then {parsed} end"
        else:
            parsed = f"try_strptime({spelled}, {literal(pattern)})"
        clock = self._steps.named(f"coalesce({parsed}, {_clock(spelled)})")
        has_time = f"{clock} > {clock}::date or contains({spelled}, ':')"
        return f"case when {has_time} then {self._from_storage(clock)} else {clock} end", clock

    def _from_iso(self, iso: str) -> tuple[str, str]:
        clock = self._steps.named(_clock(iso))
        has_offset = f"{iso} not like '____-__-__ __:__:__' and regexp_matches({iso}, '{_OFFSET}')"
        has_offset = self._steps.named(f"({has_offset})")
        # SQL Server and Oracle put a space before the offset, which DuckDB would then ignore.
        joined = f"replace(replace({iso}, ' +', '+'), ' -', '-')"
        moment = self._steps.named(
            f"case when {has_offset} then try_cast({joined} as timestamptz) end"
        )
        instant = f"coalesce({moment}::timestamp, {clock})"
        if not self._zone:
            return clock, instant
        stored = f"case when strlen({iso}) > 10 then {self._from_storage(clock)} else {clock} end"
        zoned = f"timezone({literal(self._zone)}, {moment})"
        return f"case when {has_offset} then {zoned} else {stored} end", instant

    def _from_storage(self, clock: str) -> str:
        if not self._stored_zone:
            return clock
        local = f"timezone({literal(self._zone)}, timezone({literal(self._stored_zone)}, {clock}))"
        if self._kind == "time":
            return local
        # A date of birth or death that is kept as a timestamp has a midnight in no zone at all.
        return f"case when {clock} > {clock}::date then {local} else {clock} end"


def _marked(markers: list[str], *days: str) -> str:
    """A marker such as 1900-01-01 stands for any time on that day."""
    dates = [f"try_cast({literal(m)} as date)" for m in markers if re.match(r"\d{4}-\d\d-", m)]
    listed = f"[{', '.join(dates)}], [{', '.join(days)}]"
    return f"coalesce(list_has_any({listed}), false)" if dates else "false"


def _clock(iso: str) -> str:
    """The time as written, without any offset. DuckDB alone would take 01/02/03 for the year 1."""
    return f"case when {iso} like '{ISO}' then try_cast({iso} as timestamp) end"
