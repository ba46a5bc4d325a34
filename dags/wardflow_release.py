"""One Airflow DAG for each dataset in wardflow.yaml: the nightly release."""

from airflow.sdk import DAG, Param, task

from orchestration import hospital_tasks
from orchestration.deployment import release_dag_id, site_settings
from orchestration.wiring import WAREHOUSE, dag_arguments, on_queue
from pipeline.config.settings import Dataset, Settings


def trigger_form(dataset: Dataset) -> dict[str, Param]:
    def switch(title: str, description: str) -> Param:
        return Param(False, type="boolean", title=title, description=description)

    form = {
        "as_of": Param(
            None,
            type=["null", "string"],
            format="date",
            title="As-of date",
            description="See nothing dated after this day. Empty means today.",
        ),
        "dry_run": switch("Dry run", "Write a report, and release nothing."),
    }
    if dataset.is_synthetic:
        return form | {"refit": switch("Refit", "Train a new generator now.")}
    return form | {"flush": switch("Flush the pool", "Release the waiting records now.")}


def release_dag(name: str, settings: Settings) -> None:
    dataset = settings.datasets[name]
    with DAG(
        release_dag_id(name),
        description=f"Extract, protect, check and load {name} ({dataset.policy.method}).",
        schedule=settings.schedule,
        params=trigger_form(dataset),
        **dag_arguments(settings.airflow),
    ):
        placement = on_queue("gpu-site", settings.airflow) if dataset.is_synthetic else {}
        prepare = task.branch(hospital_tasks.prepare)(name)
        protect = task(**placement)(hospital_tasks.protect)()
        validate = task(hospital_tasks.validate)()
        load = task(trigger_rule="none_failed", outlets=[WAREHOUSE])(hospital_tasks.load)()

        prepare >> protect >> validate >> load
        prepare >> load


if settings := site_settings():
    for name in settings.datasets:
        release_dag(name, settings)
