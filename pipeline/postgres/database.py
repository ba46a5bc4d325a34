"""One ADBC connection that serves both small statements and bulk Arrow transfers."""

import logging
import re
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from typing import Any, TypeVar

import pyarrow as pa
from adbc_driver_manager import Error as DriverError
from adbc_driver_postgresql import dbapi
from pydantic import BaseModel
from pydantic_core import to_json

from pipeline.errors import TransientError, WardflowError
from pipeline.postgres.connecting import connect_adbc

log = logging.getLogger(__name__)
Model = TypeVar("Model", bound=BaseModel)

# Connection lost, deadlock, out of disk or memory, and server shutting down.
_PASSING_TROUBLE = re.compile("08|40|53|57")
_NOT_PERMITTED = "42501"
_CANCELLED = "57014"


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


class Database:
    """Statements take `$1`-style parameters and commit at once, except in a `transaction`."""

    def __init__(self, connection: dbapi.Connection, url: str, name: str) -> None:
        self._connection = connection
        self._in_transaction = False
        self.url = url
        self.name = name

    def execute(self, statement: str, *parameters: Any) -> None:
        with self._cursor() as cursor:
            # Unlike `execute`, this asks for no result and so accepts every kind of statement.
            cursor.executemany(statement, [parameters] if parameters else None)

    def table(self, query: str, *parameters: Any) -> pa.Table:
        with self._cursor() as cursor:
            cursor.execute(query, parameters or None)
            return cursor.fetch_arrow_table()

    def values(self, query: str, *parameters: Any) -> list[Any]:
        return self.table(query, *parameters).column(0).to_pylist()

    def value(self, query: str, *parameters: Any) -> Any:
        return next(iter(self.values(query, *parameters)), None)

    def models(self, model: type[Model], query: str, *parameters: Any) -> list[Model]:
        rows = self.values(f"with q as ({query}) select to_json(q)::text from q", *parameters)
        return [model.model_validate_json(row) for row in rows]

    def insert(self, table: str, returning: str = "true", **values: Any) -> Any:
        """Add one row. Values travel as JSON, which PostgreSQL casts to the columns' types."""
        names = ", ".join(values)
        return self.value(
            f"insert into {table} ({names}) select {names} "
            f"from json_populate_record(null::{table}, $1::json) returning {returning}",
            to_json(values, inf_nan_mode="null").decode(),
        )

    def update(self, table: str, id: int | str, **values: Any) -> None:
        names = ", ".join(values)
        self.execute(
            f"update {table} set ({names}) = (select {names} "
            f"from json_populate_record(null::{table}, $1::json)) where id = $2",
            to_json(values, inf_nan_mode="null").decode(),
            id,
        )

    def append(self, schema: str, table: str, rows: pa.Table) -> None:
        """Bulk insert. ADBC stores a mismatched type of equal width as garbage, hence the cast."""
        if not rows.num_rows:
            return
        names = ", ".join(map(quoted, rows.column_names))
        target = self.table(f"select {names} from {schema}.{quoted(table)} limit 0").schema
        place: dict[str, Any] = (
            {"temporary": True} if schema == "pg_temp" else {"db_schema_name": schema}
        )
        with self._cursor() as cursor:
            cursor.adbc_ingest(table, rows.cast(target), mode="append", **place)

    @contextmanager
    def transaction(self, commit: bool = True) -> Iterator[None]:
        """Inside another transaction, this simply joins it."""
        if self._in_transaction:
            yield
            return
        self.execute("begin")
        self._in_transaction = True
        try:
            yield
            self.execute("commit" if commit else "rollback")
        except BaseException:
            with suppress(DriverError, WardflowError):
                self.execute("rollback")
            raise
        finally:
            self._in_transaction = False

    @contextmanager
    def locked(self, name: str, shared: bool = False) -> Iterator[None]:
        """Hold an advisory lock, which a crash frees. It may be taken again by its holder."""
        call = f"{'_shared' if shared else ''}(hashtextextended($1, 0))"
        key = f"wardflow {name}"
        if not self.value(f"select pg_try_advisory_lock{call}", key):
            log.info("Waiting for another run that is using %s", self.name)
            self.execute(f"select pg_advisory_lock{call}", key)
        try:
            yield
        finally:
            with suppress(DriverError, WardflowError):
                self.execute(f"select pg_advisory_unlock{call}", key)

    @contextmanager
    def _cursor(self) -> Iterator[dbapi.Cursor]:
        try:
            with self._connection.cursor() as cursor:
                yield cursor
        except (DriverError, OSError) as error:
            state = getattr(error, "sqlstate", None)
            if state == _CANCELLED and "user request" in str(error):
                raise KeyboardInterrupt from None  # ADBC takes Ctrl-C, and cancels the statement
            if state == _NOT_PERMITTED:
                raise WardflowError(
                    f"This role lacks a privilege it needs in {self.name}. "
                    "docs/operations.md lists the roles."
                ) from None
            if _PASSING_TROUBLE.match(state) if state else not self._answers():
                raise TransientError(
                    f"The work was interrupted because {self.name} stopped answering or ran out "
                    "of space. Nothing is lost: run again once it is back."
                ) from None
            raise

    def _answers(self) -> bool:
        try:
            with self._connection.cursor() as cursor:
                cursor.executemany("select", None)
        except DriverError as error:
            return bool(error.sqlstate)
        return True


@contextmanager
def connect(url: str, name: str) -> Iterator[Database]:
    """`name` is what messages call it, such as "the ledger"."""
    with closing(connect_adbc(url, name)) as connection:
        yield Database(connection, url, name)
