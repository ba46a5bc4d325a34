"""Opens PostgreSQL connections, with errors that name the server and never the password."""

import re
from typing import TYPE_CHECKING

import psycopg2
from adbc_driver_manager import Error as DriverError
from psycopg2.extensions import make_dsn, parse_dsn

from pipeline.postgres.failures import connection_failure, malformed_url

if TYPE_CHECKING:
    from adbc_driver_postgresql.dbapi import Connection

# Without these, a server that vanishes from the network would hang a run for hours.
_PATIENCE = {"connect_timeout": "10", "keepalives_idle": "60", "tcp_user_timeout": "120000"}


def connection_settings(url: str, name: str) -> dict[str, str]:
    """libpq's keywords for a URL. `name` is what messages call it, such as "the ledger"."""
    try:
        return _PATIENCE | parse_dsn(re.sub(r"^postgres(ql)?\+\w+:", "postgresql:", url))
    except (psycopg2.ProgrammingError, UnicodeError):
        raise malformed_url(name) from None


def connection_string(url: str, name: str) -> str:
    return make_dsn(**connection_settings(url, name))


def connect_adbc(url: str, name: str) -> "Connection":
    """A connection in autocommit mode."""
    from adbc_driver_postgresql import dbapi  # slow to import, and a source does without it

    try:
        return dbapi.connect(connection_string(url, name), autocommit=True)
    except DriverError as error:
        raise connection_failure(url, name, str(error)) from None
