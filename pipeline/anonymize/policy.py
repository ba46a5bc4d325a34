"""What a Mondrian release must satisfy. DAG parsing imports this, so it stays light."""

from collections import Counter
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from pipeline.errors import WardflowError, closest

MAX_ROWS = 50_000_000
MAX_QUASI_IDENTIFIERS = 64
MAX_SENSITIVE_COLUMNS = 16
MAX_CATEGORIES = 100_000

Effort = Literal["fast", "best", "median"]
Diversity = Literal["distinct", "entropy"]
Weight = Annotated[float, Field(gt=0, allow_inf_nan=False)]


class PolicyUnmetError(WardflowError):
    """The table as a whole falls short of the policy, so no part of it can be released."""


class MondrianPolicy(BaseModel):
    """The role of each column and the privacy models. A column without a role is never released."""

    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)

    method: Literal["mondrian"] = "mondrian"
    quasi_identifiers: list[str] = Field(min_length=1, max_length=MAX_QUASI_IDENTIFIERS)
    sensitive: list[str] = Field(default=[], max_length=MAX_SENSITIVE_COLUMNS)
    plain: list[str] = []
    target: str | None = None

    k: int = Field(default=11, ge=2)
    l: int | None = Field(default=None, ge=2)
    diversity: Diversity = "distinct"
    t: float | None = Field(default=None, gt=0, lt=1)

    categorical: list[str] = []
    ordered: dict[str, list[str]] = {}
    hierarchies: dict[str, Path] = {}
    prefixes: list[str] = []

    weights: dict[str, Weight] = {}
    top_coding: bool = True
    effort: Effort = "best"

    @property
    def columns(self) -> list[str]:
        """Every column with a role."""
        return [*self.quasi_identifiers, *self.sensitive, *self.plain]

    @property
    def declared_categories(self) -> list[str]:
        """The columns that hold categories, whatever their type."""
        return [*self.categorical, *self.ordered, *self.hierarchies, *self.prefixes]

    @property
    def files(self) -> list[Path]:
        """The files that this policy refers to."""
        return list(self.hierarchies.values())

    def relative_to(self, folder: Path) -> Self:
        """A copy whose relative paths start at `folder`."""
        paths = {name: folder / path.expanduser() for name, path in self.hierarchies.items()}
        return self.model_copy(update={"hierarchies": paths})

    @model_validator(mode="after")
    def _check_roles(self) -> Self:
        _refuse_repeats(self.columns, "is given a role twice; a column has one role")
        if self.target is not None:
            labels = [*self.sensitive, *self.plain]
            _refuse_strangers("target", [self.target], labels, "a sensitive or plain column")
        if (self.l or self.t) and not self.sensitive:
            raise ValueError("l and t protect sensitive columns; name at least one")
        if self.diversity == "entropy" and not self.l:
            raise ValueError("entropy diversity needs l")
        return self

    @model_validator(mode="after")
    def _check_kinds(self) -> Self:
        for setting in ("categorical", "ordered"):
            _refuse_strangers(setting, list(getattr(self, setting)), self.columns, "released")
        for setting in ("hierarchies", "prefixes", "weights"):
            names = list(getattr(self, setting))
            _refuse_strangers(setting, names, self.quasi_identifiers, "a quasi-identifier")
        _refuse_repeats(
            [*self.ordered, *self.hierarchies, *self.prefixes],
            "may be only one of ordered, hierarchies and prefixes",
        )
        for name, order in self.ordered.items():
            if len(set(order)) < max(len(order), 2):
                raise ValueError(f'ordered: list two or more values of "{name}", each once')
        return self


def _refuse_repeats(names: list[str], rule: str) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise ValueError(f'column "{name}" {rule}')


def _refuse_strangers(setting: str, names: list[str], known: list[str], role: str) -> None:
    for name in names:
        if name not in known:
            raise ValueError(f'{setting}: column "{name}" is not {role}{closest(name, known)}')
