"""What every source offers, and the choice among them."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import pyarrow as pa

from pipeline.errors import TransientError, WardflowError, closest
from pipeline.files import FileOptions
from pipeline.files.header import match_name

if TYPE_CHECKING:
    from pipeline.extract.workspace import Workspace

NAME = "the source"
_SQLITE_FILES = (".sqlite", ".sqlite3", ".db")


@dataclass(frozen=True)
class Relation:
    """A table, under the first of `names` that exists, or else a query."""

    names: Sequence[str] = ()
    query: str | None = None
    files: FileOptions = FileOptions()  # noqa: RUF009 (frozen)
    or_only_file: bool = False


class Source(ABC):
    """All reads between opening and `close` see the same state of the source."""

    @abstractmethod
    def tables(self) -> list[str]: ...

    @abstractmethod
    def columns(self, relation: Relation) -> list[str]: ...

    @abstractmethod
    def read(
        self, relation: Relation, columns: Sequence[str], limit: int | None = None
    ) -> pa.RecordBatchReader: ...

    @abstractmethod
    def close(self) -> None: ...

    def find_column(self, name: str, known: Sequence[str]) -> str | None:
        return match_name(name, known)

    def conventions(self, relation: Relation) -> FileOptions:
        """How numbers and dates held as text are written, as far as is known."""
        return relation.files

    def find_table(self, relation: Relation) -> str:
        tables = self.tables()
        for name in relation.names:
            if found := match_name(name, tables):
                return found
        wanted = relation.names[0]
        elsewhere = (table for table in tables if table.lower().endswith(f".{wanted.lower()}"))
        hint = closest(next(elsewhere, wanted), tables)
        raise WardflowError(f'table "{wanted}" is not in the source{hint}')


@contextmanager
def open_source(source: str | Path, workspace: "Workspace") -> Iterator[Source]:
    """Open a database URL, a file or a folder. Only the driver that it needs is imported."""
    location = str(source)
    opened: Source
    if "://" not in location and location.lower().endswith(_SQLITE_FILES):
        location = f"sqlite:///{location}"
    if re.match(r"postgres(ql)?(\+\w+)?://", location):
        from pipeline.extract.postgres import PostgresSource

        opened = PostgresSource(location)
    elif "://" in location:
        from pipeline.extract.database import DatabaseSource

        opened = DatabaseSource(location)
    else:
        from pipeline.extract.folder import FolderSource

        opened = FolderSource(Path(location).expanduser(), workspace)
    with closing(opened):
        yield opened


def subquery(query: str) -> str:
    """The line breaks keep a closing comment from swallowing the bracket."""
    return f"(\n{query.strip().rstrip(';')}\n) source"


def broken_off() -> TransientError:
    return TransientError("The source database broke off while it was being read.")


def read_failure(cause: str | None) -> WardflowError:
    """`cause` must hold no value from the data."""
    return WardflowError(
        f"the database failed while reading it{f' ({cause})' if cause else ''}. The full message "
        "may quote patient data, so run the query in the database's own client to see it"
    )
