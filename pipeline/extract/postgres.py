"""PostgreSQL through ADBC, which turns a binary COPY straight into Arrow."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property

import adbc_driver_postgresql
import pyarrow as pa
from adbc_driver_manager import AdbcConnection, AdbcStatement, Error

from pipeline.errors import WardflowError
from pipeline.extract.source import (
    NAME,
    Relation,
    Source,
    broken_off,
    read_failure,
    subquery,
)
from pipeline.extract.workspace import identifier
from pipeline.postgres.connecting import connection_string
from pipeline.postgres.failures import connection_failure
from pipeline.resources import read_sql

_BEGIN = [
    "begin isolation level repeatable read read only",
    "set client_encoding = 'UTF8'",
    "set lock_timeout = '5min'",
]
# An error in the middle of a stream comes without its SQLSTATE, so its wording has to tell.
_TRANSIENT = ("canceling statement", "could not serialize", "deadlock", "out of memory", "snapshot")
_WITHOUT_VALUES = re.compile(
    r"permission denied for [\w ]+|cannot execute .* read-only transaction|division by zero"
    r"|invalid input syntax for type \w+|more than one row"
)
_AS_THEY_ARE = (pa.types.is_integer, pa.types.is_float64, pa.types.is_boolean, pa.types.is_string)


class PostgresSource(Source):
    def __init__(self, url: str) -> None:
        try:
            self._database = adbc_driver_postgresql.connect(connection_string(url, NAME))
            self._connection = AdbcConnection(self._database)
            for command in _BEGIN:
                self._execute(command)
        except Error as error:
            raise connection_failure(url, NAME, str(error)) from None
        self._schemas: dict[str, pa.Schema] = {}

    def tables(self) -> list[str]:
        return list(self._quoted_tables)

    def columns(self, relation: Relation) -> list[str]:
        return self._schema(relation).names

    def read(
        self, relation: Relation, columns: Sequence[str], limit: int | None = None
    ) -> pa.RecordBatchReader:
        known = self._schema(relation)
        fields = [known.field(name) for name in columns]
        mark = relation.files.decimal
        selected = ", ".join(f"{_select(f, mark)} as {identifier(f.name)}" for f in fields)
        query = f"select {selected} from {self._from(relation)} limit {limit or 'all'}"
        schema = pa.schema((field.name, _delivered(field.type)) for field in fields)
        return pa.RecordBatchReader.from_batches(schema, self._batches(query, schema))

    def close(self) -> None:
        with suppress(RuntimeError):  # a reader that was abandoned still holds its statement
            self._connection.close()
            self._database.close()

    @cached_property
    def _quoted_tables(self) -> dict[str, str]:
        with self._query(read_sql("harmonize/postgres_tables"), quotes_data=False) as reader:
            return {row["name"]: row["quoted"] for row in reader.read_all().to_pylist()}

    def find_table(self, relation: Relation) -> str:
        # A table on the search path is listed by its bare name, but may be asked for in full.
        full = {quoted.replace('"', "").lower(): n for n, quoted in self._quoted_tables.items()}
        names = [full.get(name.lower(), name) for name in relation.names]
        return super().find_table(Relation(names))

    def _from(self, relation: Relation) -> str:
        if relation.query:
            return subquery(relation.query)
        return self._quoted_tables[self.find_table(relation)]

    def _schema(self, relation: Relation) -> pa.Schema:
        origin = self._from(relation)
        if origin not in self._schemas:
            # The account may be allowed the mapped columns only, so nothing is executed.
            with self._statement(f"select * from {origin}", quotes_data=False) as statement:
                handle = statement.execute_schema()
                self._schemas[origin] = pa.Schema._import_from_c(handle.address)
        return self._schemas[origin]

    def _batches(self, query: str, schema: pa.Schema) -> Iterator[pa.RecordBatch]:
        with self._query(query, quotes_data=True) as reader:
            for batch in reader:
                yield batch.cast(schema)

    @contextmanager
    def _query(self, query: str, quotes_data: bool) -> Iterator[pa.RecordBatchReader]:
        with self._statement(query, quotes_data) as statement:
            stream, _ = statement.execute_query()
            with pa.RecordBatchReader._import_from_c(stream.address) as reader:
                yield reader

    @contextmanager
    def _statement(self, query: str, quotes_data: bool) -> Iterator[AdbcStatement]:
        """After a failure the snapshot lives on, so that a dry run can try the other tables."""
        try:
            self._execute("savepoint attempt")
            with AdbcStatement(self._connection) as statement:
                statement.set_sql_query(query)
                yield statement
        except (Error, OSError, pa.ArrowException) as error:
            try:
                self._execute("rollback to attempt")
            except Error:
                raise broken_off() from None
            raise _explained(str(error), quotes_data) from None

    def _execute(self, command: str) -> None:
        with AdbcStatement(self._connection) as statement:
            statement.set_sql_query(command)
            statement.execute_update()


def _explained(message: str, quotes_data: bool) -> WardflowError:
    cause = message.partition("ERROR:")[2].strip().partition("\n")[0]
    if cause.startswith(_TRANSIENT):
        return broken_off()
    if not quotes_data:
        return WardflowError(f"the database refuses it: {cause}")
    harmless = _WITHOUT_VALUES.match(cause)
    return read_failure(harmless[0] if harmless else None)


def _is_time(kind: pa.DataType) -> bool:
    return pa.types.is_date(kind) or pa.types.is_timestamp(kind)


def _delivered(kind: pa.DataType) -> pa.DataType:
    return kind if _is_time(kind) or any(test(kind) for test in _AS_THEY_ARE) else pa.string()


def _select(field: pa.Field, decimal_mark: str | None) -> str:
    name = identifier(field.name)
    if _is_time(field.type):
        return f"case when isfinite({name}) then {name} end"  # Arrow has no infinite date
    is_numeric = getattr(field.type, "type_name", None) == "numeric"
    if decimal_mark == "," and (is_numeric or pa.types.is_float32(field.type)):
        # It joins the source's text, which is read by that mark.
        return f"replace(trim_scale({name}::numeric)::text, '.', ',')"
    # NUMERIC, UUID and the like arrive as opaque bytes unless the server spells them out.
    return f"{name}::text" if _delivered(field.type) == pa.string() else name
