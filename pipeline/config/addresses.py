"""Where a database or source is. Secrets are referred to, never written in the file."""

import os
import re
from collections.abc import Callable
from typing import Annotated

from pydantic import AfterValidator

from pipeline.errors import WardflowError

Connections = Callable[[str], str]
"""Gives the URL of an Airflow connection from its id."""

_HOLDS_PASSWORD = re.compile(r"://[^/@:]*:[^@]+@|(^|[?&;\s])(password|pwd)=", re.IGNORECASE)


def _without_password(address: str) -> str:
    if _HOLDS_PASSWORD.search(address):
        raise ValueError(
            "keep passwords out of this file: put the URL in an environment variable and "
            "write env:ITS_NAME here"
        )
    return address


Address = Annotated[str, AfterValidator(_without_password)]


def connection_from_environment(connection_id: str) -> str:
    """Outside Airflow, a connection is read from the variable that Airflow itself would read."""
    return _variable(f"AIRFLOW_CONN_{connection_id.upper()}")


def reveal(address: str, connections: Connections = connection_from_environment) -> str:
    """Follow `env:NAME` or `connection:ID`. Anything else stands for itself."""
    kind, _, name = address.partition(":")
    if kind == "env":
        return _variable(name)
    return connections(name) if kind == "connection" else address


def _variable(name: str) -> str:
    if not os.environ.get(name):
        raise WardflowError(f"The environment variable {name} is not set. Set it to the URL.")
    return os.environ[name]
