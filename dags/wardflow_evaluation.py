"""The central evaluation. This Airflow's loads start it at once; its timer finds other sites'."""

from airflow.sdk import DAG, AssetOrTimeSchedule, CronTriggerTimetable, task

from orchestration import central_tasks
from orchestration.deployment import airflow_settings
from orchestration.wiring import WAREHOUSE, dag_arguments, on_queue


def schedule(cron: str | None) -> AssetOrTimeSchedule | list:
    if cron is None:
        return [WAREHOUSE]
    timer = CronTriggerTimetable(cron, timezone="UTC")
    return AssetOrTimeSchedule(timetable=timer, assets=[WAREHOUSE])


settings = airflow_settings()
if settings.evaluation:
    with DAG(
        "wardflow_evaluation",
        description="Score each dataset that has changed in the warehouse, and store its model.",
        schedule=schedule(settings.evaluation_schedule),
        **dag_arguments(settings),
    ):
        task(**on_queue("gpu", settings))(central_tasks.evaluate)()
