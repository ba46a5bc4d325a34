"""What a release costs: a model trained on it against one trained on the original table, both
tested on real patients that neither has seen."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from pydantic import BaseModel

from pipeline.anonymize.encoder import ReleaseEncoder
from pipeline.errors import WardflowError
from pipeline.evaluate.boosting import fit_booster
from pipeline.evaluate.columns import (
    as_features,
    dense_ids,
    feature_name,
    is_number,
    released_as,
    sample_rows,
)
from pipeline.evaluate.distinct import DistinctRows
from pipeline.evaluate.examples import encode
from pipeline.evaluate.folds import deal_patients, patient_ids, patients_per_class, sample_patients
from pipeline.evaluate.metrics import Estimate, Scored
from pipeline.evaluate.outcome import CannotScoreError, Outcome

FOLDS = 3
MAX_ROWS = 60_000
_MIN_ROWS, _MAX_CELLS = 3_000, 600_000


class ReleaseCost(BaseModel):
    """AUCs on real rows, or why there are none. `difference` is released minus original."""

    original: Estimate | None = None
    released: Estimate | None = None
    difference: Estimate | None = None
    test_rows: int = 0
    test_patients: int = 0
    sampled: bool = False  # the table was large, so a sample of its patients stands for it
    skipped: str | None = None


def release_cost(
    original: pa.Table,
    released: pa.Table,
    target: str,
    *,
    patients: Any = None,
    source_rows: np.ndarray | None = None,
    held_out: np.ndarray | None = None,
    categorical: Sequence[str] = (),
    hierarchies: dict[str, Any] | None = None,
    seed: int = 0,
) -> ReleaseCost:
    """Give `source_rows`, each released row's original row, for a Mondrian release; or `held_out`,
    a mask of the original rows that the generator never saw, for a synthetic one.

    `categorical` and `hierarchies` are the policy's. Columns that were not released are ignored.
    """
    if (source_rows is None) == (held_out is None):
        raise WardflowError("Give either source_rows or held_out.")
    shared = [name for name in original.column_names if released_as(name, released)]
    codes = [
        name
        for name in shared
        if name in categorical
        or not is_number(original[name].type)
        or not is_number(released[released_as(name, released)[0]].type)
    ]
    try:
        if target in original.column_names and target not in released.column_names:
            raise CannotScoreError(f'The release does not hold the target "{target}" as it is.')
        original = original.select(shared)
        outcome = Outcome.of(original, target)
        meter = CostMeter(original, outcome, patients, codes, hierarchies, seed)
        if source_rows is not None:
            return meter.of_anonymized(released, source_rows)
        return meter.of_synthetic(released, np.asarray(held_out, bool))
    except CannotScoreError as reason:
        return ReleaseCost(skipped=str(reason))


class CostMeter:
    """Measures many releases of one table on the same patients, fitting the original's once."""

    def __init__(
        self,
        original: pa.Table,
        outcome: Outcome,
        patients: Any = None,
        categorical: Sequence[str] = (),
        hierarchies: dict[str, str | Path] | None = None,
        seed: int = 0,
    ) -> None:
        self._names = original.drop_columns(outcome.column).column_names
        self._features = as_features(original, self._names)
        self._outcome, self._seed = outcome, seed
        self._labels = outcome.labels(original)
        self._patients = patient_ids(patients, len(original))
        self._blank = ReleaseEncoder(
            categorical=list(map(feature_name, categorical)),
            hierarchies={feature_name(name): path for name, path in (hierarchies or {}).items()},
        )
        self._limit = int(np.clip(_MAX_CELLS // self._features.num_columns, _MIN_ROWS, MAX_ROWS))

    def of_anonymized(self, released: pa.Table, source_rows: np.ndarray) -> ReleaseCost:
        """Cross-validated, so that every sampled patient is tested once."""
        if len(source_rows) != len(released):
            raise WardflowError("source_rows needs one entry for each released row.")
        rows, _ = self._folds
        place = np.full(len(self._labels), -1)
        place[rows] = np.arange(len(rows))
        kept = np.flatnonzero(place[source_rows] >= 0)
        if not len(kept):
            raise CannotScoreError("The release holds no rows to train on.")
        train = as_features(released, self._names).take(kept)
        scores = self._out_of_fold(train, place[source_rows[kept]])
        sampled = len(rows) < int(np.sum(self._labels >= 0))
        return self._compare(rows, self._original_scores, scores, sampled)

    def of_synthetic(self, released: pa.Table, held_out: np.ndarray) -> ReleaseCost:
        if len(held_out) != len(self._labels):
            raise WardflowError("held_out needs one entry for each original row.")
        seen = (np.bincount(self._patients, ~held_out) > 0)[self._patients]
        rows, trained = self._sample(~seen, "held-out patients"), self._sample(~held_out)
        synthetic, labels = self._outcome.labelled(sample_rows(released, self._limit, self._seed))
        if not len(labels):
            raise CannotScoreError("The release holds no rows to train on.")
        test = self._features.take(rows)
        scores = [
            self._fit_and_score(DistinctRows.of(features), classes, np.ones(len(classes)), test)
            for features, classes in (
                (self._features.take(trained), self._labels[trained]),
                (as_features(synthetic, self._names), labels),
            )
        ]
        sampled = max(len(released), np.sum(~held_out), np.sum(~seen)) > self._limit
        return self._compare(rows, scores[0], scores[1], bool(sampled))

    @cached_property
    def _folds(self) -> tuple[np.ndarray, np.ndarray]:
        rows = self._sample(np.ones(len(self._labels), bool))
        patients = dense_ids(self._patients[rows])
        return rows, deal_patients(patients, self._labels[rows], FOLDS, self._seed)

    @cached_property
    def _original_scores(self) -> np.ndarray:
        rows, _ = self._folds
        return self._out_of_fold(self._features.take(rows), np.arange(len(rows)))

    def _sample(self, eligible: np.ndarray, counted: str = "patients") -> np.ndarray:
        eligible = eligible & (self._labels >= 0)
        rows = sample_patients(self._patients, eligible, self._limit, self._seed)
        per_class = patients_per_class(self._patients[rows], self._labels[rows])
        counted += f" in a sample of {len(rows):,} rows" * (len(rows) < int(eligible.sum()))
        self._outcome.require_enough(*per_class, counted=counted)
        return rows

    def _out_of_fold(self, train: pa.Table, places: np.ndarray) -> np.ndarray:
        """Scores of the sampled original rows. `places` ties each training row to one of them."""
        rows, folds = self._folds
        distinct, labels = DistinctRows.of(train), self._labels[rows[places]]
        scores = np.empty(len(rows))
        for held_out in folds.T:
            test = self._features.take(rows[held_out])
            scores[held_out] = self._fit_and_score(distinct, labels, ~held_out[places], test)
        return scores

    def _fit_and_score(
        self, distinct: DistinctRows, labels: np.ndarray, copies: np.ndarray, test: pa.Table
    ) -> np.ndarray:
        encoder, train = distinct.learn(distinct.tally(labels, copies), self._blank)
        return fit_booster(train).inplace_predict(encode(encoder, test))

    def _compare(
        self, rows: np.ndarray, before: np.ndarray, after: np.ndarray, sampled: bool
    ) -> ReleaseCost:
        patients = dense_ids(self._patients[rows])
        original, released = (Scored.of(scores, self._labels[rows]) for scores in (before, after))
        of_positive, of_negative = np.subtract(released.auc_influence(), original.auc_influence())
        margin = original.margin(of_positive, of_negative, patients)
        return ReleaseCost(
            original=original.auc_estimate(patients),
            released=released.auc_estimate(patients),
            difference=Estimate.around(released.auc() - original.auc(), margin, (-1, 1)),
            test_rows=len(rows),
            test_patients=patients.max() + 1,
            sampled=sampled,
        )
