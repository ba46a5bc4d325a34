"""What to say when a connection fails. It needs no driver, so other databases use it too."""

import re

from pipeline.errors import TransientError, WardflowError

_REFUSALS = {
    r'authentication|password|Access denied|Login failed|role "|permitted': (
        "it refuses the user or the password. Correct them"
    ),
    r"pg_hba|permission denied for|is not allowed to connect": (
        "it does not admit this user from this machine. Ask its administrator"
    ),
    r'database ".*" does not exist|Unknown database': (
        "there is no such database. Correct its name in the URL"
    ),
    r"certificate|does not support SSL": "TLS could not be set up. Check sslmode and certificates",
}


def connection_failure(url: str, name: str, cause: str) -> WardflowError:
    """`name` is what messages call it, such as "the ledger".

    A driver's `cause` may quote part of a mistyped password, so it is never repeated.
    """
    server = _server(url)
    described = f"{name} ({server})" if server else name
    for pattern, refusal in _REFUSALS.items():
        if re.search(pattern, cause):
            return WardflowError(f"Cannot log in to {described}: {refusal}.")
    if re.search(r"invalid (integer|port|\w+ value)", cause):
        return malformed_url(name)
    return TransientError(
        f"Cannot reach {described}. Check that it is running and, if it cannot be reached from "
        "this machine alone, the host and port in its URL."
    )


def malformed_url(name: str) -> WardflowError:
    return WardflowError(
        f"The address of {name} is malformed. Write it as in postgresql://user@host:5432/database, "
        "with any @ : / ? or % in a password percent-encoded."
    )


def _server(url: str) -> str | None:
    """The URL without its user, password and parameters."""
    if not (parts := re.match(r"([\w+]+://)(.*)", url)):
        return None
    rest = re.split(r"[?&;](?i:password|pwd|odbc_connect)=", parts[2])[0]
    return parts[1] + rest.rpartition("@")[2].partition("?")[0]
