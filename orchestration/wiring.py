"""The arguments that every DAG shares, and where the heavy tasks run."""

from datetime import timedelta
from functools import partial
from typing import Any

from airflow.sdk import Asset, conf

from orchestration import notices
from pipeline.config.airflow import AirflowSettings, Queue

WAREHOUSE = Asset("wardflow_warehouse", group="wardflow")


def dag_arguments(settings: AirflowSettings) -> dict[str, Any]:
    for notifier in settings.notifiers:
        notices.build(notifier)  # a mistake shows now, not on the night that a run fails
    return {
        "catchup": False,
        # Every run reads the whole source as it is now, so there is nothing to backfill.
        "allowed_run_types": ["scheduled", "manual", "asset_triggered", "operator_triggered"],
        "max_active_runs": 1,
        "dagrun_timeout": timedelta(hours=settings.run_hours),
        "on_failure_callback": partial(notices.run_failed, settings),
        "tags": ["wardflow"],
        "default_args": {
            "owner": "wardflow",
            "execution_timeout": timedelta(hours=settings.task_hours),
            "retries": settings.retries,
            "retry_delay": timedelta(minutes=settings.retry_minutes),
            "retry_exponential_backoff": 2.0,
        },
    }


def on_queue(queue: Queue, settings: AirflowSettings) -> dict[str, Any]:
    """A task's arguments for that queue if it has a worker, else for running with the others."""
    executors = conf.getlist("core", "executor")
    celery = next((name for name in executors if name.endswith("CeleryExecutor")), None)
    if celery is None:
        return {"queue": queue}  # only a label: the local executor runs every queue
    if queue not in settings.queues:
        return {}
    return {"queue": queue, "executor": celery.partition(":")[0]}
