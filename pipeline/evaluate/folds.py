"""Dealing rows into folds so that no patient is on both sides and every fold has both classes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from pipeline.errors import WardflowError
from pipeline.evaluate.columns import dense_ids, sample_places


def patient_ids(patients: Any, rows: int) -> np.ndarray:
    """Dense ids. Without patient keys, every row is a patient."""
    if patients is None:
        return np.arange(rows)
    if len(patients) != rows:
        raise WardflowError(f"There are {len(patients):,} patient keys for {rows:,} rows.")
    return dense_ids(patients) if rows else np.arange(0)


def sample_two_tables(
    tables: Sequence[pa.Table], patients: Sequence[Any], limit: int, seeds: Sequence[int]
) -> tuple[list[pa.Table], np.ndarray]:
    """A sample of each table, and dense patient ids for the samples laid end to end.

    `patients` has each table's keys, or None. The tables have no patient in common.
    """
    samples, ids = [], []
    for side, (table, keys, seed) in enumerate(zip(tables, patients, seeds, strict=True)):
        places = sample_places(len(table), limit, seed)
        samples.append(table.take(places))
        ids.append(patient_ids(keys, len(table))[places].astype(np.int64) + (side << 32))
    return samples, np.unique(np.concatenate(ids), return_inverse=True)[1]


def patients_per_class(patients: np.ndarray, labels: np.ndarray) -> tuple[int, int]:
    """How many patients have a positive row, and how many a negative one."""
    positive, negative = _has_classes(patients, labels)
    return int(positive.sum()), int(negative.sum())


def deal_patients(patients: np.ndarray, labels: np.ndarray, folds: int, seed: int) -> np.ndarray:
    """Whether each row is in each fold.

    Patients are dealt in turn, lined up as only positive, both, only negative, so that the holders
    of either class stand together and spread evenly.
    """
    positive, negative = _has_classes(patients, labels)
    stratum = np.select([positive & ~negative, positive, negative], [0, 1, 2], 3)
    shuffled = np.random.default_rng(seed).permutation(len(stratum))
    line = shuffled[np.argsort(stratum[shuffled], kind="stable")]
    fold_of = np.empty(len(line), np.int64)
    fold_of[line] = np.arange(len(line)) % folds
    return fold_of[patients, None] == np.arange(folds)


def deal_copies(weights: np.ndarray, labels: np.ndarray, folds: int, seed: int) -> np.ndarray:
    """How many copies of each row go to each fold, as if the copies were shuffled one by one.

    Spreading a row's copies evenly would make every fold mirror the others and flatter the model.
    """
    random = np.random.default_rng(seed)
    copies = np.zeros((len(weights), folds), np.int64)
    for rows in (labels == 0, labels == 1):
        left = weights[rows].astype(np.int64)
        for fold in range(folds):
            dealt = random.multivariate_hypergeometric(left, left.sum() // (folds - fold))
            copies[rows, fold] = dealt
            left -= dealt
    return copies


def sample_patients(
    patients: np.ndarray, eligible: np.ndarray, limit: int, seed: int
) -> np.ndarray:
    """The positions of about `limit` eligible rows at most, whole patients at a time."""
    share = limit / max(1, eligible.sum())
    if share >= 1:
        return np.flatnonzero(eligible)
    chosen = np.random.default_rng(seed).random(patients.max() + 1) < share
    return np.flatnonzero(eligible & chosen[patients])


def _has_classes(patients: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return np.bincount(patients, labels == 1) > 0, np.bincount(patients, labels == 0) > 0
