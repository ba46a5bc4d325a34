"""Shape, trend and detection: how closely a synthetic table follows the real one.

Each function takes pandas or Arrow tables with the same columns. Text, and any column named in
`categorical`, is a category; numbers and dates are measures.
"""

from collections.abc import Collection
from typing import Any

import numpy as np
import pyarrow as pa
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import PredefinedSplit, StratifiedKFold, cross_val_score

from pipeline.evaluate.columns import Frame, codes, conform, is_number, numbers, representatives
from pipeline.evaluate.folds import sample_two_tables
from pipeline.evaluate.trend import pair_errors

_DETECTION_ROWS = 25_000
_DETECTION_CELLS = 5_000_000
_DETECTION_MIN_PATIENTS = 30
_BOOSTING_MAX_CATEGORIES = 255


def shape_error(real: Frame, synthetic: Frame, categorical: Collection[str] = ()) -> float:
    """The mean of `shape_errors`, in percent."""
    return float(np.mean(list(shape_errors(real, synthetic, categorical).values())))


def shape_errors(
    real: Frame, synthetic: Frame, categorical: Collection[str] = ()
) -> dict[str, float]:
    """Per column, in percent, over the values present: the Kolmogorov-Smirnov distance between
    numbers, or the total variation distance between categories."""
    real, synthetic = conform(real, synthetic, categorical)
    return {name: 100 * _distance(real[name], synthetic[name]) for name in real.column_names}


def trend_error(real: Frame, synthetic: Frame, categorical: Collection[str] = ()) -> float:
    """The mean error over all pairs of columns, in percent; NaN if there is no pair."""
    errors = pair_errors(*conform(real, synthetic, categorical))
    defined = errors[~np.isnan(errors)]
    return 100 * float(defined.mean()) if len(defined) else np.nan


def detection_auc(
    holdout: Frame,
    synthetic: Frame,
    categorical: Collection[str] = (),
    seed: int = 0,
    patients: tuple[Any, Any] = (None, None),
) -> float:
    """The 3-fold AUC of boosted trees telling synthetic rows from as many real ones that the
    generator never saw. 0.5 is indistinguishable; NaN if there are too few rows to try.

    `patients` has each table's keys, if any, so that the trees cannot win by knowing a patient.
    """
    holdout, synthetic = conform(holdout, synthetic, categorical)
    limit = min(_DETECTION_ROWS, _DETECTION_CELLS // holdout.num_columns)
    rows = min(len(holdout), len(synthetic), limit)
    sides, ids = sample_two_tables((holdout, synthetic), patients, rows, (seed, seed + 1))
    is_synthetic = np.repeat([0, 1], rows)
    side_of_patient = is_synthetic[representatives(ids)]
    if np.bincount(side_of_patient).min() < _DETECTION_MIN_PATIENTS:
        return np.nan
    features = np.column_stack(
        [_for_trees(*(side[name] for side in sides)) for name in holdout.column_names]
    )
    detective = HistGradientBoostingClassifier(
        categorical_features=[not is_number(column.type) for column in holdout.columns],
        random_state=seed,
    )
    fold_of_patient = np.empty(len(side_of_patient), np.int64)
    dealer = StratifiedKFold(3, shuffle=True, random_state=seed)
    for fold, (_, tested) in enumerate(dealer.split(side_of_patient, side_of_patient)):
        fold_of_patient[tested] = fold
    folds = PredefinedSplit(fold_of_patient[ids])
    return float(
        cross_val_score(detective, features, is_synthetic, cv=folds, scoring="roc_auc").mean()
    )


def _distance(real: pa.ChunkedArray, synthetic: pa.ChunkedArray) -> float:
    levels, count = codes(real, synthetic)
    expected, found = (
        np.bincount(side, minlength=count)[1:] for side in np.split(levels, [len(real)])
    )
    if not expected.any() or not found.any():
        return float(expected.any() != found.any())
    gap = expected / expected.sum() - found / found.sum()
    return float(np.abs(gap.cumsum()).max() if is_number(real.type) else np.abs(gap).sum() / 2)


def _for_trees(real: pa.ChunkedArray, synthetic: pa.ChunkedArray) -> np.ndarray:
    """Numbers as they are; categories as their rank by frequency, with the rarest pooled."""
    if is_number(real.type):
        values = np.concatenate([numbers(real), numbers(synthetic)])
        return values if np.isfinite(values).any() else np.zeros(len(values))
    levels, count = codes(real, synthetic)
    ranks = np.argsort(np.argsort(-np.bincount(levels, minlength=count), kind="stable"))
    return np.minimum(ranks[levels], _BOOSTING_MAX_CATEGORIES - 1)
