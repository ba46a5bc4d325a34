"""Notices text columns whose numbers or dates are written in a local way, such as 31/01/2024."""

import itertools
from collections.abc import Callable
from dataclasses import replace

import duckdb
import pyarrow as pa
import pyarrow.compute as pc
from duckdb.func import FunctionNullHandling, PythonUDFType

from pipeline.files import FileOptions, dates, numbers
from pipeline.harmonize.expressions import Cell
from pipeline.harmonize.times import ISO

# The distinct shapes in a column are few, and are all that is needed to tell its convention.
_NUMBER_SHAPES = r"""list(distinct case
    when try_cast({0} as bigint)::varchar is distinct from {0}
    then regexp_replace({0}, '[1-9]', '1', 'g') end)"""
_DATE_SHAPES = r"""list(distinct case
    when {0} not like '{1}' or {0} like '% _:%' or suffix({0}, 'M') or suffix({0}, 'm')
    then regexp_extract({0}, '^\w+\W+\w+\W+\d+') end)"""
_function_numbers = itertools.count()


def survey(
    db: duckdb.DuckDBPyConnection, rows: str, cells: dict[str, tuple[Cell, str]]
) -> dict[str, pa.Array]:
    """For each cell, given with "number" or "date", the shapes of its irregular values."""
    if not cells:
        return {}
    shapes = [
        (_NUMBER_SHAPES if kind == "number" else _DATE_SHAPES).format(cell.sql, ISO)
        for cell, kind in cells.values()
    ]
    found = db.execute(f"select {', '.join(shapes)} from {rows}").fetchall()[0]
    return {name: pa.array(v or [], pa.string()) for name, v in zip(cells, found, strict=True)}


def respelled(
    db: duckdb.DuckDBPyConnection, cell: Cell, kind: str, shapes: pa.Array, options: FileOptions
) -> Cell:
    """The cell, with a function that gives its standard spelling if it needs one."""
    if kind == "number":
        mark = numbers.decimal_mark(shapes, options, "")
        plain = numbers.plain_numbers(shapes, mark)
        if plain.equals(pc.if_else(numbers.is_number(shapes), shapes, None)):
            return cell
        return replace(cell, number=_register(db, lambda text: numbers.plain_numbers(text, mark)))
    order = dates.date_order(shapes, options, "")
    if dates.iso_dates(shapes, order).null_count == len(shapes):
        return cell
    return replace(cell, date=_register(db, lambda text: dates.iso_dates(text, order)))


def _register(db: duckdb.DuckDBPyConnection, respell: Callable[[pa.Array], pa.Array]) -> str:
    name = f"respell_{next(_function_numbers)}"
    db.create_function(
        name,
        lambda text: respell(text.combine_chunks()),
        [duckdb.sqltypes.VARCHAR],
        duckdb.sqltypes.VARCHAR,
        type=PythonUDFType.ARROW,
        null_handling=FunctionNullHandling.SPECIAL,
    )
    return name
