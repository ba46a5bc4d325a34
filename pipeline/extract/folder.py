"""A folder of files, or a single file. Queries on them run in DuckDB."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import duckdb
import pyarrow as pa

from pipeline.errors import TransientError, WardflowError
from pipeline.extract.fhir import FhirResources, is_path, resource_type
from pipeline.extract.source import Relation, Source, subquery
from pipeline.extract.workspace import Workspace, identifier
from pipeline.files import FileOptions
from pipeline.files.reading import open_table, table_suffix
from pipeline.files.table_file import TableFile
from pipeline.files.workbook import sheet_names


class FolderSource(Source):
    def __init__(self, path: Path, workspace: Workspace) -> None:
        if not path.exists():
            # A connection string mistaken for a path may hold a password.
            shown = "The source" if re.search(r"@|password", str(path)) else path
            raise WardflowError(f"{shown}: there is no such file or folder, and it is no URL.")
        self._path, self._workspace = path, workspace
        self._files = _list_tables(path)
        self._sheets = sheet_names(path) if table_suffix(path) == ".xlsx" else []
        self._files.update({sheet: [path] for sheet in self._sheets})
        self._stamps = {file: _stamp(file) for files in self._files.values() for file in files}
        self._opened: dict[tuple[str, FileOptions], TableFile] = {}
        self._queries: dict[str, str] = {}

    @property
    def is_fhir(self) -> bool:
        return any(resource_type(files[0]) for files in self._files.values())

    def tables(self) -> list[str]:
        return self._sheets or list(self._files)

    def columns(self, relation: Relation) -> list[str]:
        if not relation.query:
            return self._open(relation).schema.names
        return self._workspace.db.sql(self._bound_query(relation)).columns

    def find_column(self, name: str, known: Sequence[str]) -> str | None:
        # A FHIR export omits the elements that it has no value for.
        is_element = FhirResources.WHOLE in known and is_path(name)
        return super().find_column(name, known) or (name if is_element else None)

    def conventions(self, relation: Relation) -> FileOptions:
        files = [self._open(table) for table in self._tables_in(relation)]
        return files[0].options if files else relation.files

    def read(
        self, relation: Relation, columns: Sequence[str], limit: int | None = None
    ) -> pa.RecordBatchReader:
        if relation.query:
            selected = ", ".join(map(identifier, columns))
            query = f"select {selected} from ({self._bound_query(relation)})"
            schema = self._workspace.db.sql(query).limit(0).to_arrow_table().schema
            batches = self._run(query)
        else:
            reader = self._open(relation).reader(columns)
            schema, batches = reader.schema, self._unchanged(reader, relation)
        return pa.RecordBatchReader.from_batches(schema, _first_rows(batches, limit))

    def close(self) -> None:
        self._opened.clear()

    def find_table(self, relation: Relation) -> str:
        if self._path.is_file():
            stem = next(iter(self._files))
            named = {name.casefold() for name in relation.names}
            if not named & {sheet.casefold() for sheet in self._sheets} and (
                relation.or_only_file or stem.casefold() in named
            ):
                return stem
        return super().find_table(relation)

    def _open(self, relation: Relation) -> TableFile:
        name, options = self.find_table(relation), relation.files
        if name in self._sheets and not (relation.or_only_file and options.sheet):
            options = options.model_copy(update={"sheet": name})
        if (name, options) not in self._opened:
            self._opened[name, options] = self._open_files(self._files[name], options)
        return self._opened[name, options]

    def _open_files(self, files: list[Path], options: FileOptions) -> TableFile:
        if all(map(resource_type, files)):
            return FhirResources(files, options, self._workspace.db)
        if len(files) > 1:
            raise WardflowError(f"{files[0]} and {files[1].name} are the same table. Remove one")
        return open_table(files[0], options)

    def _tables_in(self, relation: Relation) -> list[Relation]:
        if not relation.query:
            return [relation]
        named = [table for table in self.tables() if _mentions(relation.query, table)]
        return [replace(relation, names=[name], query=None, or_only_file=False) for name in named]

    def _bound_query(self, relation: Relation) -> str:
        """The query, over copies of the tables and columns that it mentions."""
        query = str(relation.query)
        if query not in self._queries:
            copies = [self._copy(table, query) for table in self._tables_in(relation)]
            bound = f"{'with ' * bool(copies)}{', '.join(copies)} select * from {subquery(query)}"
            try:
                if len(self._workspace.db.extract_statements(bound)) > 1:
                    raise WardflowError("a query must be a single select")
                self._workspace.db.sql(bound)
            except duckdb.Error as error:
                cause = str(error).partition("\n")[0]
                raise WardflowError(f"the query cannot run: {cause}") from None
            self._queries[query] = bound
        return self._queries[query]

    def _copy(self, table: Relation, query: str) -> str:
        known = self.columns(table)
        wanted = [name for name in known if "*" in query or _mentions(query, name)]
        stored = self._workspace.store(self.read(table, wanted or known[:1]))
        return f"{identifier(table.names[0])} as (from {stored})"

    def _run(self, query: str) -> Iterator[pa.RecordBatch]:
        try:
            yield from self._workspace.db.sql(query).to_arrow_reader(1 << 17)
        except (duckdb.Error, OSError, pa.ArrowException) as error:
            raise WardflowError(
                f"the query fails on some row ({type(error).__name__}). Cells of CSV and xlsx "
                "files are text, so convert them with try_cast"
            ) from None

    def _unchanged(
        self, batches: pa.RecordBatchReader, relation: Relation
    ) -> Iterator[pa.RecordBatch]:
        """Files have no transactions. A snapshot is consistent if none changed since opening."""
        yield from batches
        for file in self._files[self.find_table(relation)]:
            if _stamp(file) != self._stamps[file]:
                raise TransientError(f"{file} changed while it was read. Let the export finish.")


def _list_tables(path: Path) -> dict[str, list[Path]]:
    """A file is a table by its name, and one in a subfolder by `subfolder.name`."""
    tables = defaultdict(list)
    files = [path] if path.is_file() else sorted([*path.glob("*"), *path.glob("*/*")])
    for file in files:
        suffix = table_suffix(file) or ""
        name = resource_type(file) or file.name[: len(file.name) - len(suffix)]
        name = name if path in (file, file.parent) else f"{file.parent.name}.{name}"
        is_table = (suffix or resource_type(file)) and not name.startswith((".", "~$"))
        if file == path or (is_table and file.is_file()):
            tables[name].append(file)
    return dict(tables)


def _mentions(query: str, name: str) -> bool:
    return bool(re.search(rf"(?<!\w){re.escape(name)}(?!\w)", query, re.IGNORECASE))


def _stamp(file: Path) -> tuple[int, int]:
    status = file.stat()
    return status.st_mtime_ns, status.st_size


def _first_rows(batches: Iterator[pa.RecordBatch], limit: int | None) -> Iterator[pa.RecordBatch]:
    for batch in batches:
        yield batch[:limit]
        if limit is not None and (limit := limit - len(batch)) <= 0:
            return
