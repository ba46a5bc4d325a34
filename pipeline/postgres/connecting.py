"""Opens PostgreSQL connections, with errors that name the server and never the password."""

import re

import psycopg2
from adbc_driver_manager import Error as DriverError
from adbc_driver_postgresql import dbapi
from psycopg2.extensions import make_dsn, parse_dsn

from pipeline.errors import TransientError, WardflowError

# Without these, a server that vanishes from the network would hang a run for hours.
_PATIENCE = {"connect_timeout": "10", "keepalives_idle": "60", "tcp_user_timeout": "120000"}
_REFUSED = re.compile("authentication|password|does not exist|pg_hba|permission denied|permitted")


def connection_settings(url: str, name: str) -> dict[str, str]:
    """libpq's keywords for a URL. `name` is what messages call it, such as "the ledger"."""
    try:
        return _PATIENCE | parse_dsn(re.sub(r"^postgres(ql)?\+\w+:", "postgresql:", url))
    except psycopg2.ProgrammingError:
        raise WardflowError(
            f"The address of {name} is not a PostgreSQL URL. Write it as "
            "postgresql://user@host:5432/database, with special characters percent-encoded."
        ) from None


def connect_adbc(url: str, name: str) -> dbapi.Connection:
    """A connection in autocommit mode."""
    settings = connection_settings(url, name)
    try:
        return dbapi.connect(make_dsn(**settings), autocommit=True)
    except DriverError as error:
        cause = str(error).split("Failed to connect: ")[-1].splitlines()[0].rstrip(".")
        if _REFUSED.search(cause):
            raise WardflowError(f"Cannot log in to {name}: {cause}. Check its URL.") from None
        raise TransientError(
            f"Cannot reach {name}: {cause}. Check that it is running and that its URL is right."
        ) from None
