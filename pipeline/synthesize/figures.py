"""What synthesis reports about itself: counts and scores, never a cell value."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, computed_field

from pipeline.synthesize.policy import ModelName


class _Figures(BaseModel):
    model_config = ConfigDict(frozen=True)


class Checkpoint(_Figures):
    step: int
    training_loss: float
    holdout_loss: float


class TrainingFigures(_Figures):
    """`kept_step` is the step whose weights the generator has."""

    steps: int
    kept_step: int
    stop_reason: Literal["finished", "memorizing", "no longer improving"] = "finished"
    history: list[Checkpoint] = []


class ColumnFigures(_Figures):
    """`rare_cells` counts the real cells whose category or extreme too few patients hold."""

    name: str
    kind: Literal["category", "number", "time", "constant"]
    rare_cells: int


class FitFigures(_Figures):
    """`surplus_rows` were left out because their patients have so many."""

    model: ModelName
    device: str
    k: int
    rows: int
    patients: int
    patients_known: bool
    training_rows: int
    surplus_rows: int = 0
    training_patients: int
    stop_patients: int
    gate_patients: int
    parameters: int
    seconds: float
    training: TrainingFigures
    columns: list[ColumnFigures]


class GateCheck(_Figures):
    name: str
    description: str
    value: float
    limit: float

    @computed_field  # type: ignore[prop-decorator]
    @property
    def passed(self) -> bool:
        return self.value <= self.limit


class GateResult(_Figures):
    checks: list[GateCheck]

    @computed_field  # type: ignore[prop-decorator]
    @property
    def passed(self) -> bool:
        return bool(self.checks) and all(check.passed for check in self.checks)

    def __getitem__(self, name: str) -> GateCheck:
        return {check.name: check for check in self.checks}[name]


class SynthesisFigures(_Figures):
    rows: int
    fit: FitFigures
    gate: GateResult
