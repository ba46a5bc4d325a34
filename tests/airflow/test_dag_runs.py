import json
import subprocess
from contextlib import ExitStack, contextmanager
from urllib.parse import urlsplit

import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pytest

from pipeline.postgres.cluster import Cluster
from pipeline.postgres.connecting import connect_adbc
from pipeline.release.key import load_key
from pipeline.resources import bundled
from tests.airflow import wards
from tests.airflow.running import airflow_commands, wait_for
from tests.airflow.stewarding import (
    approve_and_load,
    evaluation_of,
    latest_release,
    notices,
    propose,
    warehouse_rows,
)
from tests.airflow.wards import MARKER
from tests.hospital import rows, value


def test_diabetes_130_goes_from_postgresql_to_the_warehouse(shared, airflow, site):
    download = pyarrow.csv.read_csv(shared / "data/diabetes130/diabetic_data.csv.gz")
    url = site.settings["datasets"]["diabetes"]["source"]
    with connect_adbc(url, "the source") as source, source.cursor() as cursor:
        cursor.adbc_ingest("diabetic_data", download)

    _, release = propose(airflow, site, "diabetes")
    approve_and_load(airflow, "diabetes", release)

    totals = 'select count(*) as stays, sum("READMISSION_30_DAYS")::bigint as again from diabetes'
    assert rows(site.warehouse, totals) == [{"stays": 100_114, "again": 11_357}]
    # A class is made of whole groups, and the ledger tells which encounters each group holds.
    released = pd.DataFrame(
        rows(
            site.warehouse,
            "select group_id, count(*) as stays, count(distinct to_jsonb(d) - "
            "'READMISSION_30_DAYS') as classes from diabetes d group by 1 order by 1",
        )
    )
    members = pd.DataFrame(
        rows(site.ledger, "select * from ledger.members where release = $1", release["number"])
    )
    hashes = load_key(site.home / "key").encounters(download["encounter_id"].cast(pa.string()))
    members["patient_nbr"] = members["encounter"].map(pd.Series(download["patient_nbr"], hashes))
    patients = members.groupby("group_id")["patient_nbr"]
    assert set(released["classes"]) == {1}
    assert patients.count().to_list() == released["stays"].to_list()
    assert patients.nunique().min() >= 11


def test_only_a_passing_failure_is_retried_and_it_is_notified(airflow, site):
    run = airflow.trigger("wardflow_release_offline").finish("failed")

    assert run.tasks["prepare"]["try_number"] == 2
    assert "cannot be reached" in run.log()
    wait_for(lambda: "A run of wardflow_release_offline failed" in notices(site), "the notice")
    assert notices(site).count("wardflow_release_offline failed") == 1


def test_markers_reach_no_log_xcom_or_notice(airflow, site):
    wards.write_stays(site.home / "marked", yes=MARKER)
    failed = airflow.trigger("wardflow_release_marked").finish("failed")
    assert failed.tasks["prepare"]["try_number"] == 1
    assert "marked.csv" in failed.log()
    assert MARKER in (site.home / "problems/marked.csv").read_text()
    wards.write_stays(site.home / "marked")
    _, release = propose(airflow, site, "marked")
    approve_and_load(airflow, "marked", release)
    assert warehouse_rows(site, "marked") == 400

    logs = "".join(log.read_text() for log in (site.home / "airflow").rglob("*.log"))
    assert "marked: extracting" in logs
    assert MARKER not in logs + notices(site)
    metadata = Cluster(site.home / "postgres").url("airflow")
    for table in rows(
        metadata, "select tablename::text from pg_tables where schemaname = 'public'"
    ):
        query = f"""select count(*) from "{table["tablename"]}" t where t::text like '%{MARKER}%'"""
        assert value(metadata, query) == 0, table
    xcoms = rows(metadata, "select value::text from xcom where key = 'ledger_run'")
    assert xcoms and all(isinstance(json.loads(xcom["value"]), int) for xcom in xcoms)


