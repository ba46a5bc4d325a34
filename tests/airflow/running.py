"""Starts `wardflow up` and other servers, and talks to Airflow as its users do."""

import json
import os
import re
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import httpx
import psutil

from pipeline.launch.processes import Processes

ROOT = Path(__file__).parents[2]
PATIENCE = 600  # seconds; a busy machine is slow, and that is no failure


def short_files():
    """The DAG file and the plugin file that the operations page gives an existing Airflow."""
    return re.findall(r"```py\n(.*?)```", (ROOT / "docs/operations.md").read_text(), re.DOTALL)


def wait_for(find, what):
    deadline = time.monotonic() + PATIENCE
    while not (found := find()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.5)
    return found


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def environment(**variables):
    """Without whatever Airflow or Wardflow the developer has set up."""
    inherited = {k: v for k, v in os.environ.items() if not k.startswith(("AIRFLOW", "WARDFLOW"))}
    return inherited | {"PYTHONPATH": str(ROOT), "OMP_NUM_THREADS": "1"} | variables


@contextmanager
def airflow_commands(folder, **variables):
    """Call `start` or `run` on it for each command of an Airflow whose home is `folder`."""
    folder.mkdir(exist_ok=True)
    processes = Processes(folder, environment(AIRFLOW_HOME=str(folder), **variables))
    try:
        yield processes
    finally:
        processes.stop()


@dataclass
class Airflow:
    url: str
    passwords: dict
    process: psutil.Popen | None = None

    def __post_init__(self):
        self.admin = self.client("admin")

    def client(self, login=None):
        client = httpx.Client(base_url=self.url, timeout=PATIENCE, trust_env=False)
        client.headers["Connection"] = "close"
        if login:
            credentials = {"username": login, "password": self.passwords[login]}
            answer = client.post("/auth/token", json=credentials).raise_for_status()
            client.cookies["_token"] = answer.json()["access_token"]
        return client

    def api(self, path, method="GET", **body):
        answer = self.admin.request(method, f"/api/v2/{path}", json=body or None)
        assert answer.is_success, answer.text
        return answer.json()

    def wait_for_dag(self, dag):
        def is_parsed():
            assert not self.api("importErrors")["import_errors"]
            return self.admin.get(f"/api/v2/dags/{dag}/tasks").is_success

        wait_for(is_parsed, dag)

    def trigger(self, dag, **form):
        self.wait_for_dag(dag)
        run = self.api(f"dags/{dag}/dagRuns", "POST", logical_date=None, conf=form)
        return DagRun(self, dag, run["dag_run_id"])

    def reparse(self, dag):
        token = self.api(f"dags/{dag}")["file_token"]
        self.api(f"parseDagFile/{token}", "PUT")

    def runs(self, dag):
        found = self.api(f"dags/{dag}/dagRuns?order_by=id")["dag_runs"]
        return [DagRun(self, dag, run["dag_run_id"]) for run in found]


@dataclass
class DagRun:
    airflow: Airflow
    dag: str
    id: str

    @property
    def path(self):
        return f"dags/{self.dag}/dagRuns/{self.id}"

    @property
    def tasks(self):
        found = self.airflow.api(f"{self.path}/taskInstances")["task_instances"]
        return {task["task_id"]: task for task in found}

    @property
    def states(self):
        return {name: task["state"] for name, task in self.tasks.items()}

    def outcome(self):
        def ended():
            return {self.airflow.api(self.path)["state"]} & {"success", "failed"}

        return wait_for(ended, self.path).pop()

    def finish(self, expected="success"):
        assert self.outcome() == expected, self.log()
        return self

    def log(self):
        tried = [(name, task["try_number"]) for name, task in self.tasks.items()]
        logs = [
            self.airflow.api(f"{self.path}/taskInstances/{name}/logs/{attempt}")["content"]
            for name, attempts in tried
            for attempt in range(1, attempts + 1)
        ]
        lines = [line for log in logs for line in log]
        errors = [error["exc_value"] for line in lines for error in line.get("error_detail", [])]
        return "\n".join(errors + [line["event"] for line in lines])

    def mark_successful(self, task):
        self.airflow.api(f"{self.path}/taskInstances/{task}", "PATCH", new_state="success")


@contextmanager
def up(home, **variables):
    command = [sys.executable, "-m", "pipeline", "up", "--json", "--home", home]
    process = psutil.Popen(
        [*command, "--port", str(free_port())],
        stdout=subprocess.PIPE,
        text=True,
        env=environment(**variables),
    )
    try:
        printed = json.loads("".join(_up_to_the_closing_brace(process.stdout)))
        passwords = json.loads(Path(printed["passwords_file"]).read_text())
        yield Airflow(printed["url"], passwords, process)
    finally:
        with suppress(psutil.NoSuchProcess):
            process.send_signal(signal.SIGTERM)
        process.communicate()


def _up_to_the_closing_brace(lines):
    for line in lines:
        yield line
        if line.startswith("}"):
            return
