import csv

import pytest

from tests.airflow.running import wait_for
from tests.airflow.stewarding import (
    approve_and_load,
    decide,
    evaluation_of,
    latest_release,
    notices,
    propose,
    warehouse_rows,
)
from tests.airflow.wards import FORMULA, SCRIPT
from tests.hospital import rows, value


def log_in(page, airflow, path):
    page.goto(airflow.url + path)
    page.locator("input[name=username]").fill("maria")
    page.locator("input[name=password]").fill(airflow.passwords["maria"])
    page.locator("button[type=submit]").click()
    page.wait_for_url(airflow.url + path)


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
    assert "Waiting for your decision" in pages.frame_locator("iframe").locator("main").inner_text()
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


def every_page(release, dataset):
    own = f"releases/{release['id']}"
    paths = ["", "audit", f"datasets/{dataset}", own, f"{own}/report", f"reports/{release['id']}"]
    return [f"/wardflow/{path}" for path in paths]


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
    command("run", "hostile")
    release = latest_release(site, "hostile")
    approve_and_load(airflow, "hostile", release, comment=SCRIPT)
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
