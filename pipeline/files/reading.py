"""Opens a file of any supported kind and reads it as a typed table."""

import re
from collections.abc import Iterable
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from pipeline.errors import WardflowError, closest
from pipeline.files.delimited import DelimitedFile
from pipeline.files.header import match_name
from pipeline.files.inference import NOT_AVAILABLE, infer
from pipeline.files.numbers import is_number
from pipeline.files.options import FileOptions
from pipeline.files.parquet import ParquetFile
from pipeline.files.table_file import TableFile, TextFile
from pipeline.files.workbook import WorkbookSheet

_DELIMITED = [kind + packed for kind in (".csv", ".tsv", ".txt") for packed in ("", ".gz")]
_KINDS = {".parquet": ParquetFile, ".xlsx": WorkbookSheet} | dict.fromkeys(
    _DELIMITED, DelimitedFile
)
_TOTALS = re.compile(r"(grand )?totals?:?|sum|σύνολο|συνολο", re.IGNORECASE)
_ROWS_JUDGED = 1000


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
    table = file.reader(list(dict.fromkeys(found))).read_all()
    if isinstance(file, TextFile):
        _refuse_margins(file.path, table)
    typed = {}
    for name, values in zip(table.column_names, table.columns, strict=True):
        if name in stays_text and not pa.types.is_nested(values.type):
            values = values.cast(pa.string())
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


def _refuse_margins(path: Path, table: pa.Table) -> None:
    """A row of units or of totals would turn numbers into text, or pass for a patient."""
    if table.num_rows < 3:
        return
    for column in table.columns:
        last = column[-1].as_py()
        if last and _TOTALS.fullmatch(last) and pc.sum(pc.equal(column, last)).as_py() == 1:
            raise WardflowError(f"{path}: the last row holds totals, not a record. Remove it.")
    tops = [
        column[0].as_py()
        for column in table.columns
        if pc.all(is_number(column.slice(1, _ROWS_JUDGED))).as_py()
    ]
    tops = [top for top in tops if top == "-" or (top and top.lower() not in NOT_AVAILABLE)]
    if len(tops) > 1 and not is_number(pa.array(tops)).true_count:
        raise WardflowError(
            f"{path}: the row below the header holds units or more names, not a record. Remove it."
        )
