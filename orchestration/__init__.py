"""What the DAGs and the plugin share. It is the only package that imports Airflow."""

import runpy

from pipeline.resources import bundled


def load_dags() -> None:
    """Call it from a file in any Airflow's DAG folder, and Wardflow's DAGs appear there."""
    for file in sorted(bundled("dags").glob("*.py")):
        runpy.run_path(str(file))
