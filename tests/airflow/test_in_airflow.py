"""The DAGs and the steward's pages in one `wardflow up`. One file, so that it starts only once."""

import csv
import json
import re
from contextlib import contextmanager

import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pytest
from ruamel.yaml import YAML

from pipeline.files.writing import replacing
from pipeline.postgres.cluster import Cluster
from pipeline.postgres.connecting import connect_adbc
from pipeline.release.key import load_key
from tests.airflow import wards
from tests.airflow.running import wait_for
from tests.airflow.stewarding import (
    approve_and_load,
    decide,
    evaluation_of,
    every_page,
    latest_release,
    log_in,
    notices,
    propose,
    warehouse_rows,
)
from tests.airflow.wards import FORMULA, MARKER, SCRIPT
from tests.hospital import rows, value


def test_a_steward_triggers_reads_and_approves_in_the_browser(airflow, site, page):
    dag = "wardflow_release_readmission"
    airflow.wait_for_dag(dag)
    log_in(page, airflow, f"/dags/{dag}")
    page.get_by_role("button", name="Trigger").first.click()
    page.get_by_text("Flush the pool").first.wait_for()
    page.get_by_role("dialog").get_by_role("button", name="Trigger").click()
    [run] = wait_for(lambda: airflow.runs(dag), "the run")
    assert run.finish().states["load"] == "skipped"
    release = latest_release(site, "readmission")
    assert f"waits for a steward: {airflow.url}/wardflow/releases/{release['id']}" in notices(site)
    assert warehouse_rows(site, "readmission") == 0

    page.get_by_role("link", name="Wardflow", exact=True).click()
    pages = page.frame_locator("iframe")
    pages.get_by_role("link", name="Review readmission").click()
    frame = pages.frame_locator("iframe")
    frame.get_by_text("Made with").wait_for()  # its last line
    report = frame.locator("main").inner_text()
    assert "Waiting for your decision" in report
    assert re.search(r"\nAGE\tCompleted years.*\tBlurred\t", report)
    assert re.search(r"\nREADMISSION_30_DAYS\t1 if.*\tUnchanged\t", report)
    with page.expect_download() as saved:
        pages.get_by_role("link", name="Save to keep or print").click()
    assert release["hash"] in saved.value.path().read_text()
    pages.get_by_label("Comment").fill("Read and agreed.")
    pages.get_by_role("button", name="Approve").click()
    pages.get_by_role("heading", name="Inbox").wait_for()

    airflow.runs(dag)[1].finish()
    assert warehouse_rows(site, "readmission") == release["rows"] > 2000
    approvals = "select actor, comment from ledger.audit where action = 'approved' and dataset = $1"
    assert rows(site.ledger, approvals, "readmission") == [
        {"actor": "maria", "comment": "Read and agreed."}
    ]
    evaluation = evaluation_of(airflow, "readmission")
    assert airflow.api(evaluation.path)["run_type"] == "asset_triggered"
    page.goto(f"{airflow.url}/wardflow/datasets/readmission")
    assert "has an AUC of 0." in page.locator("main").inner_text()


@pytest.fixture(scope="module")
def waiting(airflow, site):
    """The run that proposed a release of `guarded`, and that release."""
    return propose(airflow, site, "guarded")


def test_only_a_steward_reads_the_pages(airflow, waiting):
    _, release = waiting
    forged = airflow.client()
    forged.cookies["_token"] = "not.a.token"
    visitors = [airflow.client(), forged, airflow.client("admin"), airflow.client("maria")]
    for path in every_page(release, "guarded"):
        answers = [visitor.get(path) for visitor in visitors]
        assert [answer.status_code for answer in answers] == [303, 303, 403, 200], path
        assert not any(release["hash"][:12] in answer.text for answer in answers[:3])
    for path in ("docs", "redoc", "openapi.json"):
        assert airflow.client().get(f"/wardflow/{path}").status_code == 404


@pytest.mark.parametrize(
    ("login", "request_", "status"),
    [
        (None, {}, 401),
        ("admin", {}, 403),
        ("admin", {"decision": "reject"}, 403),
        ("maria", {"headers": {"Sec-Fetch-Site": "cross-site"}}, 403),
        ("maria", {"headers": {"Sec-Fetch-Site": "same-site"}}, 403),
        ("maria", {"headers": {"Origin": "http://elsewhere.invalid"}}, 403),
        ("maria", {"headers": {}}, 403),
        ("maria", {"content_hash": "0" * 64}, 400),
        ("maria", {"content_hash": ""}, 400),
        ("maria", {"comment": "x" * 2001}, 400),
    ],
)
def test_nobody_else_and_nothing_else_decides(airflow, site, waiting, login, request_, status):
    _, release = waiting
    assert decide(airflow.client(login), release, **request_).status_code == status
    assert latest_release(site, "guarded") == release


