"""A home's own Airflow: scheduler, API server and DAG processor, on loopback."""

import fcntl
import http.client
import json
import logging
import socket
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from pipeline.config.home import Home
from pipeline.errors import WardflowError
from pipeline.launch.environment import LOOPBACK, address, airflow_environment
from pipeline.launch.logins import Login, ensure_logins, first_steward
from pipeline.launch.processes import Processes, end_leftovers
from pipeline.postgres.cluster import Cluster

log = logging.getLogger(__name__)
_START_SECONDS = 600


@dataclass(frozen=True)
class Instance:
    url: str
    logins: list[Login]
    passwords_file: Path
    processes: Processes

    def serve_forever(self) -> None:
        while True:
            self.processes.require_alive()
            time.sleep(1)


@contextmanager
def running_airflow(home: Home, port: int) -> Iterator[Instance]:
    stewards = home.load_settings().stewards or [first_steward()]
    folder = home.folder("airflow")
    with ExitStack() as resources:
        resources.enter_context(_alone(home))
        end_leftovers(folder)
        _require_free(port)
        passwords_file = folder / "passwords.json"
        logins = ensure_logins(stewards, passwords_file)
        cluster = resources.enter_context(Cluster(home.cluster_folder).running())
        database = cluster.ensure_database("airflow")
        environment = airflow_environment(home, database, port, logins, passwords_file)
        processes = Processes(folder, environment)
        resources.callback(processes.stop)

        log.info("Preparing Airflow's database")
        processes.run("db", "migrate")
        log.info("Starting Airflow; its logs are in %s", folder)
        processes.start("api-server")
        _require_sound_dags(processes, home)
        processes.start("dag-processor")
        _wait_until_healthy(processes, port, "dag_processor")
        # Only now, since a task that is already due fails without the API server.
        processes.start("scheduler", "--skip-serve-logs")
        _wait_until_healthy(processes, port, "scheduler")
        yield Instance(address(port), logins, passwords_file, processes)


@contextmanager
def _alone(home: Home) -> Iterator[None]:
    with (home.folder("airflow") / "up.lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise WardflowError(
                f"`wardflow up` is already running for {home.path}. Use that one, or stop it first."
            ) from None
        yield


def _require_free(port: int) -> None:
    try:
        socket.create_server((LOOPBACK, port)).close()
    except OSError:
        raise WardflowError(f"Port {port} is not free. Choose another with --port.") from None


def _require_sound_dags(processes: Processes, home: Home) -> None:
    """Airflow would start without the DAGs, and nobody would be told that no night runs."""
    try:
        processes.run("dags", "list-import-errors", "--local", "--output", "json")
    except WardflowError:
        with suppress(ValueError, LookupError):
            errors = json.loads(processes.log_of("dags").read_text().splitlines()[-1])
            cause = errors[0]["error"].strip().splitlines()[-1].partition(": ")[2]
            raise WardflowError(
                f"Airflow cannot make DAGs from {home.settings_file}: {cause}"
            ) from None
        raise


def _wait_until_healthy(processes: Processes, port: int, component: str) -> None:
    deadline = time.monotonic() + _START_SECONDS
    while not is_healthy(port, component):
        processes.require_alive()
        if time.monotonic() > deadline:
            raise WardflowError(f"Airflow did not start in {_START_SECONDS} seconds. See its logs.")
        time.sleep(0.5)


def is_healthy(port: int, component: str) -> bool:
    try:
        with closing(http.client.HTTPConnection(LOOPBACK, port, timeout=10)) as connection:
            connection.request("GET", "/api/v2/monitor/health")
            return json.load(connection.getresponse())[component]["status"] == "healthy"
    except (OSError, http.client.HTTPException, ValueError):
        return False
