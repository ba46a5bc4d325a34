"""Guesses which table is which, and which of their columns point to patients and encounters."""

from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from pipeline.errors import WardflowError, closest
from pipeline.harmonize.profiling.names import looks_like
from pipeline.harmonize.profiling.samples import Sample, SampledColumn


@dataclass
class Layout:
    samples: list[Sample]
    named_patient: str | None
    patients: Sample | None = None
    encounters: Sample | None = None

    def table(self, kind: str) -> Sample | None:
        others = (s for s in self.samples if s not in (self.patients, self.encounters))
        return next((sample for sample in others if looks_like(sample.name, kind)), None)

    def patient_column(self, sample: Sample) -> SampledColumn | None:
        return next(iter(self._patient_columns(sample)), None)

    def encounter_column(self, sample: Sample) -> SampledColumn | None:
        if sample is self.encounters or not self.encounters:
            return own_key(sample, "encounter")
        key = own_key(self.encounters, "encounter")
        return sample.find("encounter") or next(iter(_pointing_to(key, sample)), None)

    def patients_of(self, sample: Sample) -> list[pa.Array]:
        """Each row's patient, by every column that may be the one."""
        if columns := self._patient_columns(sample):
            return [column.text for column in columns]
        link = self.encounter_column(sample)
        if not (link and self.encounters and (key := self.encounter_column(self.encounters))):
            return []
        rows = pc.index_in(link.text, key.text, skip_nulls=True)
        return [column.text.take(rows) for column in self._patient_columns(self.encounters)]

    def _patient_columns(self, sample: Sample) -> list[SampledColumn]:
        named = (self.named_patient or "").casefold()
        if given := [column for column in sample.columns if column.name.casefold() == named]:
            return given
        found = [column for column in sample.columns if looks_like(column.name, "patient")]
        if found or not self.patients:
            return [column for column in found if column.distinct]
        key = own_key(self.patients, "patient")
        if sample is self.patients:
            return [key] if key else []
        # A unique column that overlaps with the patients' keys is more likely the table's own.
        return [column for column in _pointing_to(key, sample) if not column.is_unique]


def recognize(samples: list[Sample], patient: str | None) -> Layout:
    known = [column.name for sample in samples for column in sample.columns]
    if patient and patient.casefold() not in map(str.casefold, known):
        raise WardflowError(
            f'--patient: no table has a column "{patient}"{closest(patient, known)}.'
        )
    periods = [s for s in samples if s.find("start", "date") and s.find("end", "date")]
    periods = [sample for sample in periods if not looks_like(sample.name, "conditions")]
    encounters = max(periods, key=_encounter_score, default=None)
    people = [sample for sample in samples if sample is not encounters and _person_score(sample)]
    patients = max(people, key=_person_score, default=None) if encounters else None
    return Layout(samples, patient, patients, encounters)


def own_key(sample: Sample, kind: str) -> SampledColumn | None:
    unique = [c for c in sample.columns if c.is_unique and c.type in ("text", "integer")]
    for hint in (kind, "id", "key"):
        if named := [column for column in unique if looks_like(column.name, hint)]:
            return named[0]
    return next(iter(unique[:1] if unique[:1] == sample.columns[:1] else ()), None)


def _encounter_score(sample: Sample) -> tuple[bool, bool, int]:
    name = sample.name
    return not looks_like(name, "icu stays"), looks_like(name, "encounters"), sample.rows


def _person_score(sample: Sample) -> int:
    traits = sum(bool(sample.find(kind)) for kind in ("sex", "born", "birth_year"))
    return traits + looks_like(sample.name, "patients")


def _pointing_to(key: SampledColumn | None, sample: Sample) -> list[SampledColumn]:
    """The columns whose values are nearly all among the keys, the most varied first."""
    pointing = [
        column
        for column in sample.columns
        if key and column.type == key.type and column.distinct
        if pc.mean(pc.is_in(column.text.drop_null(), key.text)).as_py() > 0.9
    ]
    return sorted(pointing, key=lambda column: -column.distinct)
