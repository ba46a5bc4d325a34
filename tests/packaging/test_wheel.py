import json
import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_the_wheel_carries_everything_and_runs_outside_the_checkout(tmp_path):
    installed = tmp_path / "installed"
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-compile"]
    subprocess.run([*pip, "--target", installed, ROOT], check=True)

    def python(*arguments):
        environment = os.environ | {"PYTHONPATH": str(installed)}
        command = [sys.executable, *arguments]
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True)

    for folder in ("sql", "dags", "plugins"):
        found = python("-c", f"import pipeline.resources as r; print(r.bundled({folder!r}))")
        assert files_in(Path(found.strip())) == files_in(ROOT / folder)
        assert Path(found.strip()).is_relative_to(installed)
    assert files_in(installed / "orchestration") == files_in(ROOT / "orchestration")
    assert files_in(installed / "pipeline") >= files_in(ROOT / "pipeline")
    demo = json.loads(python("-m", "pipeline", "demo", "--stays", "300", "--json"))
    assert demo["datasets"]["readmission"]["releases"][0]["state"] == "loaded"


def files_in(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder) for path in files if "__pycache__" not in path.parts}
