"""What this Airflow process knows: a hospital's home or none, its connections and its address."""

import os
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from airflow.sdk import Connection, conf
from airflow.sdk.exceptions import AirflowNotFoundException
from pydantic import ValidationError

from pipeline.config.airflow import HOME_VARIABLE, SETTINGS_VARIABLE, AirflowSettings
from pipeline.config.home import Home
from pipeline.config.settings import Settings
from pipeline.errors import WardflowError

if TYPE_CHECKING:
    from pipeline.steps.site import Site

PAGES = "/wardflow"


def home() -> Home | None:
    """None in the central zone."""
    path = os.environ.get(HOME_VARIABLE)
    return Home(Path(path)) if path else None


def site_settings() -> Settings | None:
    return found.load_settings() if (found := home()) else None


def airflow_settings() -> AirflowSettings:
    if settings := site_settings():
        return settings.airflow
    try:
        return AirflowSettings.model_validate_json(os.environ.get(SETTINGS_VARIABLE) or "{}")
    except ValidationError as error:
        first = error.errors()[0]
        place = ": ".join([SETTINGS_VARIABLE, *map(str, first["loc"])])
        raise WardflowError(f"{place}: {first['msg']}. See docs/operations.md.") from None


def open_home() -> AbstractContextManager["Site"]:
    from pipeline.steps.site import open_site

    if not (found := home()):
        raise WardflowError(
            f"This Airflow process has no hospital's home. Set {HOME_VARIABLE} to the folder "
            "that holds wardflow.yaml."
        )
    return open_site(found.path, connection_url)


def connection_url(connection_id: str) -> str:
    try:
        return Connection.get(connection_id).get_uri()
    except AirflowNotFoundException:
        raise WardflowError(
            f'Airflow has no connection "{connection_id}". Add it under Admin > Connections, '
            f"or set AIRFLOW_CONN_{connection_id.upper()} to its URL."
        ) from None


def release_dag_id(dataset: str) -> str:
    return f"wardflow_release_{dataset}"


def link(path: str) -> str:
    """The address of one of Airflow's pages, in full if Airflow knows its own."""
    return (conf.get("api", "base_url", fallback=None) or "").rstrip("/") + path


def local_path(path: str) -> str:
    """The same without the host, which stays whatever the browser used."""
    return urlsplit(link(path)).path
