"""The real rows that the gate compares, and limits that allow for chance."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from scipy import special

from pipeline.synthesize.patients import Role, place_among_own_rows, renumber, scramble

# How often chance alone may fail a check.
FALSE_ALARM = 0.001
Z_SCORE = float(-special.ndtri(FALSE_ALARM))
# 0.5 means that training and held-out patients are alike, and 1 that they are wholly unlike.
MAX_BALANCED_SCORE = 0.60
_MAX_ROWS_PER_PATIENT = 20


@dataclass(frozen=True)
class Panel:
    """Rows of training and held-out patients. `is_training` has one entry per patient."""

    table: pa.Table
    patients: np.ndarray
    is_training: np.ndarray

    def lowest_by_patient(self, scores: np.ndarray) -> np.ndarray:
        lowest = np.full(len(self.is_training), np.inf)
        np.minimum.at(lowest, self.patients, scores)
        return lowest

    def mean_by_patient(self, scores: np.ndarray) -> np.ndarray:
        return np.bincount(self.patients, scores) / np.bincount(self.patients)


@dataclass(frozen=True)
class RealRows:
    table: pa.Table
    patients: np.ndarray
    roles: np.ndarray

    def panel(self, max_rows: int) -> Panel:
        """A fixed choice of whole patients, with at most `max_rows` rows in each of the roles."""
        order = np.argsort(scramble(self.patients), kind="stable")
        order = order[place_among_own_rows(self.patients[order]) < _MAX_ROWS_PER_PATIENT]
        chosen = []
        for role in (Role.TRAIN, Role.GATE):
            rows = order[self.roles[order] == role]
            if len(rows) > max_rows:
                rows = rows[:max_rows][
                    self.patients[rows[:max_rows]] != self.patients[rows[max_rows]]
                ]
            chosen.append(rows)
        # Shuffled, so that ties between equal rows favour neither role.
        rows = np.random.default_rng(0).permutation(np.concatenate(chosen))
        patients = renumber(self.patients[rows])
        is_training = np.zeros(patients.max() + 1, dtype=bool)
        is_training[patients] = self.roles[rows] == Role.TRAIN
        return Panel(self.table.take(rows), patients, is_training)


def highest_share_by_chance(hits: int, held_out: int, training: int, tries: int = 1) -> float:
    """The share of `training` patients that may be hit when `hits` of `held_out` patients are.

    If the two are alike, the count follows a beta-binomial distribution. A check that reports the
    worst of several `tries` shares its false alarms among them.
    """
    if hits >= held_out or not training:
        return 1.0
    counts = np.arange(training + 1)
    log_chances = (
        special.betaln(counts + hits + 1, training - counts + held_out - hits)
        - special.betaln(counts + 1, training - counts + 1)
        - special.betaln(hits + 1, held_out - hits)
        - np.log(training + 1)
    )
    return float(np.searchsorted(np.exp(log_chances).cumsum(), 1 - FALSE_ALARM / tries) / training)
