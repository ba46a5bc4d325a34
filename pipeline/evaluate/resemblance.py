"""Every fidelity score of a table against one real table, whose own part is worked out once."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from pipeline.evaluate.columns import sample_rows
from pipeline.evaluate.comparison_result import Fidelity
from pipeline.evaluate.dimensions import ColumnPrediction
from pipeline.evaluate.fidelity import detection_auc, shape_errors, trend_error
from pipeline.evaluate.metrics import measured
from pipeline.evaluate.mmd import bandwidth, mmd
from pipeline.evaluate.privacy import MAX_QUERIES
from pipeline.evaluate.space import Space

_MMD_ROWS = 5_000
_PREDICTION_PRODUCTS, _MIN_PREDICTION_ROWS, _MAX_PREDICTION_ROWS = 6 * 10**9, 2_000, 20_000


class Resemblance:
    def __init__(self, space: Space, real: pa.Table, holdout: pa.Table, seed: int) -> None:
        self._space, self._real, self._holdout, self._seed = space, real, holdout, seed
        affordable = _PREDICTION_PRODUCTS // (space.width * real.num_columns)
        self._prediction_rows = int(np.clip(affordable, _MIN_PREDICTION_ROWS, _MAX_PREDICTION_ROWS))
        train, test = (self._points(table, self._prediction_rows) for table in (real, holdout))
        self._prediction = ColumnPrediction(train, test, space.column_of_feature)
        self.real_f1 = self._prediction.f1_scores(train)
        self.real_means = space.means(real)
        self._real_points = self._points(real, _MMD_ROWS)
        self._sigma = bandwidth(self._real_points)

    def of_holdout(self) -> Fidelity:
        """Without prediction and detection, which need the holdout as their judge."""
        return self._distributions(self._holdout)

    def of_synthetic(self, table: pa.Table, patients: tuple[np.ndarray, np.ndarray]) -> Fidelity:
        """`patients` has the ids of the holdout and of the table."""
        found = self._distributions(table)
        f1 = self._prediction.f1_scores(self._points(table, self._prediction_rows))
        found.column_f1 = f1.tolist()
        found.prediction_rmse = _rmse(f1, self.real_f1) if len(f1) else None
        detection = detection_auc(self._holdout, table, seed=self._seed, patients=patients)
        found.detection_auc = measured(detection)
        return found

    def notes(self, synthetic_rows: int) -> Iterator[str]:
        if max(len(self._real), len(self._holdout), synthetic_rows) > MAX_QUERIES // 2:
            yield (
                f"Of each table, at most {_MMD_ROWS:,} rows are used for MMD, "
                f"{self._prediction_rows:,} for prediction, and {MAX_QUERIES:,} looked up among "
                "all rows for DCR and membership. Shape, trend, means and copies use every row."
            )

    def _distributions(self, table: pa.Table) -> Fidelity:
        by_column = shape_errors(self._real, table)
        means = self._space.means(table)
        gaps = np.abs(_missing_shares(self._real) - _missing_shares(table))
        return Fidelity(
            shape=np.mean(list(by_column.values())),
            trend=measured(trend_error(self._real, table)),
            probability_rmse=_rmse(means, self.real_means),
            mmd=mmd(self._real_points, self._points(table, _MMD_ROWS), self._sigma),
            missing_gap=gaps.max(),
            shape_by_column=by_column,
            feature_means=means.tolist(),
        )

    def _points(self, table: pa.Table, limit: int) -> np.ndarray:
        return self._space.points(sample_rows(table, limit, self._seed))


def _missing_shares(table: pa.Table) -> np.ndarray:
    missing = [column.is_null(nan_is_null=True).to_numpy().mean() for column in table.columns]
    return np.array(missing)


def _rmse(first: np.ndarray, second: np.ndarray) -> float:
    return float(np.sqrt(np.mean(np.square(first - second))))
