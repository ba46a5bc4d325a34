"""The study, started by hand in Airflow: what each k and each set of quasi-identifiers costs."""

from airflow.sdk import DAG, Param, task

from orchestration import hospital_tasks
from orchestration.deployment import site_settings
from orchestration.wiring import dag_arguments, on_queue


def trigger_form(datasets: list[str]) -> dict[str, Param]:
    return {
        "dataset": Param(datasets[0], type="string", enum=datasets, title="Dataset"),
        "k": Param(
            None,
            type=["null", "string"],
            pattern=r"^[0-9]* *(, *[0-9]+ *)*$",
            title="Values of k",
            description="Such as 5, 11, 20. Empty means 2 to 30, and the policy's own.",
        ),
        "quasi_identifiers": Param(
            None,
            type=["null", "array"],
            items={"type": "string"},
            title="Sets of quasi-identifiers",
            description="One set a line, such as AGE, SEX. Empty means parts of the policy's own.",
        ),
        "max_auc_loss": Param(
            0.01, type="number", minimum=0, maximum=0.5, title="Most AUC that a policy may cost"
        ),
        "synthesis": Param(True, type="boolean", title="Try a synthetic table too"),
    }


settings = site_settings()
datasets = [name for name, d in settings.datasets.items() if d.policy.target] if settings else []
if settings and settings.airflow.study and datasets:
    with DAG(
        "wardflow_study",
        description="Compare policies on a dataset's source. Releases nothing.",
        schedule=None,
        params=trigger_form(datasets),
        **dag_arguments(settings.airflow),
    ):
        task(**on_queue("gpu-site", settings.airflow))(hospital_tasks.study)()
