import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.airflow.running import ROOT, environment, short_files

FIND = """
from airflow.dag_processing.dagbag import DagBag
from airflow.plugins_manager import get_plugin_info

print(*sorted(DagBag().dag_ids), *(plugin["name"] for plugin in get_plugin_info()))
"""


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed")
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-compile"]
    subprocess.run([*pip, "--target", folder, ROOT], check=True)
    return folder


@pytest.fixture
def python(installed, tmp_path):
    def run(*arguments, **variables):
        variables = environment(PYTHONPATH=str(installed), **variables)
        command = [sys.executable, *arguments]
        return subprocess.check_output(command, cwd=tmp_path, env=variables, text=True)

    return run


def test_the_wheel_carries_everything(installed, python):
    for folder in ("sql", "dags", "plugins"):
        found = python("-c", f"import pipeline.resources as r; print(r.bundled({folder!r}))")
        assert files_in(Path(found.strip())) == files_in(ROOT / folder)
        assert Path(found.strip()).is_relative_to(installed)
    assert files_in(installed / "orchestration") == files_in(ROOT / "orchestration")
    assert files_in(installed / "pipeline") >= files_in(ROOT / "pipeline")


def test_its_demo_runs_and_an_existing_airflow_picks_it_up(python, tmp_path):
    demo = json.loads(python("-m", "pipeline", "demo", "--stays", "300", "--json"))
    assert demo["datasets"]["readmission"]["releases"][0]["state"] == "loaded"

    for folder, text in zip(("dags", "plugins"), short_files(), strict=True):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "wardflow.py").write_text(text)
    homes = {"AIRFLOW_HOME": str(tmp_path), "WARDFLOW_HOME": str(tmp_path / ".wardflow")}
    found = python("-c", FIND, AIRFLOW__CORE__LOAD_EXAMPLES="false", **homes).splitlines()[-1]
    assert found == "wardflow_evaluation wardflow_release_readmission wardflow_study wardflow"


def files_in(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder) for path in files if "__pycache__" not in path.parts}
