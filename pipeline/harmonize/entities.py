"""The canonical tables that a mapping fills, with names and value sets after FHIR R4."""

from collections.abc import Iterator
from typing import Annotated, Any, NamedTuple, Self

import pydantic
from pydantic import model_validator

from pipeline.files.options import FileOptions
from pipeline.harmonize.fields import YEARS, Column, Field, Names, Role, StayColumn, Strict, Text

SEXES = ("Female", "Male", "Other")
OUTCOMES = ("Healing", "Improvement", "No change", "Deterioration")
SYSTEMS = ("icd9", "icd10", "other")

PatientKey = Role("patient key")
EncounterKey = Role("encounter key")
_YEAR = Role("integer", needed=False, bounds=YEARS)


class Slot(NamedTuple):
    """A column of a canonical table, with the field that fills it if the mapping has one."""

    name: str
    path: tuple[str, ...]
    field: Field | None
    role: Role


class Entity(Strict):
    table: Names = pydantic.Field([])
    query: str | None = None
    files: FileOptions | None = None
    exclude: dict[Text, Field] = pydantic.Field({})

    @model_validator(mode="after")
    def _one_origin(self) -> Self:
        if bool(self.table) == bool(self.query):
            raise ValueError("give either a table or a query")
        return self

    def slots(self) -> Iterator[Slot]:
        for name, declared in type(self).model_fields.items():
            for role in declared.metadata:
                if isinstance(role, Role):
                    yield Slot(name, (name,), getattr(self, name, None), role)
        for number, (reason, field) in enumerate(self.exclude.items()):
            yield Slot(f"exclude_{number}", ("exclude", reason), field, Role("boolean"))
        yield from self.carried()

    def carried(self) -> Iterator[Slot]:
        """The slots that go into the analysis table as they are."""
        prefix = type(self).__name__.lower()
        for section in ("extra", "columns"):
            for number, (name, column) in enumerate(getattr(self, section, {}).items()):
                # A flat row stands alone, but dropping an encounter would falsify its neighbours.
                role = Role(column.type, needed=section == "columns")
                yield Slot(f"{prefix}_{number}", (section, name), column, role)


class Patient(Entity):
    key: Annotated[Field, PatientKey]
    sex: Annotated[Field | None, Role("text", needed=False, allowed=SEXES)] = None
    born: Annotated[Field | None, Role("birth date", needed=False)] = None
    birth_year: Annotated[Field | None, _YEAR] = None
    birth_month: Annotated[Field | None, Role("integer", needed=False, bounds=(1, 12))] = None
    birth_day: Annotated[Field | None, Role("integer", needed=False, bounds=(1, 31))] = None
    anchor_age: Annotated[Field | None, Role("integer", needed=False, bounds=(0, 150))] = None
    anchor_year: Annotated[Field | None, _YEAR] = None
    died: Annotated[Field | None, Role("date")] = None
    merged_into: Annotated[Field | None, PatientKey] = None
    extra: dict[Text, Column] = pydantic.Field({})

    @model_validator(mode="after")
    def _whole_ages(self) -> Self:
        if bool(self.anchor_age) != bool(self.anchor_year):
            raise ValueError("anchor_age and anchor_year go together")
        if (self.birth_day and not self.birth_month) or (self.birth_month and not self.birth_year):
            raise ValueError("birth_day needs birth_month, which needs birth_year")
        return self


class Merge(Entity):
    old: Annotated[Field, PatientKey]
    new: Annotated[Field, PatientKey]


class OptOut(Entity):
    patient: Annotated[Field, PatientKey]


class Death(Entity):
    patient: Annotated[Field, PatientKey]
    date: Annotated[Field, Role("date")]


class Encounter(Entity):
    key: Annotated[Field, EncounterKey]
    patient: Annotated[Field, PatientKey]
    admitted: Annotated[Field, Role("time")]
    discharged: Annotated[Field, Role("time")]
    inpatient: Annotated[Field | None, Role("boolean")] = None
    died: Annotated[Field | None, Role("boolean")] = None
    outcome: Annotated[Field | None, Role("text", needed=False, allowed=OUTCOMES)] = None
    icu: Annotated[Field | None, Role("boolean", needed=False)] = None
    extra: dict[Text, StayColumn] = pydantic.Field({})


class IcuStay(Entity):
    key: Annotated[Field | None, Role("key")] = None
    encounter: Annotated[Field, EncounterKey]
    started: Annotated[Field, Role("time")]
    ended: Annotated[Field, Role("time")]


class Condition(Entity):
    patient: Annotated[Field | None, PatientKey] = None
    encounter: Annotated[Field | None, EncounterKey] = None
    code: Annotated[Field, Role("text")]
    system: Annotated[Field, Role("text", allowed=SYSTEMS)]
    recorded: Annotated[Field | None, Role("date")] = None
    zeros_dropped: bool = False

    @model_validator(mode="before")
    @classmethod
    def _named_system(cls, given: Any) -> Any:
        if isinstance(given, dict) and given.get("system") in SYSTEMS:
            return given | {"system": {"value": given["system"]}}
        return given

    @model_validator(mode="after")
    def _has_an_owner(self) -> Self:
        if not (self.patient or self.encounter):
            raise ValueError("give the condition's patient, its encounter, or both")
        return self


class Flat(Entity):
    key: Annotated[Field | None, EncounterKey] = None
    patient: Annotated[Field | None, PatientKey] = None
    date: Annotated[Field | None, Role("date")] = None
    columns: dict[Text, Column]


ENTITIES: dict[str, type[Entity]] = {
    "merge": Merge,
    "opt_out": OptOut,
    "patient": Patient,
    "death": Death,
    "encounter": Encounter,
    "icu_stay": IcuStay,
    "condition": Condition,
    "flat": Flat,
}
