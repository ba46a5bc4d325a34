"""What a steward does in the pages, and what that should come to in the databases."""

from tests.airflow.running import wait_for
from tests.hospital import rows, value

SAME_ORIGIN = {"Sec-Fetch-Site": "same-origin"}


def log_in(page, airflow, path):
    page.goto(airflow.url + path)
    page.locator("input[name=username]").fill("maria")
    page.locator("input[name=password]").fill(airflow.passwords["maria"])
    page.locator("button[type=submit]").click()
    page.wait_for_url(airflow.url + path)


def every_page(release, dataset):
    own = f"releases/{release['id']}"
    paths = ["", "audit", f"datasets/{dataset}", own, f"{own}/report", f"reports/{release['id']}"]
    return [f"/wardflow/{path}" for path in paths]


def latest_release(site, dataset):
    query = (
        "select id, number, state, manifest ->> 'content_hash' as hash, "
        "(manifest ->> 'rows')::bigint as rows from ledger.releases "
        "where dataset = $1 order by number desc limit 1"
    )
    return rows(site.ledger, query, dataset)[0]


def propose(airflow, site, dataset):
    """Runs the dataset's DAG, whose first release then waits."""
    run = airflow.trigger(f"wardflow_release_{dataset}").finish()
    release = latest_release(site, dataset)
    assert release["state"] == "waiting"
    return run, release


def decide(client, release, decision="approve", headers=SAME_ORIGIN, **changes):
    form = {"decision": decision, "content_hash": release["hash"]} | changes
    return client.post(f"/wardflow/releases/{release['id']}/decision", data=form, headers=headers)


def approve_and_load(airflow, dataset, release, **changes):
    assert decide(airflow.client("maria"), release, **changes).status_code == 303
    return airflow.runs(f"wardflow_release_{dataset}")[-1].finish()


def warehouse_rows(site, dataset):
    exists = value(site.warehouse, "select to_regclass($1::text) is not null", dataset)
    return value(site.warehouse, f"select count(*) from {dataset}") if exists else 0


def evaluation_of(airflow, dataset):
    """The run of the central DAG that scored the dataset."""

    def find():
        ended = (run.finish() for run in reversed(airflow.runs("wardflow_evaluation")))
        return next((run for run in ended if f"{dataset}: Model" in run.log()), None)

    return wait_for(find, f"the evaluation of {dataset}")


def notices(site):
    file = site.home / "notices"
    return file.read_text() if file.exists() else ""
