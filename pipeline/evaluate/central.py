"""Cross-validated scores of a released dataset, as the central zone can measure them."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from pydantic import BaseModel

from pipeline.anonymize.encoder import ReleaseEncoder
from pipeline.anonymize.values import as_labels
from pipeline.errors import WardflowError
from pipeline.evaluate.boosting import Model, boosting_device, fit_booster, load_model
from pipeline.evaluate.distinct import DistinctRows
from pipeline.evaluate.folds import deal_copies, deal_patients, patient_ids, patients_per_class
from pipeline.evaluate.metrics import Estimate, Scored
from pipeline.evaluate.outcome import CannotScoreError, Outcome

__all__ = ["DatasetScores", "Scores", "load_model", "score_dataset"]

log = logging.getLogger(__name__)

FOLDS = 5


class Scores(BaseModel):
    """Either both scores, or why there are none."""

    rows: int
    auc: Estimate | None = None
    mcc: Estimate | None = None
    skipped: str | None = None


class DatasetScores(Scores):
    folds: int = FOLDS
    threshold: float | None = None  # of the model fitted on everything
    device: str | None = None
    parts: dict[str, dict[str, Scores]] = {}


@dataclass(frozen=True)
class _OutOfFold:
    """An entry for each row in each fold that holds copies of it."""

    rows: np.ndarray
    scored: Scored
    flagged: np.ndarray
    groups: np.ndarray | None

    def scores(self, entries: np.ndarray, outcome: Outcome) -> Scores:
        scored, flagged = self.scored[entries], self.flagged[entries]
        groups = None if self.groups is None else self.groups[entries]
        positives, negatives = int(scored.positives.sum()), int(scored.negatives.sum())
        try:
            outcome.require_enough(positives, negatives)
        except CannotScoreError as reason:
            return Scores(rows=positives + negatives, skipped=str(reason))
        auc, mcc = scored.auc_estimate(groups), scored.mcc_estimate(flagged, groups)
        return Scores(rows=positives + negatives, auc=auc, mcc=mcc)


def score_dataset(
    table: pa.Table,
    target: str,
    *,
    weights: Any = None,
    groups: Any = None,
    parts: Mapping[str, Any] | None = None,
    categorical: Sequence[str] = (),
    seed: int = 0,
) -> tuple[DatasetScores, bytes | None]:
    """Scores from folds the model did not see, and the model fitted on everything.

    `weights` says how many times each row occurs. Rows with the same id in `groups` stay in one
    fold. `parts` maps a kind, such as "site", to a label for each row; each label gets scores too.
    """
    for name, values in {"weights": weights, "groups": groups, **(parts or {})}.items():
        if values is not None and len(values) != len(table):
            raise WardflowError(f"{name} has {len(values):,} entries for {len(table):,} rows.")
    weights = np.ones(len(table), np.int64) if weights is None else np.asarray(weights, np.int64)
    try:
        outcome = Outcome.of(table, target, weights=weights)
        labels = np.where(weights > 0, outcome.labels(table), -1)
        ids = None if groups is None else patient_ids(groups, len(table))
        copies = _deal(outcome, labels, weights, ids, seed)
    except CannotScoreError as reason:
        return DatasetScores(rows=int(weights.sum()), skipped=str(reason)), None

    log.info("Scoring %s rows in %d folds", f"{weights.sum():,}", FOLDS)
    distinct = DistinctRows.of(table.drop_columns(target))
    blank = ReleaseEncoder(categorical=categorical)
    out_of_fold = _cross_validate(distinct, labels, copies, ids, blank)
    encoder, everything = distinct.learn(distinct.tally(labels, weights), blank)
    threshold = out_of_fold.scored.best_threshold()
    model = Model(target, outcome.positive, threshold, encoder, fit_booster(everything))
    scores = DatasetScores(
        **dict(out_of_fold.scores(np.arange(len(out_of_fold.rows)), outcome)),
        threshold=threshold,
        device=boosting_device(),
        parts={kind: _by_part(out_of_fold, of, outcome) for kind, of in (parts or {}).items()},
    )
    return scores, model.to_bytes()


def _deal(
    outcome: Outcome, labels: np.ndarray, weights: np.ndarray, groups: np.ndarray | None, seed: int
) -> np.ndarray:
    outcome.require_enough(weights[labels == 1].sum(), weights[labels == 0].sum())
    if groups is None:
        return deal_copies(weights, labels, FOLDS, seed)
    outcome.require_enough(*patients_per_class(groups, labels), counted="groups")
    return deal_patients(groups, labels, FOLDS, seed) * weights[:, None]


def _cross_validate(
    distinct: DistinctRows,
    labels: np.ndarray,
    copies: np.ndarray,
    groups: np.ndarray | None,
    blank: ReleaseEncoder,
) -> _OutOfFold:
    predictions = np.zeros((len(distinct.rows), FOLDS), np.float32)
    for fold, split in enumerate(distinct.splits(labels, copies, blank)):
        booster = fit_booster(split.train)
        predictions[split.tested, fold] = booster.inplace_predict(split.test.features)
    rows, folds = np.nonzero(copies)
    scored = Scored.of(predictions[distinct.of_row[rows], folds], labels[rows], copies[rows, folds])
    flagged = scored.flag_by_other_folds(folds)
    return _OutOfFold(rows, scored, flagged, None if groups is None else groups[rows])


def _by_part(out_of_fold: _OutOfFold, of_row: Any, outcome: Outcome) -> dict[str, Scores]:
    column = of_row if isinstance(of_row, pa.ChunkedArray) else pa.chunked_array([pa.array(of_row)])
    places, names = as_labels(column)
    places = places[out_of_fold.rows]
    ends = np.bincount(places, minlength=len(names)).cumsum()
    members = np.split(np.argsort(places, kind="stable"), ends[:-1])
    return {
        name: out_of_fold.scores(entries, outcome)
        for name, entries in zip(names, members, strict=True)
        if name is not None
    }
