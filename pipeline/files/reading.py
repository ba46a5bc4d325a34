"""Opens a file of any supported kind and reads it as a typed table."""

from collections.abc import Iterable
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from pipeline.errors import WardflowError, closest
from pipeline.files.delimited import DelimitedFile
from pipeline.files.header import match_name
from pipeline.files.inference import infer
from pipeline.files.margins import refuse_units
from pipeline.files.options import MAX_ROWS, FileOptions
from pipeline.files.parquet import ParquetFile
from pipeline.files.table_file import TableFile, TextFile
from pipeline.files.workbook import WorkbookSheet

_DELIMITED = [kind + packed for kind in (".csv", ".tsv", ".txt") for packed in ("", ".gz")]
_KINDS = {".parquet": ParquetFile, ".xlsx": WorkbookSheet} | dict.fromkeys(
    _DELIMITED, DelimitedFile
)


def table_suffix(path: Path) -> str | None:
    """The ending that makes `path` a table, such as ".csv.gz"."""
    return next((suffix for suffix in _KINDS if path.name.lower().endswith(suffix)), None)


def open_table(path: Path, options: FileOptions) -> TableFile:
    if not path.is_file():
        cause = "this is a folder, not a file" if path.is_dir() else "there is no such file"
        raise WardflowError(f"{path}: {cause}.")
    if not (suffix := table_suffix(path)):
        raise WardflowError(f"{path}: the name must end in one of {', '.join(_KINDS)}.")
    return _KINDS[suffix](path, options)


def read_table(
    path: str | Path,
    *,
    text: Iterable[str] = (),
    columns: Iterable[str] | None = None,
    names: Iterable[str] = (),
    options: FileOptions | None = None,
    max_rows: int = MAX_ROWS,
) -> pa.Table:
    """Read CSV, Parquet or xlsx: all of it, or only `columns`. Those in `text` stay text.

    A column named in `text`, `columns` or `names` is found in any letter case, and comes back
    spelled as it was asked for. So pass in `names` every other column that the user has named.
    """
    file = open_table(Path(path), options or FileOptions())
    text, known = list(text), file.schema.names
    wanted = known if columns is None else list(dict.fromkeys(columns))
    found = wanted if columns is None else [_find(file, name) for name in wanted]
    asked = [*names, *text, *(() if columns is None else wanted)]
    spelling = {match_name(name, known): name for name in asked}
    stays_text = {match_name(name, known) for name in text}
    file.require_at_most(max_rows)
    table = file.reader(list(dict.fromkeys(found))).read_all()
    if isinstance(file, TextFile):
        refuse_units(file.path, table)
    typed = {}
    for name, values in zip(table.column_names, table.columns, strict=True):
        if name in stays_text and not pa.types.is_nested(values.type):
            values = _as_codes(values)
        elif isinstance(file, TextFile):
            values = infer(values, file.options, f'{file.path}: column "{name}"')
        typed[spelling.get(name, name)] = values
    return pa.table(typed)


def _find(file: TableFile, name: str) -> str:
    if found := match_name(name, file.schema.names):
        return found
    raise WardflowError(
        f'{file.path}: there is no column "{name}"{closest(name, file.schema.names)}.'
    )


def _as_codes(values: pa.ChunkedArray) -> pa.ChunkedArray:
    """pandas and spreadsheets save whole numbers as 7.0 once a column has a gap."""
    text = values.cast(pa.string())
    if pc.any(pc.ends_with(text, ".0")).as_py():
        whole = pc.replace_substring_regex(text, r"\.0$", "")
        if pc.all(pc.ascii_is_decimal(whole)).as_py():
            return whole
    return text
