"""A mapping: where a source keeps what Wardflow needs, and how it is written there."""

import hashlib
import json
from collections.abc import Iterator
from typing import Any, Literal

import pydantic

from pipeline.documents import Lines, Mistake
from pipeline.errors import WardflowError
from pipeline.files.options import FileOptions
from pipeline.harmonize import entities
from pipeline.harmonize.dictionary import readmission_columns
from pipeline.harmonize.entities import ENTITIES, Entity, Slot
from pipeline.harmonize.fields import Column, Names, Strict, Zone

FORMAT = 1
_NEEDED_FOR = {
    "readmission": ("merge", "opt_out", "patient", "death", "encounter", "icu_stay", "flat"),
    "diagnoses": ("merge", "opt_out", "patient", "death", "encounter", "condition"),
}


class Mapping(Strict):
    format: Literal[1]
    description: str | None = None
    closed: bool = False
    timezone: Zone | None = None
    stored_timezone: Zone | None = None
    missing: Names = pydantic.Field([])
    files: FileOptions = FileOptions()
    tolerance: float = pydantic.Field(0.01, ge=0, le=1)
    window_days: int = pydantic.Field(30, ge=1, le=3650)
    late_entry_days: int = pydantic.Field(7, ge=0, le=3650)

    patient: entities.Patient | None = None
    merge: entities.Merge | None = None
    opt_out: entities.OptOut | None = None
    death: entities.Death | None = None
    encounter: entities.Encounter | None = None
    icu_stay: entities.IcuStay | None = None
    condition: entities.Condition | None = None
    flat: entities.Flat | None = None

    _lines: Lines = pydantic.PrivateAttr(Lines("mapping"))

    @property
    def digest(self) -> str:
        """A hash of what the mapping does, whatever its comments, descriptions and layout."""
        meaning = [_meaning(self), [slot.path for slot in self.carried()]]
        return hashlib.sha256(json.dumps(meaning, sort_keys=True).encode()).hexdigest()

    @property
    def has_patient_key(self) -> bool:
        return not self.flat or self.flat.patient is not None

    @property
    def has_record_key(self) -> bool:
        return not self.flat or self.flat.key is not None

    def columns(self, table: str = "readmission") -> dict[str, str]:
        """The analysis columns and what they mean. Those of `diagnoses` depend on the data."""
        self.entities(table)
        if table == "diagnoses":
            return {}
        carried = {
            slot.path[-1]: slot.field.meaning(slot.path[-1])
            for slot in self.carried()
            if isinstance(slot.field, Column)
        }
        return carried if self.flat else readmission_columns(self.window_days) | carried

    def carried(self) -> list[Slot]:
        holders = (self.flat, self.patient, self.encounter)
        return [slot for entity in holders if entity for slot in entity.carried()]

    def entities(self, table: str) -> dict[str, Entity]:
        """The entities that `table` is made from."""
        if table not in _NEEDED_FOR:
            raise WardflowError(f'There is no table "{table}". Choose readmission or diagnoses.')
        if table == "diagnoses" and not self.condition:
            raise WardflowError(f"{self.place()}: diagnoses needs a condition section. Add one.")
        return {name: entity for name in _NEEDED_FOR[table] if (entity := getattr(self, name))}

    def place(self, *location: str) -> str:
        return self._lines.place(location)

    def with_files(self, files: FileOptions) -> "Mapping":
        """A copy in which the settings given in `files` replace its own."""
        given = files.model_dump(exclude_unset=True)
        return self.model_copy(update={"files": self.files.model_copy(update=given)})

    def conflicts(self) -> Iterator[Mistake]:
        """The problems that lie between sections."""
        stays = [n for n in ("patient", "encounter", "death", "icu_stay") if getattr(self, n)]
        if self.flat and stays:
            yield (stays[0],), "a mapping with a flat section cannot have this one too"
        if not self.flat and not (self.patient and self.encounter):
            yield (), "give a patient and an encounter section, or else a flat section"
        if self.flat and not self.flat.columns:
            yield ("flat", "columns"), "name at least one column"
        for name in ("opt_out", "merge"):
            if getattr(self, name) and not self.has_patient_key:
                yield (name,), "this needs to know the patients. Add flat.patient"
        if self.flat and self.condition and not self.condition.patient:
            yield ("condition",), "beside a flat section, give the condition's patient"
        if self.stored_timezone and not self.timezone:
            yield ("stored_timezone",), "also name the hospital's own zone, as timezone"
        taken = set() if self.flat else {name.casefold() for name in readmission_columns(0)}
        for name in ENTITIES:
            for slot in entity.carried() if (entity := getattr(self, name)) else ():
                if slot.path[-1].casefold() in taken:
                    yield (name, *slot.path), "another column has this name. Choose a new one"
                taken.add(slot.path[-1].casefold())


def _meaning(value: Any) -> Any:
    if isinstance(value, pydantic.BaseModel):
        return {
            name: _meaning(getattr(value, name))
            for name, declared in type(value).model_fields.items()
            if name != "description" and getattr(value, name) != declared.default
        }
    return (
        {key: _meaning(item) for key, item in value.items()} if isinstance(value, dict) else value
    )
