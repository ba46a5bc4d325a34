"""What a study found."""

from typing import Literal

from pydantic import BaseModel

from pipeline.evaluate.cost import ReleaseCost
from pipeline.evaluate.statistics import Analysis

FORMAT_VERSION = 1
NO_SET = "none"


class Score(BaseModel):
    """One classifier on one version of the table. The original has k = 1."""

    classifier: str
    qi_set: str
    k: int
    gil: float
    metrics: dict[str, float]


class Option(BaseModel):
    """One way to release the table, with what it risks and what it costs."""

    method: Literal["original", "mondrian", "tabddpm"]
    qi_set: str = NO_SET
    k: int = 1
    gil: float | None = None
    risk: float | None = None  # the mean chance of picking a row's patient
    highest_risk: float | None = None
    gate_passed: bool | None = None
    cost: ReleaseCost

    @property
    def auc_loss(self) -> float | None:
        return None if self.cost.difference is None else -self.cost.difference.value


class Recommendation(BaseModel):
    """The Mondrian policy of lowest risk whose AUC loss is within the limit, if there is one."""

    max_auc_loss: float
    policy: Option | None
    quasi_identifiers: list[str]
    certain: bool  # the whole 95% interval of its loss is within the limit too
    synthesis_qualifies: bool


class Design(BaseModel):
    rows: int
    scored_rows: int
    patients: int
    patients_known: bool
    target: str
    positive: str
    positive_share: float
    features: list[str]
    qi_sets: dict[str, list[str]]
    folds: int
    svc_approximated: bool


class StudyResult(BaseModel):
    """From a file of scores there are only `scores` and `statistics`."""

    format_version: int = FORMAT_VERSION
    design: Design | None = None
    recommendation: Recommendation | None = None
    notes: list[str] = []
    options: list[Option] = []
    scores: list[Score]
    statistics: dict[str, Analysis]
