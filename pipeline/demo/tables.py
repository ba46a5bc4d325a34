"""The simulated hospital's tables as they stand on a given night."""

from dataclasses import dataclass
from datetime import date

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.demo.paperwork import Paperwork
from pipeline.demo.timeline import OUTCOMES

_SYLLABLES = ["ka", "lo", "mi", "ra", "te", "su", "no", "vi", "de", "pa", "zo", "fe"]
_NAMES = pa.array([f"Sim{a}{b}{c}" for a in _SYLLABLES for b in _SYLLABLES for c in _SYLLABLES])
_WARDS = pa.array(["Medicine", "Surgery", "Cardiology", "Oncology", "Neurology", "Orthopaedics"])
FIRST_PATIENT_ID, _FIRST_ENCOUNTER_ID = 10_000_000, 500_000_000


@dataclass(frozen=True)
class Changes:
    """The rows that were added or edited after the day `since`, up to and including `night`."""

    paperwork: Paperwork
    first_night: date
    since: int
    night: int

    def tables(self) -> dict[str, pa.Table]:
        """The first column of each is the key of the rows that it replaces."""
        people, encounters = self.paperwork.registrations, self.paperwork.encounters
        edited = self._touched(people, "registered_on", "died_on", "merged_on")
        moved = self._touched(encounters, "admitted", "discharged", "corrected_on")
        moved = moved[moved.admitted <= self.night]
        return {
            "patients": self._patients(edited[edited.registered_on <= self.night]),
            "encounters": self._encounters(pd.concat([moved, moved[moved.is_sent_twice]])),
            "icu_stays": self._icu_stays(moved[moved.icu_days >= 0]),
            "diagnoses": self._diagnoses(moved[moved.discharged <= self.night]),
            "opt_outs": self._opt_outs(self._touched(people, "opted_out_on")),
        }

    def _touched(self, rows: pd.DataFrame, *events: str) -> pd.DataFrame:
        days = rows[list(events)].to_numpy()
        return rows[((days > self.since) & (days <= self.night)).any(axis=1)]

    def _patients(self, people: pd.DataFrame) -> pa.Table:
        number = people.index.to_numpy()
        keys = pa.array(number + FIRST_PATIENT_ID)
        known = ~people.has_no_sex
        return pa.table(
            {
                "patient_id": keys,
                "record_number": pc.binary_join_element_wise("SIM", keys.cast(pa.string()), "-"),
                "given_name": _NAMES.take(number * 7 % len(_NAMES)),
                "family_name": _NAMES.take(number // 3 % len(_NAMES)),
                "birth_date": self._dates(people.born),
                "sex_f": (people.is_female & known | people.has_both_sexes).to_numpy(np.int16),
                "sex_m": (~people.is_female & known | people.has_both_sexes).to_numpy(np.int16),
                "died_on": self._dates(people.died_on),
                "merged_into": pa.array(
                    people.merged_into.to_numpy() + FIRST_PATIENT_ID,
                    mask=people.merged_on.to_numpy() > self.night,
                ),
            }
        )

    def _encounters(self, rows: pd.DataFrame) -> pa.Table:
        outcome = np.where(rows.corrected_on > self.night, (rows.outcome + 1) % 4, rows.outcome)
        is_open = rows.discharged.to_numpy() > self.night
        return pa.table(
            {
                "encounter_id": rows.index.to_numpy() + _FIRST_ENCOUNTER_ID,
                "patient_id": _patient_ids(rows),
                "kind": pa.array(rows.kind),
                "ward": _WARDS.take(rows.condition.to_numpy() % len(_WARDS)),
                "admitted_at": self._times(rows.admitted, hour=9),
                "discharged_at": self._times(rows.discharged, hour=15),
                "outcome": pa.array(OUTCOMES).take(pa.array(outcome, mask=is_open)),
            }
        )

    def _icu_stays(self, rows: pd.DataFrame) -> pa.Table:
        return pa.table(
            {
                "encounter_id": rows.index.to_numpy() + _FIRST_ENCOUNTER_ID,
                "entered_at": self._times(rows.admitted, hour=10),
                "left_at": self._times(rows.admitted + rows.icu_days, hour=14),
            }
        )

    def _diagnoses(self, rows: pd.DataFrame) -> pa.Table:
        conditions = np.concatenate([rows.condition, rows.other_condition])
        codes = pa.array(
            [f"{1 + condition * 37 % 999:03d}.{condition % 10}" for condition in range(200)]
        )
        return pa.table(
            {
                "encounter_id": np.tile(rows.index.to_numpy() + _FIRST_ENCOUNTER_ID, 2),
                "patient_id": pa.concat_arrays([_patient_ids(rows)] * 2),
                "icd9_code": codes.take(conditions),
            }
        )

    def _opt_outs(self, people: pd.DataFrame) -> pa.Table:
        return pa.table(
            {
                "patient_id": people.index.to_numpy() + FIRST_PATIENT_ID,
                "received_on": self._dates(people.opted_out_on),
            }
        )

    def _dates(self, days: pd.Series) -> pa.Array:
        """What has not happened yet is null."""
        offsets = days.to_numpy(np.int64)
        return pa.array(np.datetime64(self.first_night) + offsets, mask=offsets > self.night)

    def _times(self, days: pd.Series, hour: int) -> pa.Array:
        return pc.add(self._dates(days).cast(pa.timestamp("s")), np.timedelta64(hour * 3600, "s"))


def _patient_ids(encounters: pd.DataFrame) -> pa.Array:
    patients = encounters.patient.to_numpy(np.int64)
    return pa.array(patients + FIRST_PATIENT_ID, mask=patients < 0)
