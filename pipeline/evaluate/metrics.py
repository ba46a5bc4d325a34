"""AUC and MCC from scores. Each score stands for a count of positive and of negative rows."""

from dataclasses import dataclass

import numpy as np
from pydantic import BaseModel

Z_95 = 1.959964


def measured(value: float) -> float | None:
    """None for NaN, which JSON cannot hold."""
    return None if np.isnan(value) else float(value)


class Estimate(BaseModel):
    """A figure with its 95% interval."""

    value: float
    low: float
    high: float

    @classmethod
    def around(
        cls, value: float, margin: float, bounds: tuple[float, float] = (0, 1)
    ) -> "Estimate":
        low, high = np.clip([value - margin, value + margin], *bounds)
        return cls(value=value, low=low, high=high)


@dataclass(frozen=True)
class Scored:
    scores: np.ndarray
    positives: np.ndarray
    negatives: np.ndarray

    @classmethod
    def of(cls, scores: np.ndarray, labels: np.ndarray, weights: np.ndarray | int = 1) -> "Scored":
        return cls(scores, (labels == 1) * weights * 1.0, (labels == 0) * weights * 1.0)

    def __getitem__(self, rows: np.ndarray) -> "Scored":
        return Scored(self.scores[rows], self.positives[rows], self.negatives[rows])

    def auc(self) -> float:
        """The chance that a positive row outscores a negative one; a tie counts half."""
        return float(np.average(self._placements()[0], weights=self.positives))

    def auc_influence(self) -> tuple[np.ndarray, np.ndarray]:
        """How far one positive and one negative row at each score pull the AUC (DeLong 1988)."""
        beaten, beating = self._placements()
        auc = np.average(beaten, weights=self.positives)
        return (beaten - auc) / self.positives.sum(), (beating - auc) / self.negatives.sum()

    def auc_estimate(self, groups: np.ndarray | None = None) -> Estimate:
        return Estimate.around(self.auc(), self.margin(*self.auc_influence(), groups))

    def margin(
        self, of_positive: np.ndarray, of_negative: np.ndarray, groups: np.ndarray | None
    ) -> float:
        """Half a 95% interval, from influences. Rows of one group are not independent, so they
        are summed first (Obuchowski 1997)."""
        if groups is not None:
            sums = np.bincount(groups, of_positive * self.positives + of_negative * self.negatives)
            return Z_95 * float(np.sqrt(sums @ sums))
        variance = of_positive**2 @ self.positives + of_negative**2 @ self.negatives
        return Z_95 * float(np.sqrt(variance))

    def mcc(self, flagged: np.ndarray) -> float:
        return float(_mcc(*self._confusion(flagged)))

    def mcc_estimate(self, flagged: np.ndarray, groups: np.ndarray | None = None) -> Estimate:
        """The interval is the delta method's: the effect of one more row in each cell."""
        cells = self._confusion(flagged)
        step = 1e-3
        value = float(_mcc(*cells))
        hit, false_alarm, miss, rejection = (_mcc(*(cells + step * np.eye(4)).T) - value) / step
        margin = self.margin(
            np.where(flagged, hit, miss), np.where(flagged, false_alarm, rejection), groups
        )
        return Estimate.around(value, margin, (-1, 1))

    def best_threshold(self) -> float:
        """The cut with the highest MCC; scores above it are flagged."""
        values, ranks = np.unique(self.scores, return_inverse=True)
        return _best_cut(values, self._tally(ranks, len(values)))

    def flag_by_other_folds(self, folds: np.ndarray) -> np.ndarray:
        """Flag each fold's rows by the threshold that suits the other folds, never its own."""
        values, ranks = np.unique(self.scores, return_inverse=True)
        everything = self._tally(ranks, len(values))
        flagged = np.zeros(len(folds), bool)
        for fold in np.unique(folds):
            rows = folds == fold
            others = everything - self[rows]._tally(ranks[rows], len(values))
            flagged[rows] = self.scores[rows] > _best_cut(values, others)
        return flagged

    def _confusion(self, flagged: np.ndarray) -> np.ndarray:
        return np.array(
            [
                rows @ side
                for side in (flagged, ~flagged)
                for rows in (self.positives, self.negatives)
            ]
        )

    def _tally(self, ranks: np.ndarray, size: int) -> np.ndarray:
        return np.array(
            [np.bincount(ranks, rows, size) for rows in (self.positives, self.negatives)]
        )

    def _placements(self) -> tuple[np.ndarray, np.ndarray]:
        """For each score, the share of negatives below it and the share of positives above it."""
        values, ranks = np.unique(self.scores, return_inverse=True)
        tally = self._tally(ranks, len(values))
        below = (tally.cumsum(axis=1) - tally / 2) / tally.sum(axis=1, keepdims=True)
        return below[1, ranks], 1 - below[0, ranks]


def _best_cut(values: np.ndarray, tally: np.ndarray) -> float:
    seen = tally.sum(axis=0) > 0
    values, (misses, rejections) = values[seen], tally[:, seen].cumsum(axis=1)
    best = int(
        np.argmax(_mcc(misses[-1] - misses, rejections[-1] - rejections, misses, rejections))
    )
    return float(values[best : best + 2].mean(dtype=np.float64))


def _mcc(
    hits: np.ndarray, false_alarms: np.ndarray, misses: np.ndarray, rejections: np.ndarray
) -> np.ndarray:
    """Zero where a row or a column of the confusion matrix is empty."""
    margins = (hits + false_alarms) * (hits + misses)
    margins = margins * (rejections + false_alarms) * (rejections + misses)
    return (hits * rejections - false_alarms * misses) / np.sqrt(np.maximum(margins, 1e-300))
