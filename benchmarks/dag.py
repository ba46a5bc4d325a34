"""A first release and a quiet night through `wardflow up`, beside the same on the command line."""

import json
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from datetime import date, datetime
from itertools import takewhile
from pathlib import Path

import httpx
from ruamel.yaml import YAML

from benchmarks.measure import measure_wardflow, parser, print_table
from benchmarks.nightly import NEW_STAYS, add_stays, make_home
from pipeline.demo.hospital import Hospital
from pipeline.postgres.cluster import Cluster
from pipeline.postgres.database import connect
from pipeline.release import releases, runs
from pipeline.steps.site import open_site

DATASET = "readmission"
DAG = f"/api/v2/dags/wardflow_release_{DATASET}"
WORK = (
    "first release, until it waits",
    "approval, until it is loaded",
    f"a night with {NEW_STAYS} new stays",
)


@contextmanager
def stewards_session(home: Path) -> Iterator[httpx.Client]:
    """Starts `wardflow up`, and logs in as its steward once the DAG is there."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = str(listener.getsockname()[1])
    command = [sys.executable, "-m", "pipeline", "up", "--json", "--home", home, "--port", port]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as up, ExitStack() as stack:
        stack.callback(up.terminate)
        printed = json.loads("".join(takewhile(lambda line: line != "}\n", up.stdout)) + "}")
        [name] = printed["stewards"]
        password = json.loads(Path(printed["passwords_file"]).read_text())[name]
        client = httpx.Client(base_url=printed["url"], timeout=600, trust_env=False)
        login = client.post("/auth/token", json={"username": name, "password": password})
        client.cookies["_token"] = login.raise_for_status().json()["access_token"]
        client.headers["Connection"] = "close"
        while not client.get(f"{DAG}/tasks").is_success:
            time.sleep(1)
        yield client


def seconds_until_the_run_ends(client: httpx.Client, since: float) -> float:
    """Airflow's own end time, so that polling can be rare and leave the run its cores."""
    while True:
        [run] = client.get(f"{DAG}/dagRuns?order_by=-id&limit=1").json()["dag_runs"]
        if run["state"] == "success":
            return datetime.fromisoformat(run["end_date"]).timestamp() - since
        if run["state"] == "failed":
            raise RuntimeError(f"The run {run['dag_run_id']} failed.")
        time.sleep(1)


def trigger(client: httpx.Client) -> float:
    start = time.time()
    client.post(f"{DAG}/dagRuns", json={"logical_date": None}).raise_for_status()
    return seconds_until_the_run_ends(client, start)


def approve(client: httpx.Client, home: Path) -> float:
    with open_site(home) as site:
        [release] = releases.find(site.ledger, DATASET, "waiting")
    client.get("/wardflow/").raise_for_status()  # a steward has the pages open before deciding
    start = time.time()
    client.post(
        f"/wardflow/releases/{release.id}/decision",
        data={"decision": "approve", "content_hash": release.content_hash},
        headers={"Sec-Fetch-Site": "same-origin"},
        follow_redirects=True,
    ).raise_for_status()
    return seconds_until_the_run_ends(client, start)


def require_one_release_and_a_quiet_night(home: Path) -> None:
    with open_site(home) as site:
        states = [release.state for release in releases.find(site.ledger, DATASET)]
        [night] = runs.recent(site.ledger, DATASET, 1)
    if (states, night.outcome) != (["loaded"], "nothing"):
        raise RuntimeError(f"The releases are {states}, and the night's outcome {night.outcome}.")


def compare(stays: int) -> Iterator[list]:
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        hospital, *stores = (
            stack.enter_context(Cluster(folder / name / "postgres").running())
            for name in ("hospital", "cli", "dag")
        )
        source = hospital.ensure_database("hospital")
        with connect(source, "the hospital") as database:
            Hospital.create(database, stays, date.today(), seed=1)
        cli, dag = (make_home(store.folder.parent, store, source, "best") for store in stores)
        nothing_else_runs = {"schedule": None, "airflow": {"evaluation": False}}
        settings = dag / "wardflow.yaml"
        YAML().dump(YAML().load(settings) | nothing_else_runs, settings)

        # The commands run while Airflow is down, so that it takes nothing from them.
        commands = [measure_wardflow(step, "--home", cli) for step in ("run", "approve")]
        with stewards_session(dag) as client:
            through_airflow = [trigger(client), approve(client, dag)]
            add_stays(source)
            through_airflow.append(trigger(client))
        commands.append(measure_wardflow("run", "--home", cli))

        for home in (cli, dag):
            require_one_release_and_a_quiet_night(home)
        for work, seconds, command in zip(WORK, through_airflow, commands, strict=True):
            yield [stays, work, seconds, command.wall_seconds, seconds / command.wall_seconds]


def main(argv: list[str] | None = None) -> None:
    options = parser(__doc__)
    options.add_argument("--stays", type=int, nargs="+", default=[10_000, 1_000_000])
    given = options.parse_args(argv)
    print_table(
        "The whole job through Airflow",
        ["Stays", "Work", "DAG, wall s", "Command line, wall s", "Ratio"],
        (row for stays in ([2000] if given.quick else given.stays) for row in compare(stays)),
    )


if __name__ == "__main__":
    main()
