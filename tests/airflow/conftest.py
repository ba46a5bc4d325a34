"""One hospital and one running Airflow for all the tests here. Each test has its own dataset."""

import shutil

import pytest
from playwright.sync_api import sync_playwright

from pipeline.demo.home import MAPPING
from tests.airflow import wards
from tests.airflow.running import PATIENCE, free_port, up
from tests.hospital import make_site, policy

FLAT_DATASETS = ("guarded", "unchecked", "hostile", "marked", "studied", "elsewhere")


@pytest.fixture(scope="session")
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


@pytest.fixture(scope="session")
def celery():
    """The variables that Airflow and its workers share. Redis runs only while a test needs it."""
    redis = f"redis://127.0.0.1:{free_port()}/0"
    return {
        "AIRFLOW__CORE__EXECUTOR": "LocalExecutor,CeleryExecutor",
        "AIRFLOW__CELERY__BROKER_URL": redis,
        "AIRFLOW__CELERY__RESULT_BACKEND": redis,
    }


@pytest.fixture(scope="session")
def connections(site):
    return {"AIRFLOW_CONN_HOSPITAL": site.source, "AIRFLOW_CONN_LEDGER": site.ledger}


@pytest.fixture(scope="session")
def airflow(site, celery, connections):
    with up(site.home, **celery, **connections) as running:
        yield running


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
