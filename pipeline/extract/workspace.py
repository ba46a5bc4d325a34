"""A private folder for the snapshot, and a DuckDB that spills into it."""

import glob
import itertools
import os
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

from pipeline.files.table_file import tidy

MEMORY_LIMIT = "1500MB"
_MAX_THREADS = 8  # each needs its share of the memory


class Workspace:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._numbers = itertools.count()
        self.db = duckdb.connect(
            config={
                "memory_limit": MEMORY_LIMIT,
                "threads": min(os.cpu_count() or 1, _MAX_THREADS),
                "temp_directory": str(folder / "spill"),
                "autoinstall_known_extensions": False,
                "python_enable_replacements": False,
            }
        )
        self.db.execute("set TimeZone = 'UTC'; set enable_progress_bar = false")

    def store(self, batches: pa.RecordBatchReader) -> str:
        """Stream rows to Parquet, with text trimmed. Returns the SQL that reads them back."""
        path = self._folder / f"{next(self._numbers)}.parquet"
        plain = {"compression": "none", "use_dictionary": False, "write_statistics": False}
        with batches, pq.ParquetWriter(path, batches.schema, **plain) as writer:
            for batch in batches:
                columns = [tidy(c) if c.type == pa.string() else c for c in batch.columns]
                writer.write_batch(pa.record_batch(columns, schema=batches.schema), 1 << 17)
        return f"read_parquet({file_literal(path)}, hive_partitioning = false)"

    def close(self) -> None:
        self.db.close()


@contextmanager
def workspace(under: Path | None) -> Iterator[Workspace]:
    if under:
        under.mkdir(mode=0o700, parents=True, exist_ok=True)
    with (
        tempfile.TemporaryDirectory(prefix="wardflow-snapshot-", dir=under) as folder,
        closing(Workspace(Path(folder))) as opened,
    ):
        yield opened


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def literal(text: str | None) -> str:
    return "null" if text is None else "'" + text.replace("'", "''") + "'"


def file_literal(path: Path) -> str:
    """DuckDB takes a path for a pattern, in which brackets and stars have a meaning."""
    return literal(glob.escape(str(path.absolute())))
