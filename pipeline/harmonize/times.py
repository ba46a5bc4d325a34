"""Turns a date or time field into SQL for the hospital's local date."""

import pyarrow as pa

from pipeline.errors import WardflowError
from pipeline.extract.workspace import literal
from pipeline.harmonize.expressions import Cell, Reading, Steps, token
from pipeline.harmonize.fields import Field
from pipeline.harmonize.mapping import Mapping

ISO = "____-__-__%"
_NO_DATE = ["0000-00-00", "0000-00-00 00:00:00"]  # as MySQL writes it
_OFFSET = r":[\d.]+ ?(Z|UTC|[+-][\d:]+)$"


class Times:
    def __init__(self, mapping: Mapping, steps: Steps) -> None:
        self._zone, self._stored_zone = mapping.timezone, mapping.stored_timezone
        self._steps = steps

    def read(self, cell: Cell, markers: list[str], field: Field, kind: str) -> Reading:
        """The date, and the instant that orders that day's events (null if there is no time)."""
        if pa.types.is_date(cell.type) or pa.types.is_timestamp(cell.type):
            spelled = None
            local, instant = self._from_typed(_unmarked(cell, markers), cell.type)
        else:
            spelled = self._steps.named(token(cell, [*markers, *_NO_DATE]))
            if field.format:
                local, instant = self._from_format(spelled, field.format)
            else:
                iso = self._steps.named(f"{cell.date}({spelled})") if cell.date else spelled
                local, instant = self._from_iso(iso)
            if kind == "birth date":
                middle = f"case strlen({spelled}) when 4 then '-07-01' when 7 then '-15' end"
                local = f"coalesce({local}, {_clock(f'({spelled} || {middle})')})"
            local = self._steps.named(local)
        day = f"({local})::date"
        return Reading(
            # Systems write 9999-12-31 for "not yet".
            value=f"case when {day} < date '9999-01-01' then {day} end",
            fails=spelled and f"{spelled} is not null and {local} is null",
            failure="unreadable date",
            shown=spelled or "null",
            instant=f"case when {local} > {day} then {instant} end",
        )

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
        else:
            parsed = f"try_strptime({spelled}, {literal(pattern)})"
        clock = self._steps.named(f"coalesce({parsed}, {_clock(spelled)})")
        has_time = f"{clock} > {clock}::date or contains({spelled}, ':')"
        return f"case when {has_time} then {self._from_storage(clock)} else {clock} end", clock

    def _from_iso(self, iso: str) -> tuple[str, str]:
        clock = self._steps.named(_clock(iso))
        has_offset = f"{iso} not like '____-__-__ __:__:__' and regexp_matches({iso}, '{_OFFSET}')"
        moment = f"case when {has_offset} then try_cast({iso} as timestamptz) end"
        moment = self._steps.named(moment)
        instant = f"coalesce({moment}::timestamp, {clock})"
        if not self._zone:
            return clock, instant
        stored = f"case when strlen({iso}) > 10 then {self._from_storage(clock)} else {clock} end"
        return f"coalesce(timezone({literal(self._zone)}, {moment}), {stored})", instant

    def _from_storage(self, clock: str) -> str:
        if not self._stored_zone:
            return clock
        return f"timezone({literal(self._zone)}, timezone({literal(self._stored_zone)}, {clock}))"


def _unmarked(cell: Cell, markers: list[str]) -> str:
    """A marker such as 1900-01-01 stands for any time on that day."""
    days = ", ".join(f"try_cast({literal(marker)} as date)" for marker in markers)
    marked = f"list_contains([{days}], {cell.sql}::date)"
    return f"case when {marked} then null else {cell.sql} end" if markers else cell.sql


def _clock(iso: str) -> str:
    """The time as written, without any offset. DuckDB alone would take 01/02/03 for the year 1."""
    return f"case when {iso} like '{ISO}' then try_cast({iso} as timestamp) end"
