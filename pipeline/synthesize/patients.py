"""Counting by patient, and dealing patients to training and the two holdouts."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from pipeline.errors import WardflowError
from pipeline.synthesize.errors import TooFewPatientsError

MIN_PATIENTS = 200
_STOP_SHARE, _GATE_SHARE = 0.10, 0.15
_MIN_HOLDOUT_PATIENTS = 5
_MAX_TIMES_MEDIAN_ROWS = 20


class Role(IntEnum):
    """What a row is to a generator. All rows of a patient share one role."""

    TRAIN = 0
    STOP = 1
    GATE = 2
    UNUSED = 3


class Limits(NamedTuple):
    low: float
    high: float


def patient_numbers(patients: np.ndarray | None, rows: int) -> np.ndarray:
    """The caller's numbers, or one patient per row."""
    if patients is None:
        return np.arange(rows)
    numbers = np.asarray(patients)
    if numbers.shape != (rows,) or numbers.dtype.kind not in "iu":
        raise WardflowError(f"`patients` must hold one integer for each of the {rows:,} rows.")
    return numbers


def assign_roles(patients: np.ndarray, max_training_rows: int | None = None) -> np.ndarray:
    """Each row's `Role`. A patient's number alone picks between training and the holdouts.

    `max_training_rows` leaves the same share of each of the three unused.
    """
    mixed = scramble(patients)
    place = (mixed >> np.uint64(32)) / 2**32
    roles = np.full(len(patients), Role.TRAIN, dtype=np.int8)
    roles[place < _GATE_SHARE + _STOP_SHARE] = Role.STOP
    roles[place < _GATE_SHARE] = Role.GATE
    turn = mixed.astype(np.uint32)
    training_turns = turn[roles == Role.TRAIN]
    if max_training_rows is not None and len(training_turns) > max_training_rows:
        first_left_out = np.partition(training_turns, max_training_rows)[max_training_rows]
        roles[turn >= first_left_out] = Role.UNUSED
    return roles


def learnt_rows(patients: np.ndarray, roles: np.ndarray, k: int) -> np.ndarray:
    """The rows that shape a generator, in order. Patients with very many give only some.

    A model takes one patient's hundred rows for a hundred patients, and copies that profile.
    """
    rows = np.flatnonzero(roles != Role.UNUSED)
    rows = rows[np.lexsort((scramble(rows), patients[rows]))]
    counts = np.unique(patients[rows], return_counts=True)[1]
    most = min(np.partition(counts, -k)[-k], _MAX_TIMES_MEDIAN_ROWS * np.median(counts))
    return np.sort(rows[place_among_own_rows(patients[rows]) < most])


def place_among_own_rows(patients: np.ndarray) -> np.ndarray:
    """0 for a patient's first row, 1 for the next, where each patient's rows lie together."""
    firsts = np.flatnonzero(np.append(True, patients[1:] != patients[:-1]))
    return np.arange(len(patients)) - np.repeat(firsts, np.diff(firsts, append=len(patients)))


def require_enough_patients(patients: np.ndarray, roles: np.ndarray, k: int) -> None:
    found = count_by_role(patients, roles)
    total, needed = sum(found) - found[Role.UNUSED], max(MIN_PATIENTS, 2 * k)
    if total < needed:
        fix = "Raise max_training_rows." if found[Role.UNUSED] else "Collect more records."
        raise TooFewPatientsError(
            f"Synthesis needs at least {needed} patients to train on and hold out, "
            f"and has {total}. {fix}"
        )
    if min(found[: Role.UNUSED]) < _MIN_HOLDOUT_PATIENTS:
        raise TooFewPatientsError(
            f"Training and each holdout need at least {_MIN_HOLDOUT_PATIENTS} patients, and one of "
            "them has fewer. Collect more records."
        )


def count_by_role(patients: np.ndarray, roles: np.ndarray) -> list[int]:
    return [len(np.unique(patients[roles == role])) for role in Role]


def scramble(numbers: np.ndarray) -> np.ndarray:
    """The SplitMix64 finalizer: consecutive numbers come out unrelated."""
    mixed = numbers.astype(np.uint64) + np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ (mixed >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ (mixed >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return mixed ^ (mixed >> np.uint64(31))


def renumber(patients: np.ndarray) -> np.ndarray:
    """Patients numbered from 0, as the counting functions below need them."""
    return np.unique(patients, return_inverse=True)[1]


def count_holders(codes: np.ndarray, patients: np.ndarray, distinct: int) -> np.ndarray:
    """How many patients hold each code from 0 to `distinct` - 1. Negative codes are ignored."""
    span = patients.max(initial=0) + 1
    pairs = np.sort((codes * span + patients)[codes >= 0])
    is_first = np.diff(pairs, prepend=-1) > 0
    return np.bincount(pairs[is_first] // span, minlength=distinct)


def count_patients(patients: np.ndarray) -> int:
    return int(np.count_nonzero(np.bincount(patients)))


def shared_limits(numbers: np.ndarray, patients: np.ndarray, k: int) -> Limits | None:
    """The range in which any value has k patients at or below it and k at or above it."""
    lowest = np.full(patients.max(initial=0) + 1, np.inf)
    highest = np.full_like(lowest, -np.inf)
    present = ~np.isnan(numbers)
    np.minimum.at(lowest, patients[present], numbers[present])
    np.maximum.at(highest, patients[present], numbers[present])
    if len(lowest) < k:
        return None
    low, high = np.partition(lowest, k - 1)[k - 1], np.partition(highest, -k)[-k]
    return Limits(float(low), float(high)) if low <= high else None
