"""Joins encounters into stays, and gives each its history and its label."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.harmonize.mapping import Mapping

_OPEN = 5_000_000  # as a day of discharge: later than any date
_PATIENT_SPAN = 4 * _OPEN


@dataclass(frozen=True)
class Stays:
    """The final stays, and how many others there were."""

    table: pa.Table
    patients: pa.Array
    records: pa.Array
    not_final: int = 0
    ended_in_death: int = 0


def readmission(encounters: pa.Table, mapping: Mapping, last_final_discharge: int) -> Stays:
    """`encounters` are sorted by patient and admission. Days count from 1970."""
    admitted = _integers(encounters["admitted"].cast(pa.int32()), 0)
    discharged = _integers(encounters["discharged"].cast(pa.int32()), _OPEN)
    new_patient = _differs_from_previous(encounters["patient"])
    first = _first_of_each_stay(new_patient, admitted, discharged)
    last = _last_ending(first, discharged, encounters["discharged_at"])
    begin, end, is_patients_first = admitted[first], discharged[last], new_patient[first]

    days = np.maximum(end - begin, 1)
    icu_days = np.add.reduceat(_integers(encounters["icu_days"], 0), first)
    readmitted = np.append(
        ~is_patients_first[1:] & (begin[1:] - end[:-1] <= mapping.window_days), 0
    )
    fatal = (np.maximum.reduceat(_integers(encounters["died"], False), first) > 0) & (end < _OPEN)
    kept = ~fatal & (end <= last_final_discharge)

    def earlier(amounts: np.ndarray) -> np.ndarray:
        return _sum_before(amounts, is_patients_first)[kept]

    at_first, at_last = pa.array(first[kept]), pa.array(last[kept])
    unknown = pa.nulls(len(at_first), pa.int64())
    columns = {
        "AGE": encounters["age"].take(at_first).cast(pa.int64()),
        "SEX": encounters["sex"].take(at_first),
        "CURADM_DAYS": days[kept],
        "OUTCOME": encounters["outcome"].take(at_last),
        "CURRICU_FLAG": _had_icu(encounters["icu"], first, bool(mapping.icu_stay)).filter(kept),
        "PREVADM_NO": earlier(np.ones_like(days)),
        "PREVADM_DAYS": earlier(days),
        "PREVICU_DAYS": earlier(icu_days) if mapping.icu_stay else unknown,
        "READMISSION_30_DAYS": readmitted[kept],
    }
    for slot in mapping.carried():
        at = at_last if getattr(slot.field, "take", "first") == "last" else at_first
        columns[slot.path[-1]] = encounters[slot.name].take(at)
    bounds = pa.array(np.append(first, len(encounters)), pa.int32())
    return Stays(
        table=pa.table(columns),
        patients=encounters["patient"].take(at_first).combine_chunks(),
        records=pa.ListArray.from_arrays(bounds, encounters["key"].combine_chunks()).filter(kept),
        not_final=int((~fatal & ~kept).sum()),
        ended_in_death=int(fatal.sum()),
    )


def _first_of_each_stay(
    new_patient: np.ndarray, admitted: np.ndarray, discharged: np.ndarray
) -> np.ndarray:
    """An encounter starts a stay if it begins on a later day than all earlier ones have ended."""
    # Putting each patient far beyond the one before lets one running maximum serve them all.
    offset = np.cumsum(new_patient) * _PATIENT_SPAN
    reach = np.maximum.accumulate(discharged + offset)
    return np.flatnonzero(np.append(True, (admitted + offset)[1:] > reach[:-1]))


def _last_ending(
    first: np.ndarray, discharged: np.ndarray, instants: pa.ChunkedArray
) -> np.ndarray:
    """By day, then by time of day, then the one admitted last."""
    lowest = np.iinfo(np.int64).min
    sizes = np.diff(first, append=len(discharged))
    leading = np.ones(len(discharged), bool)
    for measure in (discharged, _integers(instants.cast(pa.int64()), lowest)):
        scores = np.where(leading, measure, lowest)
        leading &= scores == np.repeat(np.maximum.reduceat(scores, first), sizes)
    return np.maximum.reduceat(np.where(leading, np.arange(len(leading)), 0), first)


def _had_icu(in_icu: pa.ChunkedArray, first: np.ndarray, has_icu_table: bool) -> pa.Array:
    """Without a table of ICU stays, an encounter that says nothing leaves it unknown."""
    any_did = np.maximum.reduceat(_integers(in_icu, False), first)
    any_silent = np.maximum.reduceat(_integers(in_icu.is_null(), False), first)
    return pa.array(any_did, mask=(any_silent > any_did) & (not has_icu_table))


def _sum_before(amounts: np.ndarray, is_patients_first: np.ndarray) -> np.ndarray:
    before = np.cumsum(amounts) - amounts
    return before - np.maximum.accumulate(np.where(is_patients_first, before, 0))


def _differs_from_previous(values: pa.ChunkedArray) -> np.ndarray:
    return np.append(True, pc.not_equal(values[1:], values[:-1]).to_numpy())


def _integers(values: pa.ChunkedArray, where_null: int) -> np.ndarray:
    return values.fill_null(where_null).to_numpy().astype(np.int64, copy=False)
