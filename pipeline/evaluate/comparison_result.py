"""What a comparison of synthetic tables with a real one found."""

from pydantic import BaseModel

from pipeline.evaluate.augmentation import Augmented
from pipeline.evaluate.privacy import Closeness, Membership
from pipeline.evaluate.utility import Utility

FORMAT_VERSION = 1


class Fidelity(BaseModel):
    """Lower is closer. None marks what a table is too small, or too narrow, to show."""

    shape: float
    trend: float | None
    probability_rmse: float
    mmd: float
    prediction_rmse: float | None = None
    detection_auc: float | None = None
    missing_gap: float  # the widest gap in any column's share of missing values
    shape_by_column: dict[str, float]
    feature_means: list[float]
    column_f1: list[float] = []


class Reference(BaseModel):
    """The scale for every figure: what the holdout scores, being real rows that nobody copied."""

    fidelity: Fidelity
    closeness: Closeness
    feature_means: list[float]  # these and the rest are the real table's own
    column_f1: list[float]
    utility: Utility | None


class Compared(BaseModel):
    name: str
    rows: int
    fidelity: Fidelity
    closeness: Closeness
    membership: Membership
    leaks: list[str]  # the signs that it gives its training rows away, in plain words
    utility: Utility | None
    augmentation: list[Augmented]


class Comparison(BaseModel):
    format_version: int = FORMAT_VERSION
    real_rows: int
    holdout_rows: int
    columns: int
    target: str | None
    positive: str | None
    notes: list[str]
    reference: Reference
    tables: list[Compared]