def run_with_validate_marked_successful(airflow, dataset):
    dag = f"wardflow_release_{dataset}"
    airflow.api(f"dags/{dag}", "PATCH", is_paused=True)
    run = airflow.trigger(dag)
    run.mark_successful("validate")
    airflow.api(f"dags/{dag}", "PATCH", is_paused=False)
    return run


def test_marking_tasks_successful_loads_nothing(airflow, site, waiting):
    run, release = waiting
    run.mark_successful("load")
    unapproved = run_with_validate_marked_successful(airflow, "guarded")
    unchecked = run_with_validate_marked_successful(airflow, "unchecked")

    assert unapproved.finish().states["load"] == "skipped"
    assert unchecked.finish("failed").states["load"] == "failed"
    assert latest_release(site, "guarded") == release
    assert warehouse_rows(site, "guarded") == warehouse_rows(site, "unchecked") == 0


def test_hostile_categories_and_comments_stay_text(airflow, site, page, command, tmp_path):
    _, rejected = propose(airflow, site, "hostile")
    own_origin = {"Origin": airflow.url}
    answer = decide(airflow.client("maria"), rejected, "reject", own_origin, comment=SCRIPT)
    assert answer.status_code == 303
    assert latest_release(site, "hostile")["state"] == "rejected"
    too_late = decide(airflow.client("maria"), rejected)
    assert too_late.status_code == 400 and "was not recorded" in too_late.text
    command("run", "hostile")
    release = latest_release(site, "hostile")
    approve_and_load(airflow, "hostile", release, comment=SCRIPT)
    assert decide(airflow.client("maria"), release).status_code == 303  # a second click
    assert len(airflow.runs("wardflow_release_hostile")) == 2
    assert value(site.warehouse, "select count(*) from hostile where unit = $1", SCRIPT) > 0

    log_in(page, airflow, "/wardflow/")
    showing_it = []
    for path in every_page(release, "hostile"):
        page.goto(airflow.url + path)
        assert page.locator("script").count() == 0
        showing_it += [path.split("/")[-1]] * (SCRIPT in page.locator("body").text_content())
    assert {"audit", "report"} <= set(showing_it)

    for options in ([], ["--features"]):
        command("export", "hostile", tmp_path / "out.csv", *options)
        cells = [
            cell
            for file in tmp_path.glob("*.csv")
            for row in csv.reader(file.read_text().splitlines())
            for cell in row
        ]
        assert any(FORMULA in cell for cell in cells)
        assert not any(cell.startswith("=") for cell in cells)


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


@pytest.fixture(scope="module")
def marked(airflow, site):
    """A run of `marked` that fails on a marked value. Its first release is loaded afterwards."""
    wards.write_stays(site.home / "marked", yes=MARKER)
    failed = airflow.trigger("wardflow_release_marked").finish("failed")
    assert MARKER in (site.home / "problems/marked.csv").read_text()
    wards.write_stays(site.home / "marked")
    _, release = propose(airflow, site, "marked")
    approve_and_load(airflow, "marked", release)
    assert warehouse_rows(site, "marked") == 400
    return failed


def test_later_nights_pool_flush_and_warn_without_a_steward(airflow, site, marked):
    dag, source = "wardflow_release_marked", site.home / "marked"
    wards.write_stays(source, 460)
    quiet = airflow.trigger(dag).finish()
    assert {task for task, state in quiet.states.items() if state != "skipped"} == {"prepare"}
    assert "60 records wait in the pool" in quiet.log()

    assert airflow.trigger(dag, flush=True).finish().states["load"] == "success"
    assert warehouse_rows(site, "marked") == 460

    warning = "A check of the source of marked raised a warning"
    assert warning not in notices(site)
    wards.write_stays(source, 400)
    airflow.trigger(dag).finish()
    assert warning in notices(site)


def test_markers_reach_no_log_xcom_or_notice(airflow, site, marked):
    assert marked.tasks["prepare"]["try_number"] == 1
    assert "marked.csv" in marked.log()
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


@contextmanager
def using_queues(airflow, site):
    tasks = {"wardflow_release_synthetic": "protect", "wardflow_evaluation": "evaluate"}

    def queues_in_use():
        return {airflow.api(f"dags/{dag}/tasks/{task}")["queue"] for dag, task in tasks.items()}

    def configure(queues):
        settings = site.settings
        settings["airflow"]["queues"] = queues
        with replacing(site.home / "wardflow.yaml") as draft:  # Airflow may read it at any moment
            YAML().dump(settings, draft)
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
