"""The typed form of `wardflow.yaml`."""

import hashlib
import json
import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from croniter import croniter
from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    field_validator,
    model_validator,
)

from pipeline.anonymize.policy import MondrianPolicy
from pipeline.config.addresses import Address
from pipeline.config.airflow import AirflowSettings
from pipeline.errors import WardflowError, closest
from pipeline.synthesize.policy import SynthesisPolicy

Policy = MondrianPolicy | SynthesisPolicy
_WAREHOUSE_COLUMNS = {"site", "release_id", "group_id", "copies", "copies_index"}
_SYSTEM_COLUMNS = {"tableoid", "xmin", "cmin", "xmax", "cmax", "ctid"}  # PostgreSQL's own
_LONGEST_COLUMN_NAME = 59  # PostgreSQL's 63 bytes, less "_min"


def check_name(name: str) -> str:
    """Names become views, folders and DAG ids. `_v2` is how the warehouse marks a version."""
    if not re.fullmatch(r"[a-z][a-z0-9_]{0,49}", name) or re.search(r"_v\d+$", name):
        raise ValueError(
            "use up to 50 lower-case letters, digits and underscores, starting with a letter "
            "and not ending like _v2"
        )
    return name


Name = Annotated[str, AfterValidator(check_name)]


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Pool(Section):
    """New records wait until there are `size` of them or the oldest has waited `days`."""

    size: int = Field(default=2000, ge=1)
    days: int = Field(default=30, ge=0)


class Refit(Section):
    """A generator is refitted at most every `days`, once the table has grown by `growth`."""

    days: int = Field(default=30, ge=1)
    growth: float = Field(default=0.1, gt=0)


class Dataset(Section):
    mapping: str
    table: Literal["readmission", "diagnoses"] = "readmission"
    source: Address | None = None
    policy: Policy = Field(discriminator="method")
    one_row_per_patient: bool = False
    pool: Pool = Pool()
    refit: Refit = Refit()

    @property
    def is_synthetic(self) -> bool:
        return isinstance(self.policy, SynthesisPolicy)

    def policy_digest(self) -> str:
        """Changes with the policy's meaning, its hierarchy files included."""
        meaning = self.policy.model_dump(mode="json", exclude_defaults=True)
        meaning |= {"table": self.table, "method": self.policy.method, "k": self.policy.k}
        if isinstance(self.policy, MondrianPolicy):
            meaning["hierarchies"] = {
                column: _file_digest(path) for column, path in self.policy.hierarchies.items()
            }
        return hashlib.sha256(json.dumps(meaning, sort_keys=True).encode()).hexdigest()

    @field_validator("policy", mode="before")
    @classmethod
    def _is_mondrian_by_default(cls, policy: Any) -> Any:
        return {"method": "mondrian", **policy} if isinstance(policy, dict) else policy

    @model_validator(mode="after")
    def _can_be_released(self) -> Self:
        if self.table == "diagnoses" and not self.is_synthetic:
            raise ValueError("diagnoses are released only through synthesis; set method: tabddpm")
        for column in self.policy.columns:
            is_reserved = column.lower() in _WAREHOUSE_COLUMNS or column in _SYSTEM_COLUMNS
            if is_reserved or len(column.encode()) > _LONGEST_COLUMN_NAME:
                raise ValueError(
                    f'the warehouse cannot hold a column named "{column}", as it is reserved or '
                    f"over {_LONGEST_COLUMN_NAME} bytes long; rename it in the mapping"
                )
        return self


def _file_digest(path: Path) -> str:
    if not path.is_file():
        raise WardflowError(f"The hierarchy file {path} does not exist. Correct the policy's path.")
    return hashlib.sha256(path.read_bytes()).hexdigest()


class Settings(Section):
    format: Literal[1]
    site: Name
    source: Address
    ledger: Address | None = None
    warehouse: Address | None = None
    opt_outs: Path | None = None
    stewards: list[str] = []
    schedule: str | None = "0 2 * * *"
    work_days: float = Field(default=7, ge=1)
    airflow: AirflowSettings = AirflowSettings()
    datasets: dict[Name, Dataset] = Field(min_length=1)

    @field_validator("schedule")
    @classmethod
    def _is_cron(cls, schedule: str | None) -> str | None:
        if schedule is not None and not croniter.is_valid(schedule):
            raise ValueError('use cron\'s notation, such as "0 2 * * *" for 02:00 every night')
        return schedule

    def dataset(self, name: str) -> Dataset:
        if name not in self.datasets:
            raise WardflowError(
                f'There is no dataset "{name}"{closest(name, self.datasets)}. '
                f"wardflow.yaml has: {', '.join(self.datasets)}."
            )
        return self.datasets[name]
