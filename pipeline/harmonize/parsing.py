"""Gives each entity a view of its snapshot under the canonical names and types."""

from dataclasses import replace

import duckdb
import pyarrow as pa

from pipeline.errors import WardflowError
from pipeline.extract.workspace import literal
from pipeline.harmonize import expressions, spelling
from pipeline.harmonize.entities import ENTITIES, Slot
from pipeline.harmonize.expressions import SQL_TYPES, Cell, Reading, Steps
from pipeline.harmonize.fields import TIME_TYPES, Field, Role
from pipeline.harmonize.mapping import Mapping
from pipeline.harmonize.snapshot import Snapshot
from pipeline.harmonize.times import Times

_COLUMNS_AT_ONCE = 30
_NO_FAULTS = "null::struct(field varchar, kind varchar, value varchar)[]"


class Parser:
    """Creates the views `parsed_<entity>`. An entity without a snapshot gets an empty one."""

    def __init__(
        self,
        db: duckdb.DuckDBPyConnection,
        mapping: Mapping,
        snapshots: dict[str, Snapshot],
        problems: list[str],
    ) -> None:
        self._db, self._mapping, self._snapshots, self._problems = db, mapping, snapshots, problems
        # Integers join faster than text, but only if every table holds the key as one.
        self._text_keys = {
            slot.role.type
            for name, snapshot in snapshots.items()
            for slot in getattr(mapping, name).slots()
            if slot.field and (cell := snapshot.cells.get(tuple(slot.field.column)))
            if not pa.types.is_signed_integer(cell.type)
        }

    def sql_type(self, kind: str) -> str:
        return SQL_TYPES.get(kind) or ("varchar" if kind in self._text_keys else "bigint")

    def create_view(self, name: str) -> None:
        entity = getattr(self._mapping, name) or ENTITIES[name].model_construct()
        slots = list(entity.slots())
        own = len(slots) - len(list(entity.carried())) + _COLUMNS_AT_ONCE
        query = self._select(name, slots[:own], with_key=True)
        # Planning time grows with the square of a query's width, so a wide table is read in parts.
        parts = []
        for start in range(own, len(slots), _COLUMNS_AT_ONCE):
            part = self._select(name, slots[start : start + _COLUMNS_AT_ONCE], with_key=False)
            parts.append(f"{name}_part{start}")
            self._db.execute(f"create table {parts[-1]} as {part}")
        if parts:
            query = _side_by_side(query, parts)
        self._db.execute(f"create view parsed_{name} as {query}")

    def _select(self, name: str, slots: list[Slot], with_key: bool) -> str:
        snapshot = self._snapshots.get(name)
        values = {slot.name: f"null::{self.sql_type(slot.role.type)}" for slot in slots}
        values |= {f"{s.name}_at": "null::timestamp" for s in slots if s.role.type == "time"}
        if with_key and not any(slot.name == "key" and slot.field for slot in slots):
            values["key"] = "position" if snapshot else values.get("key", "null::bigint")
        readings, rows = [], "where false"
        if snapshot:
            reader = _FieldReader(self._mapping, snapshot, self._text_keys)
            readings = self._read(name, slots, snapshot, reader)
            rows = f"from {reader.steps.rows}"
        for slot, reading in readings:
            values[slot.name] = reading.value
            if slot.role.type == "time":
                values[f"{slot.name}_at"] = reading.instant
        values = {column: sql for column, sql in values.items() if "exclude_" not in column}
        columns = (f'{sql} as "{column}"' for column, sql in (values | _judge(readings)).items())
        return f"select {', '.join(columns)} {rows}"

    def _read(
        self, name: str, slots: list[Slot], snapshot: Snapshot, reader: "_FieldReader"
    ) -> list[tuple[Slot, Reading]]:
        found = [
            (slot, slot.field, snapshot.cells.get(tuple(slot.field.column)))
            for slot in slots
            if slot.field and all(tuple(names) in snapshot.cells for names in slot.field.sources())
        ]
        spelled = {
            slot.name: (cell, kind)
            for slot, field, cell in found
            if cell and cell.type == pa.string() and (kind := _spelled_kind(field, slot.role))
        }
        shapes = spelling.survey(self._db, snapshot.rows, spelled)
        readings = []
        for slot, field, cell in found:
            try:
                if slot.name in spelled:
                    cell = spelling.respelled(
                        self._db, *spelled[slot.name], shapes[slot.name], snapshot.conventions
                    )
                readings.append((slot, reader.read(field, slot.role, cell)))
            except WardflowError as error:
                place = self._mapping.place(name, *slot.path)
                self._problems.append(f"{place}: {str(error).strip(': .')}.")
        return readings


