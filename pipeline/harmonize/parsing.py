"""Gives each entity a view of its snapshot under the canonical names and types."""

from dataclasses import replace

import duckdb
import pyarrow as pa

from pipeline.errors import WardflowError
from pipeline.extract.workspace import literal
from pipeline.harmonize import expressions, spelling, times
from pipeline.harmonize.entities import ENTITIES, Entity, Slot
from pipeline.harmonize.expressions import SQL_TYPES, Cell, Reading
from pipeline.harmonize.fields import Field, Role
from pipeline.harmonize.mapping import Mapping
from pipeline.harmonize.snapshot import Snapshot

_TIMES = ("date", "time", "birth date")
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
        snapshot = self._snapshots.get(name)
        entity = getattr(self._mapping, name) or ENTITIES[name].model_construct()
        readings = self._read_slots(name, entity, snapshot) if snapshot else {}
        values = []
        for slot in entity.slots():
            reading = readings.get(slot.name) or Reading(f"null::{self.sql_type(slot.role.type)}")
            if slot.path[0] != "exclude" and (slot.field or slot.name != "key" or not snapshot):
                values.append(f'{reading.value} as "{slot.name}"')
            if slot.role.type == "time":
                values.append(f"{reading.instant} as {slot.name}_at")
        if not any(value.endswith(' as "key"') for value in values):
            values.append(f"{'file_row_number + 1' if snapshot else 'null::bigint'} as key")
        values += self._judgements(entity, readings, snapshot)
        rows = f"from {snapshot.rows}" if snapshot else "where false"
        self._db.execute(f"create view parsed_{name} as select {', '.join(values)} {rows}")

    def _judgements(
        self, entity: Entity, readings: dict[str, Reading], snapshot: Snapshot | None
    ) -> list[str]:
        exclusions, rejections, faults = [], [], []
        for slot in entity.slots():
            if not (slot.field and snapshot and (reading := readings.get(slot.name))):
                continue
            label = ".".join(slot.path)
            if slot.path[0] == "exclude":
                exclusions.append((reading.value, f"excluded: {slot.path[1]}"))
            if slot.field.one_hot:
                several = expressions.several_set(self._flags(slot.field, snapshot))
                rejections.append((several, f"rejected: several flags are set in {label}"))
            if reading.fails:
                about = f"'field': {literal(label)}, 'kind': {literal(reading.failure)}"
                faults.append((reading.fails, f"{{{about}, 'value': ({reading.shown})::varchar}}"))
                if slot.role.needed:
                    rejections.append((reading.fails, f"rejected: {reading.failure} in {label}"))
        listed = ", ".join(f"case when {fails} then {fault} end" for fails, fault in faults)
        any_fails = " or ".join(f"({fails})" for fails, _ in faults)
        found = f"case when {any_fails} then list_filter([{listed}], lambda f: f is not null) end"
        return [
            f"{_first(exclusions)} as exclusion",
            f"{_first(rejections)} as fault",
            f"{found if faults else _NO_FAULTS} as faults",
        ]

    def _read_slots(self, name: str, entity: Entity, snapshot: Snapshot) -> dict[str, Reading]:
        slots = [
            (slot, slot.field)
            for slot in entity.slots()
            if slot.field and all(tuple(names) in snapshot.cells for names in slot.field.sources())
        ]
        spelled = {
            slot.name: (cell, kind)
            for slot, field in slots
            if (kind := _spelled_kind(slot, field))
            and (cell := snapshot.cells[tuple(field.column)]).type == pa.string()
        }
        shapes = spelling.survey(self._db, snapshot.rows, list(spelled.values()))
        shapes_of = dict(zip(spelled, shapes, strict=True))
        readings = {}
        for slot, field in slots:
            try:
                cell = snapshot.cells.get(tuple(field.column))
                if slot.name in spelled:
                    cell = spelling.respelled(
                        self._db, *spelled[slot.name], shapes_of[slot.name], snapshot.conventions
                    )
                reading = self._read(field, slot.role, cell, snapshot)
            except WardflowError as error:
                place = self._mapping.place(name, *slot.path)
                self._problems.append(f"{place}: {str(error).strip(': .')}.")
                continue
            value = expressions.capped(reading.value, field)
            if reading.fails and (field.one_hot or slot.role.type.endswith("key")):
                value = f"case when {reading.fails} then null else {value} end"
            readings[slot.name] = replace(reading, value=value)
        return readings

    def _read(self, field: Field, role: Role, cell: Cell | None, snapshot: Snapshot) -> Reading:
        markers = [*self._mapping.missing, *field.missing]
        if field.one_hot:
            reading = expressions.one_hot(self._flags(field, snapshot), field, role.type)
        elif not cell:
            reading = Reading(expressions.constant(field.value, role.type))
        elif field.codes or role.allowed:
            reading = expressions.coded(cell, markers, field, role)
        elif role.type in _TIMES:
            reading = times.local_date(cell, markers, field, role.type, self._mapping)
        elif role.type.endswith("key"):
            reading = expressions.key(cell, markers, self.sql_type(role.type) == "bigint")
        else:
            reading = expressions.plain(cell, markers, role.type)
        if not field.scale:
            return reading
        unit = snapshot.cells.get(tuple(field.scale.column))
        return expressions.scaled(reading, self._read(field.scale, Role("number"), unit, snapshot))

    def _flags(self, field: Field, snapshot: Snapshot) -> list[Reading]:
        markers = [*self._mapping.missing, *field.missing]
        return [
            expressions.plain(snapshot.cells[flag,], markers, "boolean") for flag in field.one_hot
        ]


def _spelled_kind(slot: Slot, field: Field) -> str | None:
    if not field.column or field.codes or field.format:
        return None
    if slot.role.type in _TIMES:
        return "date"
    return "number" if slot.role.type in ("integer", "number") else None


def _first(rules: list[tuple[str, str]]) -> str:
    branches = " ".join(f"when {test} then {literal(verdict)}" for test, verdict in rules)
    return f"case {branches} end" if rules else "null::varchar"
