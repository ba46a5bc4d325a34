"""What a synthetic dataset is made of. DAG parsing reads this, so it imports nothing heavy."""

from collections import Counter
from collections.abc import Sequence
from datetime import date
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Discriminator, Field, Tag, model_validator

from pipeline.errors import WardflowError, closest

MAX_ROWS = 50_000_000

ModelName = Literal["tabddpm", "vae", "medgan", "corgan"]
Cell = bool | int | float | str | None


class _Strict(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Range(_Strict):
    """A number or date lies between two bounds, both included."""

    column: str
    min: float | date | None = None
    max: float | date | None = None

    @model_validator(mode="after")
    def _has_a_bound(self) -> Self:
        if self.min is None and self.max is None:
            raise ValueError(f'the range of "{self.column}" needs a min, a max or both')
        return self

    @property
    def columns(self) -> tuple[str, ...]:
        return (self.column,)


class AtMost(_Strict):
    """One column never exceeds another in the same row."""

    column: str
    at_most: str

    @property
    def columns(self) -> tuple[str, ...]:
        return (self.column, self.at_most)


class AllowedPairs(_Strict):
    """Two columns take only the listed pairs of values."""

    columns: tuple[str, str]
    allowed: list[tuple[Cell, Cell]] = Field(min_length=1)


def _kind_of_constraint(constraint: Any) -> str:
    fields = constraint if isinstance(constraint, dict) else getattr(constraint, "__dict__", {})
    if "at_most" in fields:
        return "order"
    return "pairs" if "allowed" in fields or "columns" in fields else "range"


Constraint = Annotated[
    Annotated[Range, Tag("range")]
    | Annotated[AtMost, Tag("order")]
    | Annotated[AllowedPairs, Tag("pairs")],
    Discriminator(_kind_of_constraint),
]


class SynthesisPolicy(_Strict):
    """Every column with a role is modelled alike; a column without one is never modelled."""

    method: Literal["tabddpm"] = "tabddpm"
    quasi_identifiers: list[str] = []
    sensitive: list[str] = []
    plain: list[str] = []
    all_columns: bool = False
    target: str | None = None
    categorical: list[str] = []
    k: int = Field(default=11, ge=2)
    rows: int | None = Field(default=None, ge=1, le=MAX_ROWS)
    max_training_rows: int | None = Field(default=None, ge=200)
    balanced: bool = False
    constraints: list[Constraint] = []

    @property
    def columns(self) -> list[str]:
        """The columns given a role by name. With `all_columns`, `columns_of` adds the rest."""
        return [*self.quasi_identifiers, *self.sensitive, *self.plain]

    def columns_of(self, available: Sequence[str]) -> list[str]:
        """The columns of a table that are modelled, in the table's order."""
        for name in [*self.columns, *self._referenced]:
            if name not in available:
                raise WardflowError(
                    f'Column "{name}" is not in the table{closest(name, available)}.'
                )
        return [name for name in available if self.all_columns or name in self.columns]

    @property
    def _referenced(self) -> list[str]:
        constrained = [name for constraint in self.constraints for name in constraint.columns]
        return [*([self.target] if self.target else []), *self.categorical, *constrained]

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if not self.columns and not self.all_columns:
            raise ValueError("give at least one column a role, or set all_columns: true")
        for name, roles in Counter(self.columns).items():
            if roles > 1:
                raise ValueError(f'column "{name}" is listed more than once; give it one role')
        for name in [] if self.all_columns else self._referenced:
            if name not in self.columns:
                raise ValueError(
                    f'column "{name}" has no role{closest(name, self.columns)}; list it under plain'
                )
        if self.balanced and self.target is None:
            raise ValueError("balanced sampling needs a target")
        return self