class _FieldReader:
    def __init__(self, mapping: Mapping, snapshot: Snapshot, text_keys: set[str]) -> None:
        self._mapping, self._cells, self._text_keys = mapping, snapshot.cells, text_keys
        self.steps = Steps(snapshot.rows)

    def read(self, field: Field, role: Role, cell: Cell | None) -> Reading:
        reading = self._unscaled(field, role, cell)
        if field.scale:
            unit = self._cells.get(tuple(field.scale.column))
            reading = expressions.scaled(reading, self.read(field.scale, Role("number"), unit))
        if role.bounds:
            reading = expressions.bounded(reading, role.bounds)
        return replace(reading, value=expressions.capped(reading.value, field))

    def _unscaled(self, field: Field, role: Role, cell: Cell | None) -> Reading:
        markers = [*self._mapping.missing, *field.missing]
        if field.one_hot:
            flags = [
                expressions.plain(self._cells[f,], markers, "boolean", self.steps)
                for f in field.one_hot
            ]
            return expressions.one_hot(flags, field, role.type)
        if not cell:
            return Reading(expressions.constant(field.value, role.type))
        if field.codes or role.allowed:
            return expressions.coded(cell, markers, field, role)
        if role.type in TIME_TYPES:
            return Times(self._mapping, self.steps, role.type).read(cell, markers, field)
        if role.type.endswith("key"):
            return expressions.key(cell, markers, role.type not in self._text_keys, self.steps)
        return expressions.plain(cell, markers, role.type, self.steps)


def _judge(readings: list[tuple[Slot, Reading]]) -> dict[str, str]:
    """SQL for why the mapping excludes a row, why it is unusable, and what could not be read."""
    exclusions, rejections, faults = [], [], []
    for slot, reading in readings:
        label = ".".join(slot.path)
        if slot.path[0] == "exclude":
            exclusions.append((reading.value, f"excluded: {slot.path[1]}"))
        if reading.contradicts:
            rejections.append((reading.contradicts, f"rejected: several flags are set in {label}"))
        if reading.fails:
            about = f"'field': {literal(label)}, 'kind': {literal(reading.failure)}"
            faults.append((reading.fails, f"{{{about}, 'value': ({reading.shown})::varchar}}"))
            if slot.role.needed:
                rejections.append((reading.fails, f"rejected: {reading.failure} in {label}"))
    listed = ", ".join(f"case when {fails} then {fault} end" for fails, fault in faults)
    any_fails = " or ".join(f"({fails})" for fails, _ in faults)
    found = f"case when {any_fails} then list_filter([{listed}], lambda f: f is not null) end"
    return {
        "exclusion": _first(exclusions),
        "fault": _first(rejections),
        "faults": found if faults else _NO_FAULTS,
    }


def _side_by_side(first: str, parts: list[str]) -> str:
    def across(column: str) -> str:
        return ", ".join(f"{part}.{column}" for part in ["first_part", *parts])

    return f"""
        select
            first_part.* exclude (fault, faults),
            {", ".join(f"{part}.* exclude (exclusion, fault, faults)" for part in parts)},
            coalesce({across("fault")}) as fault,
            nullif(list_concat({across("faults")}), []) as faults
        from ({first}) first_part positional join {" positional join ".join(parts)}"""


def _spelled_kind(field: Field, role: Role) -> str | None:
    if field.codes or field.format:
        return None
    if role.type in TIME_TYPES:
        return "date"
    return "number" if role.type in ("integer", "number") else None


def _first(rules: list[tuple[str, str]]) -> str:
    branches = " ".join(f"when {test} then {literal(verdict)}" for test, verdict in rules)
    return f"case {branches} end" if rules else "null::varchar"
