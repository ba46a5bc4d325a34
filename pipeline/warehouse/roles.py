"""Who may do what in the warehouse. The privileges themselves are in its migrations."""

from typing import Literal

from pipeline.errors import WardflowError
from pipeline.postgres.database import Database, quoted

Kind = Literal["site", "analyst", "evaluator"]


def is_set_up(warehouse: Database) -> bool:
    return warehouse.value("select to_regnamespace('wardflow') is not null")


def group_role(warehouse: Database, kind: Kind) -> str:
    return warehouse.value("select wardflow.role_name($1)", kind)


def has_role(warehouse: Database, kind: Kind) -> bool:
    return is_owner(warehouse) or warehouse.value(
        "select pg_has_role(wardflow.role_name($1), 'usage')", kind
    )


def is_owner(warehouse: Database) -> bool:
    return warehouse.value(
        "select pg_has_role(nspowner, 'usage') from pg_namespace where nspname = 'wardflow'"
    )


def add_login(warehouse: Database, login: str, kind: Kind, password: str | None = None) -> None:
    """Create the login unless it exists, and give it one kind of access."""
    if not warehouse.value("select exists (select from pg_roles where rolname = $1)", login):
        warehouse.execute(f"create role {quoted(login)} login")
    if password:
        literal = warehouse.value("select quote_literal($1::text)", password)
        warehouse.execute(f"alter role {quoted(login)} password {literal}")
    warehouse.execute(f"grant {quoted(group_role(warehouse, kind))} to {quoted(login)}")


def register_site(warehouse: Database, site: str, login: str) -> None:
    warehouse.execute(
        "insert into wardflow.sites (name, role) values ($1, $2) "
        "on conflict (name) do update set role = excluded.role",
        site,
        login,
    )


def require_site(warehouse: Database, site: str) -> None:
    """The owner of a warehouse, as in a hospital that runs its own, registers itself."""
    me = warehouse.value("select session_user::text")
    registered = warehouse.value("select role from wardflow.sites where name = $1", site)
    if registered is None and is_owner(warehouse):
        register_site(warehouse, site, me)
    elif registered != me:
        raise WardflowError(
            f'The warehouse does not let the role "{me}" load for the site "{site}". Check `site` '
            f"in wardflow.yaml, or have its owner run `wardflow warehouse add-site {site} {me}`."
        )
