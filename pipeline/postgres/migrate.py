"""Brings the ledger or the warehouse to this version's format, with the scripts in `sql/`."""

from typing import Any, Literal

from pipeline.errors import WardflowError
from pipeline.postgres.connecting import connection_settings
from pipeline.postgres.database import Database
from pipeline.resources import bundled, read_sql

Store = Literal["ledger", "warehouse"]


def migrate(database: Database, store: Store) -> None:
    """Quick when there is nothing to do, since every step calls it."""
    formats = sorted(path.stem for path in (bundled("sql") / store / "migrations").glob("*.py"))
    stamp = f"wardflow_{store}_format"
    if database.value("select to_regclass($1) is not null", f"public.{stamp}"):
        found = database.value(f"select version_num from public.{stamp}")
        if found == formats[-1]:
            return
        if found not in formats:
            raise WardflowError(
                f"The {store} has format {found}, and this Wardflow knows formats up to "
                f"{formats[-1]}. Upgrade Wardflow."
            )
    with database.locked("migrate"):
        _upgrade(connection_settings(database.url, database.name), store, stamp)


def execute_script(name: str) -> None:
    """For migrations: run a SQL file as it is, with no parameter substitution."""
    from alembic import op

    op.get_bind().exec_driver_sql(read_sql(name), execution_options={"no_parameters": True})


def _upgrade(settings: dict[str, Any], store: Store, stamp: str) -> None:
    import psycopg2
    import sqlalchemy
    from alembic import command
    from alembic.config import Config

    config = Config()
    config.set_main_option("path_separator", "newline")
    for option, folder in (
        ("script_location", "alembic"),
        ("version_locations", f"{store}/migrations"),
    ):
        config.set_main_option(option, str(bundled("sql") / folder).replace("%", "%%"))
    engine = sqlalchemy.create_engine(
        "postgresql+psycopg2://",
        creator=lambda: psycopg2.connect(**settings),
        poolclass=sqlalchemy.NullPool,
    )
    try:
        with engine.begin() as connection:
            config.attributes.update(
                connection=connection, version_table=stamp, version_table_schema="public"
            )
            command.upgrade(config, "head")
    except sqlalchemy.exc.ProgrammingError as error:
        if not isinstance(error.orig, psycopg2.errors.InsufficientPrivilege):
            raise
        fix = {
            "ledger": "Make it the owner of the ledger's database.",
            "warehouse": "Have the database's owner, who needs CREATEROLE, run "
            "`wardflow warehouse setup`.",
        }[store]
        raise WardflowError(f"This role may not set up or upgrade the {store}. {fix}") from None
