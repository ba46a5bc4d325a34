"""`warehouse ...`: what the owner of a warehouse shared by several hospitals does."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated

import typer

from pipeline.cli.output import AsJson, show
from pipeline.errors import WardflowError

if TYPE_CHECKING:
    from pipeline.postgres.database import Database
    from pipeline.warehouse.roles import Kind

OWNER_VARIABLE = "WARDFLOW_WAREHOUSE_OWNER"
PASSWORD_VARIABLE = "WARDFLOW_NEW_PASSWORD"

app = typer.Typer()
owner = typer.Typer(
    help=f"Set up a shared warehouse and its logins. The owner's URL goes in {OWNER_VARIABLE}.",
    no_args_is_help=True,
)
app.add_typer(owner, name="warehouse")

Login = Annotated[
    str, typer.Argument(help=f"A PostgreSQL role. Its password is set from {PASSWORD_VARIABLE}.")
]


@owner.command()
def setup(as_json: AsJson = False) -> None:
    """Create the warehouse's tables and roles, or upgrade them."""
    with _as_owner():
        show({"ready": True}, ["The warehouse is ready."], as_json)


@owner.command()
def add_site(site: str, login: Login, as_json: AsJson = False) -> None:
    """Let a login load and withdraw one hospital's rows."""
    from pipeline.config.settings import check_name
    from pipeline.warehouse.roles import register_site

    try:
        check_name(site)
    except ValueError as error:
        raise WardflowError(f'"{site}" cannot name a site: {error}.') from None
    with _as_owner() as warehouse:
        register_site(warehouse, site, login)
        _add(warehouse, login, "site", as_json)


@owner.command()
def add_analyst(login: Login, as_json: AsJson = False) -> None:
    """Let a login read every dataset."""
    with _as_owner() as warehouse:
        _add(warehouse, login, "analyst", as_json)


@owner.command()
def add_evaluator(login: Login, as_json: AsJson = False) -> None:
    """Let a login read every dataset, and store scores and models."""
    with _as_owner() as warehouse:
        _add(warehouse, login, "evaluator", as_json)


def _add(warehouse: "Database", login: str, kind: "Kind", as_json: bool) -> None:
    from pipeline.warehouse.roles import add_login

    add_login(warehouse, login, kind, os.environ.get(PASSWORD_VARIABLE))
    show({"login": login, "role": kind}, [f"{login} now has the {kind} role."], as_json)


@contextmanager
def _as_owner() -> Iterator["Database"]:
    from pipeline.config.addresses import reveal
    from pipeline.postgres.database import connect
    from pipeline.postgres.migrate import migrate

    with connect(reveal(f"env:{OWNER_VARIABLE}"), "the warehouse") as warehouse:
        migrate(warehouse, "warehouse")
        with warehouse.transaction():
            yield warehouse
