"""The `airflow:` section of `wardflow.yaml`, and the variables that tell Airflow about a home."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

HOME_VARIABLE = "WARDFLOW_HOME"
SETTINGS_VARIABLE = "WARDFLOW_AIRFLOW"  # this section as JSON, for an Airflow that has no home
FIRST_STEWARD_VARIABLE = "WARDFLOW_FIRST_STEWARD"  # counts only while `stewards` is empty

Queue = Literal["gpu-site", "gpu"]
Occasion = Literal["failed", "waiting", "warning"]


class Notifier(BaseModel):
    """One of Airflow's notifier classes, with the arguments to make it with."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    path: str = Field(alias="class")
    arguments: dict[str, Any] = {}
    when: list[Occasion] = ["failed", "waiting", "warning"]


class AirflowSettings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    queues: list[Queue] = []  # those that have a Celery worker
    notifiers: list[Notifier] = []
    retries: int = Field(default=3, ge=0)
    retry_minutes: float = Field(default=5, gt=0)
    task_hours: float = Field(default=6, gt=0)
    run_hours: float = Field(default=20, gt=0)
    evaluation: bool = True
    evaluation_schedule: str | None = "17 * * * *"
    study: bool = True
