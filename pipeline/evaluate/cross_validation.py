"""Paper A's classifiers on one version of a table, scored on the folds they did not see."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from pipeline.anonymize.encoder import ReleaseEncoder
from pipeline.evaluate.classifiers import Classifier
from pipeline.evaluate.distinct import DistinctRows
from pipeline.evaluate.metrics import Scored
from pipeline.evaluate.svc import EXACT_MAX_ROWS, rbf_svc


@dataclass(frozen=True)
class CrossValidated:
    metrics: dict[str, dict[str, float]]  # by classifier: "auc" and "mcc", means over the folds
    svc_approximated: bool


def cross_validate(
    features: pa.Table,
    labels: np.ndarray,
    folds: np.ndarray,
    classifiers: Mapping[str, Classifier],
    seed: int = 0,
) -> CrossValidated:
    """`folds` has a column for each fold, true for the rows in it."""
    scored: dict[str, list[Scored]] = {name: [] for name in classifiers}
    largest = 0
    for fold, split in enumerate(DistinctRows.of(features).splits(labels, folds, ReleaseEncoder())):
        train, test = split.train.standardized(split.test.features)
        largest = max(largest, len(train.features))
        for name, classifier in classifiers.items():
            scores = classifier(train, test, seed + fold)
            scored[name].append(Scored(scores, split.test.positives, split.test.negatives))
    return CrossValidated(
        {name: _means(by_fold) for name, by_fold in scored.items()},
        rbf_svc in classifiers.values() and largest > EXACT_MAX_ROWS,
    )


def _means(by_fold: list[Scored]) -> dict[str, float]:
    folds = np.repeat(np.arange(len(by_fold)), [len(fold.scores) for fold in by_fold])
    pooled = Scored(*np.hstack([[fold.scores, fold.positives, fold.negatives] for fold in by_fold]))
    flagged = pooled.flag_by_other_folds(folds)
    return {
        "auc": float(np.mean([fold.auc() for fold in by_fold])),
        "mcc": float(np.mean([fold.mcc(flagged[folds == i]) for i, fold in enumerate(by_fold)])),
    }