def test_a_dry_run_and_a_study_leave_reports_and_release_nothing(airflow, site):
    ledger = "select count(*) from ledger.releases where dataset = 'studied'"
    dry_run = airflow.trigger("wardflow_release_studied", dry_run=True, as_of="2020-01-31")
    form = {"k": "5, 20", "quasi_identifiers": ["age, ward"], "synthesis": False}
    study = airflow.trigger("wardflow_study", dataset="studied", **form)
    dry_run.finish()
    study.finish()

    assert value(site.ledger, ledger) == warehouse_rows(site, "studied") == 0
    assert MARKER not in study.log()
    maria = airflow.client("maria")
    listing = maria.get("/wardflow/datasets/studied").text
    assert "for the night of 2020-01-31" in listing
    [report] = site.home.glob("reports/study-studied-*.html")
    assert f"/wardflow/reports/{report.stem}" in listing
    page = maria.get(f"/wardflow/reports/{report.stem}").text
    assert "400" in page and "<script" not in page and MARKER not in page


@pytest.fixture
def workers(airflow, site, celery, connections, tmp_path):
    """Redis and two Celery workers. Each has a folder of its own, where its tasks' logs appear."""
    common = celery | {
        "AIRFLOW__CORE__DAGS_FOLDER": str(bundled("dags")),
        "AIRFLOW__CORE__EXECUTION_API_SERVER_URL": f"{airflow.url}/execution/",
    }
    knowledge = {
        "gpu-site": connections | {"WARDFLOW_HOME": str(site.home)},
        "gpu": {"WARDFLOW_WAREHOUSE": site.warehouse},
    }
    port = str(urlsplit(celery["AIRFLOW__CELERY__BROKER_URL"]).port)
    with ExitStack() as stack:
        redis = ["redis-server", "--bind", "127.0.0.1", "--port", port, "--save", ""]
        server = stack.enter_context(subprocess.Popen(redis, stdout=subprocess.DEVNULL))
        stack.callback(server.terminate)
        for queue, known in knowledge.items():
            worker = stack.enter_context(airflow_commands(tmp_path / queue, **common, **known))
            options = f"--queues {queue} --concurrency 1 --skip-serve-logs --without-mingle"
            worker.start("celery", "worker", *options.split(), "--without-gossip")
        yield lambda queue: {
            f"{log.parts[-4]} {log.parts[-2]}" for log in (tmp_path / queue).rglob("attempt=*.log")
        }


@contextmanager
def using_queues(airflow, site):
    tasks = {"wardflow_release_synthetic": "protect", "wardflow_evaluation": "evaluate"}

    def queues_in_use():
        return {airflow.api(f"dags/{dag}/tasks/{task}")["queue"] for dag, task in tasks.items()}

    def configure(queues):
        site.configure(airflow=site.settings["airflow"] | {"queues": queues})
        for dag in tasks:
            airflow.reparse(dag)
        wait_for(lambda: queues_in_use() == set(queues or ["default"]), "the new queues")

    for run in airflow.runs("wardflow_evaluation"):
        run.finish()
    configure(["gpu-site", "gpu"])
    try:
        yield
    finally:
        configure([])


def release_a_new_generator(airflow, site):
    for _ in range(4):  # the gate is a statistical test, and now and then stops a sound generator
        run = airflow.trigger("wardflow_release_synthetic", refit=True)
        if run.outcome() == "success" or run.states["validate"] != "failed":
            break
    run.finish()
    release = latest_release(site, "synthetic")
    approve_and_load(airflow, "synthetic", release)
    return release


def test_synthesis_and_evaluation_run_locally_until_their_queues_have_workers(
    airflow, site, workers
):
    release_a_new_generator(airflow, site)
    assert evaluation_of(airflow, "synthetic").tasks["evaluate"]["queue"] == "default"
    assert workers("gpu-site") == workers("gpu") == set()

    scored = (
        "select count(*) from wardflow.evaluations "
        "where view_name = 'synthetic' and basis = 'trained and tested on synthetic rows'"
    )
    with using_queues(airflow, site):
        release = release_a_new_generator(airflow, site)
        wait_for(lambda: value(site.warehouse, scored) == 2, "the second evaluation")
        airflow.runs("wardflow_evaluation")[-1].finish()

    assert warehouse_rows(site, "synthetic") == release["rows"]
    assert workers("gpu-site") == {"dag_id=wardflow_release_synthetic task_id=protect"}
    assert workers("gpu") == {"dag_id=wardflow_evaluation task_id=evaluate"}


def test_the_evaluation_finds_a_load_that_this_airflow_did_not_make(airflow, site, command):
    command("run", "elsewhere")
    command("approve", "elsewhere", "--by", "maria", "--no-evaluate")

    airflow.trigger("wardflow_evaluation").finish()  # as its timer does
    assert evaluation_of(airflow, "elsewhere")
    assert airflow.trigger("wardflow_evaluation").finish().states == {"evaluate": "skipped"}
