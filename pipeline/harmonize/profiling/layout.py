"""Guesses which table is which, and which of their columns point to patients and encounters."""

from dataclasses import dataclass
from functools import cached_property

import pyarrow as pa
import pyarrow.compute as pc

from pipeline.errors import WardflowError, closest
from pipeline.harmonize.profiling.names import looks_like
from pipeline.harmonize.profiling.samples import Sample, SampledColumn

_SPARSE = 0.1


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
        found = [c for c in sample.columns if looks_like(c.name, "patient") and c.distinct]
        if sample is not self.patients:
            return [*_repeating(self._shared_key, sample), *found]
        key = self._shared_key or (None if found else own_key(sample, "patient"))
        return [key, *found] if key else found

    @cached_property
    def _shared_key(self) -> SampledColumn | None:
        """Of a patient's several numbers, the one that the encounters go by."""
        keys = _possible_keys(self.patients) if self.patients else []
        return next((k for k in keys if self.encounters and _repeating(k, self.encounters)), None)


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
    unique = _possible_keys(sample)
    for hint in (kind, "id", "key"):
        if named := [column for column in unique if looks_like(column.name, hint)]:
            return named[0]
    return next(iter(unique[:1] if unique[:1] == sample.columns[:1] else ()), None)


def _possible_keys(sample: Sample) -> list[SampledColumn]:
    return [c for c in sample.columns if c.is_unique and c.type in ("text", "integer")]


def _encounter_score(sample: Sample) -> tuple[bool, bool, int]:
    name = sample.name
    return not looks_like(name, "icu stays"), looks_like(name, "encounters"), sample.rows


def _person_score(sample: Sample) -> int:
    traits = sum(bool(sample.find(kind)) for kind in ("sex", "born", "birth_year"))
    return traits + looks_like(sample.name, "patients")


def _repeating(key: SampledColumn | None, sample: Sample) -> list[SampledColumn]:
    """A unique column that overlaps with the patients' keys is more likely the table's own."""
    return [column for column in _pointing_to(key, sample) if not column.is_unique]


def _pointing_to(key: SampledColumn | None, sample: Sample) -> list[SampledColumn]:
    """The columns whose values are nearly all among the keys, the most varied first."""
    if not key:
        return []
    # Any measurement or counter lies among the keys 1, 2, 3, so there the name has to agree too.
    is_running_number = key.share(r"^\d+$") > 0.9 and key.distinct > _SPARSE * _span(key)
    name = None if looks_like(key.name, "id") else key.name.casefold()
    pointing = [
        column
        for column in sample.columns
        if column.type == key.type and column.distinct
        if not is_running_number or column.name.casefold() == name
        if pc.mean(pc.is_in(column.text.drop_null(), key.text)).as_py() > 0.9
    ]
    return sorted(pointing, key=lambda column: -column.distinct)


def _span(key: SampledColumn) -> float:
    """How far apart the lower half of the numbers lie, which a few placeholders cannot stretch."""
    numbers = key.text.filter(pc.ascii_is_decimal(key.text)).cast(pa.float64())
    lowest, middle = pc.quantile(numbers, [0, 0.5]).to_pylist()
    return middle - lowest
