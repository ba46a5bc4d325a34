"""The compose file, and what its containers run, as far as that goes without an engine."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from pipeline.demo.home import MAPPING
from pipeline.launch.instance import is_healthy
from tests.airflow.running import ROOT, Airflow, airflow_commands, environment, free_port, wait_for
from tests.airflow.stewarding import decide

ONE_OFF = {"airflow-setup", "hospital-setup", "warehouse-setup"}


def compose_config(env_file, *options):
    command = ["docker-compose", "--env-file", env_file, "--profile", "gpu", "config", *options]
    return subprocess.run(command, cwd=ROOT, env=environment(), capture_output=True, text=True)


@pytest.fixture(scope="module")
def env_file(tmp_path_factory):
    file = tmp_path_factory.mktemp("compose") / "env"
    subprocess.run([ROOT / "deploy/make-env", file], check=True)
    return file


@pytest.fixture(scope="module")
def secrets(env_file):
    return dict(line.split("=", 1) for line in env_file.read_text().splitlines())


@pytest.fixture(scope="module")
def services(env_file):
    checked = compose_config(env_file, "--format", "json")
    assert checked.returncode == 0, checked.stderr
    return json.loads(checked.stdout)["services"]


def test_there_are_no_default_secrets(env_file, secrets):
    assert "run deploy/make-env" in compose_config(os.devnull, "--quiet").stderr
    assert len(set(secrets.values())) == len(secrets) > 10
    assert env_file.stat().st_mode & 0o077 == 0
    before = env_file.read_text()
    subprocess.run([ROOT / "deploy/make-env", env_file], check=True)
    assert env_file.read_text() == before


def test_the_central_worker_gets_nothing_of_the_hospital(services, secrets):
    worker = services["gpu"]
    known = {name for name, secret in secrets.items() if secret in json.dumps(worker)}

    assert known == {"EVALUATOR_PASSWORD", "REDIS_PASSWORD"}
    assert "WARDFLOW_HOME" not in worker["environment"]
    assert [volume["source"] for volume in worker["volumes"]] == ["evaluation-logs"]
    for other in ("hospital-db", "ledger", "airflow-db"):
        assert not set(worker["networks"]) & set(services[other]["networks"])
    assert not set(services["gpu-site"]["networks"]) & set(services["warehouse"]["networks"])


def test_servers_have_health_checks_private_ports_and_their_devices(services):
    assert {name for name, service in services.items() if "healthcheck" not in service} == ONE_OFF
    ports = [port for service in services.values() for port in service.get("ports", [])]
    assert {port["host_ip"] for port in ports} == {"127.0.0.1"}
    for name in ("gpu", "gpu-site"):
        [device] = services[name]["deploy"]["resources"]["reservations"]["devices"]
        assert (services[name]["profiles"], device["capabilities"]) == (["gpu"], ["gpu"])


def test_the_setup_scripts_give_a_fab_login_that_can_decide(
    services, secrets, new_database, wardflow, monkeypatch, tmp_path
):
    hospital, ledger, warehouse, metadata = (new_database() for _ in range(4))
    home, port = tmp_path / "home", free_port()
    home.mkdir()
    settings = YAML(typ="safe").load(ROOT / "deploy/site/wardflow.yaml")
    for dataset in settings["datasets"].values():
        dataset["mapping"] = str(MAPPING)
    YAML().dump(settings, home / "wardflow.yaml")
    connections = {
        "AIRFLOW_CONN_HOSPITAL": hospital.replace("//wardflow@", "//reader@"),
        "AIRFLOW_CONN_LEDGER": ledger,
        "AIRFLOW_CONN_WAREHOUSE": warehouse.replace("//wardflow@", "//loader@"),
    }
    here = connections | {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "HOSPITAL_OWNER": hospital,
        "WARDFLOW_WAREHOUSE_OWNER": warehouse,
        "WARDFLOW_HOME": str(home),
        "AIRFLOW__DATABASE__SQL_ALCHEMY_CONN": metadata.replace(":", "+psycopg2:", 1),
        "AIRFLOW__CORE__DAGS_FOLDER": str(ROOT / "dags"),
        "AIRFLOW__CORE__PLUGINS_FOLDER": str(ROOT / "plugins"),
        "AIRFLOW__API__BASE_URL": f"http://127.0.0.1:{port}",
    }
    for name in ONE_OFF:
        command = [word.replace("/opt", f"{ROOT}/deploy") for word in services[name]["command"]]
        variables = services[name]["environment"] | here | {"AIRFLOW_HOME": str(tmp_path / "air")}
        subprocess.run(command, env=environment(**variables), check=True)
    for name, url in connections.items():
        monkeypatch.setenv(name, url)
    proposed = wardflow("run", "readmission", "--home", home, "--json").figures["readmission"]
    release = {"id": proposed["release"]["id"], "hash": proposed["release"]["content_hash"]}

    with airflow_commands(tmp_path / "air", **services["api-server"]["environment"] | here) as air:
        air.run("dags", "reserialize")
        air.start("api-server", "--host", "127.0.0.1", "--port", str(port))
        wait_for(lambda: air.require_alive() or is_healthy(port, "metadatabase"), "the API server")
        passwords = {name: secrets[f"{name.upper()}_PASSWORD"] for name in ("admin", "steward")}
        airflow = Airflow(here["AIRFLOW__API__BASE_URL"], passwords)
        visitors = [airflow.client(), airflow.admin, airflow.client("steward")]

        assert [v.get("/wardflow/").status_code for v in visitors] == [303, 403, 200]
        assert [decide(v, release).status_code for v in visitors] == [401, 403, 303]
        [load] = airflow.runs("wardflow_release_readmission")
        assert load.id == f"approved__{release['id']}"
        assert "DAG is paused" in visitors[-1].get("/wardflow/").text
    wardflow("run", "readmission", "--home", home)
    assert "loaded" in wardflow("releases", "--home", home).out
