"""Any other database that SQLAlchemy knows, streamed in batches of text."""

import sqlite3
from collections.abc import Iterator, Sequence
from decimal import Decimal
from functools import cached_property
from pathlib import Path

import pyarrow as pa
import sqlalchemy as sa

from pipeline.errors import WardflowError
from pipeline.extract.source import (
    NAME,
    Relation,
    Source,
    broken_off,
    read_failure,
    subquery,
)
from pipeline.files import FileOptions
from pipeline.files.numbers import written
from pipeline.postgres.failures import connection_failure, malformed_url

_BATCH_ROWS = 20_000
_MYSQL = [
    "set transaction isolation level repeatable read",
    "start transaction with consistent snapshot, read only",
]
_SNAPSHOTS = {
    "mysql": _MYSQL,
    "mariadb": _MYSQL,
    "sqlite": ["begin", "select count(*) from sqlite_master"],  # the first read takes the snapshot
    "oracle": ["set transaction read only"],
}
_ISOLATION = {"mssql": "SNAPSHOT"}
_FRACTIONAL = (float, Decimal)


class DatabaseSource(Source):
    def __init__(self, url: str) -> None:
        engine = _engine(url)
        dialect = engine.dialect.name
        try:
            self._connection = engine.connect().execution_options(no_parameters=True)
            if dialect not in _SNAPSHOTS:
                level = _ISOLATION.get(dialect, "SERIALIZABLE")
                self._connection.execution_options(isolation_level=level)
            for command in _SNAPSHOTS.get(dialect, ()):
                self._connection.exec_driver_sql(command).close()
        except sa.exc.DBAPIError as error:
            if "not a database" in str(error.orig):
                raise WardflowError(f"{url}: this is not a SQLite database.") from None
            raise connection_failure(url, NAME, str(error.orig)) from None
        self._quote = engine.dialect.identifier_preparer.quote

    def tables(self) -> list[str]:
        return self._tables

    def columns(self, relation: Relation) -> list[str]:
        try:
            query = f"select * from {self._from(relation)} where 1 = 0"
            with self._connection.exec_driver_sql(query) as result:
                return list(result.keys())
        except sa.exc.DBAPIError as error:
            if error.connection_invalidated:
                raise broken_off() from None
            raise WardflowError(f"the database refuses it: {error.orig}") from None

    def read(
        self, relation: Relation, columns: Sequence[str], limit: int | None = None
    ) -> pa.RecordBatchReader:
        origin = sa.text(self._from(relation).replace(":", r"\:"))
        query: sa.Select = sa.select(*map(sa.column, columns)).select_from(origin).limit(limit)
        schema = pa.schema((name, pa.string()) for name in columns)
        return pa.RecordBatchReader.from_batches(
            schema, self._batches(query, schema, relation.files)
        )

    def close(self) -> None:
        self._connection.close()

    @cached_property
    def _tables(self) -> list[str]:
        inspector = sa.inspect(self._connection)
        return inspector.get_table_names() + inspector.get_view_names()

    def _from(self, relation: Relation) -> str:
        if relation.query:
            return subquery(relation.query)
        try:
            return self._quote(self.find_table(relation))
        except WardflowError:
            # Tables in other schemas are not listed, so the database is left to judge the name.
            if "." not in relation.names[0]:
                raise
            return ".".join(map(self._quote, relation.names[0].split(".")))

    def _batches(
        self, query: sa.Select, schema: pa.Schema, options: FileOptions
    ) -> Iterator[pa.RecordBatch]:
        streaming = {"yield_per": _BATCH_ROWS, "no_parameters": False}
        try:
            with self._connection.execute(query, execution_options=streaming) as result:
                for rows in result.partitions(_BATCH_ROWS):
                    columns = [
                        [_text(c, options) for c in cells] for cells in zip(*rows, strict=True)
                    ]
                    yield pa.record_batch(columns, schema=schema)
        except sa.exc.DBAPIError as error:
            if error.connection_invalidated:
                raise broken_off() from None
            codes = [code for code in getattr(error.orig, "args", ()) if isinstance(code, int)]
            raise read_failure(f"error {codes[0]}" if codes else None) from None


def _engine(url: str) -> sa.Engine:
    try:
        parts = sa.make_url(url)
        if parts.get_backend_name() == "sqlite":
            return _sqlite(Path(parts.database or "").expanduser())
        if parts.drivername in ("mysql", "mariadb"):
            parts = parts.set(drivername=f"{parts.drivername}+pymysql")
        return sa.create_engine(parts, poolclass=sa.NullPool)
    except (ImportError, sa.exc.NoSuchModuleError):
        raise WardflowError(
            f"No driver is installed for {url.partition('://')[0]}:// URLs. "
            "Install its SQLAlchemy driver into Wardflow's environment."
        ) from None
    except (sa.exc.ArgumentError, ValueError):
        raise malformed_url(NAME) from None


def _sqlite(path: Path) -> sa.Engine:
    if not path.is_file():
        raise WardflowError(f"{path}: there is no such file.")
    uri = f"{path.absolute().as_uri()}?mode=ro"
    return sa.create_engine(
        "sqlite://",
        creator=lambda: sqlite3.connect(uri, uri=True, isolation_level=None),
        poolclass=sa.NullPool,
    )


def _text(cell: object, options: FileOptions) -> str | None:
    """Drivers disagree on types, and SQLite's vary from row to row. Text loses nothing."""
    if cell is None or isinstance(cell, str):
        return cell
    if isinstance(cell, bytes):
        return str(cell[0]) if len(cell) == 1 else cell.hex()  # BIT(1), or a binary key
    return written(cell, options) if isinstance(cell, _FRACTIONAL) else str(cell)
