"""A hospital and its running Airflow, for one module. Each test has its own dataset."""

import shutil
import subprocess
from contextlib import ExitStack

import pytest
from playwright.sync_api import sync_playwright

from pipeline.demo.home import MAPPING
from pipeline.resources import bundled
from tests.airflow import wards
from tests.airflow.running import PATIENCE, airflow_commands, free_port, up
from tests.hospital import make_site, policy

FLAT_DATASETS = ("guarded", "unchecked", "hostile", "marked", "studied", "elsewhere")


@pytest.fixture(scope="module")
def site(tmp_path_factory, new_database):
    site = make_site(tmp_path_factory.mktemp("home"), new_database, stays=3000)
    simulated = {"mapping": str(MAPPING), "policy": policy()}
    notifier = {
        "class": "tests.airflow.notifier.FileNotifier",
        "arguments": {"file": str(site.home / "notices"), "line": "{{ notice.text }}"},
    }
    site.configure(
        source="connection:hospital",
        ledger="connection:ledger",
        stewards=["maria"],
        schedule=None,
        airflow={
            "notifiers": [notifier],
            "retries": 1,
            "retry_minutes": 0.01,
            "evaluation_schedule": None,
        },
        datasets={
            "readmission": simulated,
            "offline": simulated | {"source": f"postgresql://@/gone?host={site.home}"},
            "synthetic": simulated | {"policy": policy("readmission_synthetic")},
            "diabetes": {
                "source": new_database(),
                "mapping": "diabetes130",
                "policy": policy("diabetes130"),
            },
            **{name: wards.dataset(site.home / name) for name in FLAT_DATASETS},
        },
    )
    return site


@pytest.fixture(scope="module")
def celery():
    """Starts Redis, and gives the variables that Airflow and its workers share."""
    port = free_port()
    command = ["redis-server", "--bind", "127.0.0.1", "--port", str(port), "--save", ""]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as redis:
        yield {
            "AIRFLOW__CORE__EXECUTOR": "LocalExecutor,CeleryExecutor",
            "AIRFLOW__CELERY__BROKER_URL": f"redis://127.0.0.1:{port}/0",
            "AIRFLOW__CELERY__RESULT_BACKEND": f"redis://127.0.0.1:{port}/0",
        }
        redis.terminate()


@pytest.fixture(scope="module")
def connections(site):
    return {"AIRFLOW_CONN_HOSPITAL": site.source, "AIRFLOW_CONN_LEDGER": site.ledger}


@pytest.fixture(scope="module")
def airflow(site, celery, connections):
    with up(site.home, **celery, **connections) as running:
        yield running


@pytest.fixture
def workers(airflow, site, celery, connections, tmp_path):
    """Two Celery workers. Each has a folder of its own, where its tasks' logs appear."""
    common = celery | {
        "AIRFLOW__CORE__DAGS_FOLDER": str(bundled("dags")),
        "AIRFLOW__CORE__EXECUTION_API_SERVER_URL": f"{airflow.url}/execution/",
    }
    knowledge = {
        "gpu-site": connections | {"WARDFLOW_HOME": str(site.home)},
        "gpu": {"WARDFLOW_WAREHOUSE": site.warehouse},
    }
    with ExitStack() as stack:
        for queue, known in knowledge.items():
            worker = stack.enter_context(airflow_commands(tmp_path / queue, **common, **known))
            options = f"--queues {queue} --concurrency 1 --skip-serve-logs --without-mingle"
            worker.start("celery", "worker", *options.split(), "--without-gossip")
        yield lambda queue: {
            f"{log.parts[-4]} {log.parts[-2]}" for log in (tmp_path / queue).rglob("attempt=*.log")
        }


@pytest.fixture
def command(site, connections, wardflow, monkeypatch):
    """Runs a wardflow command on the hospital's home, and returns its figures."""
    for name, url in connections.items():
        monkeypatch.setenv(name, url)
    return lambda *arguments: wardflow(*arguments, "--home", site.home, "--json").figures


@pytest.fixture
def page():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1280, "height": 860})
        page.set_default_timeout(PATIENCE * 1000)
        yield page
        browser.close()
