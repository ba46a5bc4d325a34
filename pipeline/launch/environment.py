"""Airflow's configuration, as environment variables."""

import os
from collections.abc import Mapping
from pathlib import Path

from pipeline.config.airflow import FIRST_STEWARD_VARIABLE, HOME_VARIABLE
from pipeline.config.home import Home
from pipeline.launch.logins import Login, first_steward
from pipeline.resources import bundled

LOOPBACK = "127.0.0.1"

_DEFAULTS = {
    "core.executor": "LocalExecutor",
    "core.parallelism": "4",
    "core.default_timezone": "system",
    "core.dags_are_paused_at_creation": "false",
    "core.min_serialized_dag_update_interval": "0",
    "dag_processor.parsing_processes": "1",
    "api.instance_name": "Wardflow",
    "api.enable_swagger_ui": "false",  # its page loads scripts from the internet
    "logging.colored_console_log": "false",
    # These would write megabytes a day about nothing.
    "dag_processor.print_stats_interval": "0",
    "logging.namespace_levels": (
        "http.access=WARNING airflow.serialization=WARNING airflow.models.dag=WARNING"
    ),
}


def airflow_environment(
    home: Home, database_url: str, port: int, logins: list[Login], passwords_file: Path
) -> dict[str, str]:
    """The user's own AIRFLOW__ variables beat the defaults, but not what keeps it private."""
    folder, url = home.folder("airflow"), address(port)
    fixed = {
        "core.dags_folder": bundled("dags"),
        "core.plugins_folder": bundled("plugins"),
        "core.load_examples": "false",
        "core.execution_api_server_url": f"{url}/execution/",
        "core.auth_manager": (
            "airflow.api_fastapi.auth.managers.simple.simple_auth_manager.SimpleAuthManager"
        ),
        "core.simple_auth_manager_all_admins": "false",
        "core.simple_auth_manager_users": ",".join(f"{x.name}:{x.airflow_role}" for x in logins),
        "core.simple_auth_manager_passwords_file": passwords_file,
        "database.sql_alchemy_conn": database_url.replace("postgresql:", "postgresql+psycopg2:", 1),
        "api.host": LOOPBACK,
        "api.port": port,
        "api.base_url": url,
        "scheduler.enable_health_check": "false",
    }
    no_proxy = os.environ.get("no_proxy") or os.environ.get("NO_PROXY")
    return {
        **_variables(_DEFAULTS),
        **os.environ,
        **_variables(fixed),
        "AIRFLOW_HOME": str(folder),
        "AIRFLOW_CONFIG": str(folder / "airflow.cfg"),
        HOME_VARIABLE: str(home.path),
        FIRST_STEWARD_VARIABLE: first_steward(),
        "no_proxy": ",".join(filter(None, [no_proxy, LOOPBACK])),
    }


def address(port: int) -> str:
    return f"http://{LOOPBACK}:{port}"


def _variables(options: Mapping[str, object]) -> dict[str, str]:
    return {f"AIRFLOW__{k.replace('.', '__').upper()}": str(v) for k, v in options.items()}
