"""What an existing Airflow makes of the short file. Airflow is imported in a process of its own."""

import json
import subprocess
import sys

import pytest
from ruamel.yaml import YAML

from tests.airflow.running import environment, short_files
from tests.hospital import policy

PARSE = """
import json, sys
from airflow.dag_processing.dagbag import DagBag

bag = DagBag(sys.argv[1])
dags = {
    dag.dag_id: {
        "schedule": getattr(dag.timetable, "expression", type(dag.timetable).__name__),
        "limits": [dag.catchup, dag.max_active_runs, dag.dagrun_timeout.total_seconds() / 3600],
        "form": list(dag.params),
        "places": {task.task_id: [task.executor, task.queue] for task in dag.tasks},
    }
    for dag in bag.dags.values()
}
heavy = sorted({"torch", "duckdb", "great_expectations", "sklearn", "numba"} & set(sys.modules))
print(json.dumps({"dags": dags, "errors": " ".join(bag.import_errors.values()), "heavy": heavy}))
"""
FAIL = """
import json, traceback
from airflow.sdk.exceptions import AirflowTaskTimeout
from orchestration.failures import guarded
from pipeline.errors import TransientError

def failure(error):
    def work():
        try:
            int("MARK" + "ER")
        except ValueError:
            raise error
    try:
        guarded(work)()
    except Exception as raised:
        return [type(raised).__name__, raised.__context__ is None, traceback.format_exc()]

errors = [KeyError("MARK" + "ER"), AirflowTaskTimeout(), TransientError("down")]
print(json.dumps([failure(error) for error in errors]))
"""


def in_airflow(script, folder, **variables):
    finished = subprocess.run(
        [sys.executable, "-c", script, folder / "dags"],
        env=environment(AIRFLOW_HOME=str(folder), **variables),
        capture_output=True,
        text=True,
    )
    assert finished.returncode == 0, finished.stderr
    return json.loads(finished.stdout.splitlines()[-1])


@pytest.fixture
def parse(tmp_path):
    (tmp_path / "dags").mkdir()
    (tmp_path / "dags/wardflow.py").write_text(short_files()[0])

    def parse(airflow=None, **variables):
        """`airflow` is that section of wardflow.yaml; without it there is no home."""
        if airflow is not None:
            datasets = {
                "stays": {"mapping": "mimic4", "policy": policy()},
                "twins": {"mapping": "mimic4", "policy": policy("readmission_synthetic")},
            }
            settings = {"format": 1, "site": "a", "source": "env:UNSET", "datasets": datasets}
            YAML().dump(settings | {"airflow": airflow}, tmp_path / "wardflow.yaml")
            variables["WARDFLOW_HOME"] = str(tmp_path)
        return in_airflow(PARSE, tmp_path, **variables)

    return parse


def test_the_short_file_gives_every_dag_without_a_database_or_heavy_import(parse):
    found = parse({})

    assert found["errors"] == "" and found["heavy"] == []
    dags = found["dags"]
    assert {name: dag["schedule"] for name, dag in dags.items()} == {
        "wardflow_release_stays": "0 2 * * *",
        "wardflow_release_twins": "0 2 * * *",
        "wardflow_study": "NullTimetable",
        "wardflow_evaluation": "AssetOrTimeSchedule",
    }
    assert all(dag["limits"] == [False, 1, 20] for dag in dags.values())
    assert dags["wardflow_release_stays"]["form"] == ["as_of", "dry_run", "flush"]
    assert dags["wardflow_release_twins"]["form"] == ["as_of", "dry_run", "refit"]
    assert dags["wardflow_release_twins"]["places"]["protect"] == [None, "gpu-site"]


def test_a_central_airflow_needs_no_home(parse):
    found = parse(WARDFLOW_AIRFLOW='{"queues": ["gpu"]}', AIRFLOW__CORE__EXECUTOR="CeleryExecutor")

    assert {name: dag["places"] for name, dag in found["dags"].items()} == {
        "wardflow_evaluation": {"evaluate": ["CeleryExecutor", "gpu"]}
    }


def test_a_site_can_leave_out_the_evaluation_and_the_study(parse):
    found = parse({"evaluation": False, "study": False})

    assert sorted(found["dags"]) == ["wardflow_release_stays", "wardflow_release_twins"]


@pytest.mark.parametrize(
    ("notifier", "message"),
    [
        ("pathlib.Path", "is not an Airflow notifier"),
        ("airflow.providers.smtp.notifications.smtp.SmtpNotifier", "'to'"),
    ],
)
def test_a_wrong_notifier_shows_at_once(parse, notifier, message):
    assert message in parse({"notifiers": [{"class": notifier}]})["errors"]


def test_a_failed_task_quotes_no_value_and_is_retried_only_if_that_may_help(tmp_path):
    foreign, timeout, transient = in_airflow(FAIL, tmp_path)

    assert foreign[:2] == timeout[:2] == ["AirflowFailException", True]
    assert transient[:2] == ["TransientError", True]
    assert "MARKER" not in foreign[2] + timeout[2] + transient[2]
