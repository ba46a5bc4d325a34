"""`compare`: how faithful, private and useful synthetic tables are."""

import logging
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from pipeline.cli.evaluation_options import (
    Categorical,
    Drop,
    Positive,
    Report,
    Seed,
    Target,
    check_report,
    split_names,
)
from pipeline.cli.file_options import with_file_options
from pipeline.cli.output import AsJson, show
from pipeline.errors import WardflowError

if TYPE_CHECKING:
    import pyarrow as pa

    from pipeline.evaluate.comparison_result import Comparison
    from pipeline.files import FileOptions

app = typer.Typer()
log = logging.getLogger(__name__)


@app.command()
@with_file_options
def compare(
    real: Annotated[Path, typer.Argument(help="The rows that the generator learnt from.")],
    synthetic: Annotated[list[Path], typer.Argument(help="One synthetic table, or several.")],
    holdout: Annotated[
        Path, typer.Option(metavar="FILE", help="Real rows that the generator never saw.")
    ],
    files: "FileOptions",
    target: Target = None,
    positive: Positive = None,
    categorical: Categorical = None,
    drop: Drop = None,
    patient: Annotated[
        str | None,
        typer.Option(metavar="COL", help="The column that tells patients apart."),
    ] = None,
    augmentation: Annotated[bool, typer.Option(help="Also add synthetic rows to real.")] = True,
    repeats: Annotated[
        int, typer.Option(metavar="N", help="Average the classifiers over this many seeds.")
    ] = 1,
    seed: Seed = 0,
    report: Report = Path("compare.html"),
    as_json: AsJson = False,
) -> None:
    """Measure the fidelity, privacy and utility of synthetic tables, from any generator."""
    import pyarrow as pa

    from pipeline import evaluate

    check_report(report)
    paths = _by_name(synthetic)
    codes, dropped = split_names(categorical), split_names(drop)
    keys, targets = ([name] if name else [] for name in (patient, target))
    real_rows = _read(real, text=keys, names=[*targets, *codes, *dropped], options=files)
    # A column of codes may hold only digits in one file and letters too in another.
    text = [field.name for field in real_rows.schema if field.type == pa.string()]
    alike = {"text": text, "names": [*real_rows.column_names, *dropped], "options": files}
    holdout_rows = _read(holdout, **alike)
    tables = {name: _read(path, **alike) for name, path in paths.items()}
    result = evaluate.compare(
        real_rows,
        tables,
        holdout_rows,
        target=target,
        positive=positive,
        categorical=codes,
        drop=dropped,
        patient=patient,
        augmentation=augmentation,
        seeds=range(seed, seed + repeats),
    )

    from pipeline.report.compare import write_report

    write_report(result, report)
    show(result.model_dump(mode="json"), _describe(result, report), as_json)


def _by_name(paths: list[Path]) -> dict[str, Path]:
    """By the shortest kind of name that tells them apart."""
    for names in ([p.name.split(".")[0] for p in paths], [p.name for p in paths], map(str, paths)):
        if len(named := dict(zip(names, paths, strict=True))) == len(paths):
            return named
    raise WardflowError("A synthetic table is given twice. Name each file once.")


def _read(path: Path, **how: Any) -> "pa.Table":
    """Flags and small counts take one byte, so a thousand columns of them stay small."""
    import pyarrow as pa
    import pyarrow.compute as pc

    from pipeline.evaluate.columns import MAX_ROWS
    from pipeline.files import read_table

    def compact(column: pa.ChunkedArray) -> pa.ChunkedArray:
        if column.type != pa.int64():
            return column
        small = all(abs(end or 0) < 128 for end in pc.min_max(column).as_py().values())
        return column.cast(pa.int8()) if small else column

    log.info("Reading %s", path)
    table = read_table(path, max_rows=MAX_ROWS, **how)
    table = pa.table([compact(column) for column in table.columns], names=table.column_names)
    pa.default_memory_pool().release_unused()
    return table


def _describe(result: "Comparison", report: Path) -> Iterator[str]:
    from pipeline.report.compare import summary_rows

    names = ["real rows", *(table.name for table in result.tables)]
    widths = [max(len(name), 8) + 2 for name in names]
    for label, cells in [("", names), *((row.label, row.cells) for row in summary_rows(result))]:
        yield f"{label:<34}" + "".join(map(str.rjust, cells, widths))
    yield from (f"Note: {note}" for note in result.notes)
    for table in result.tables:
        yield from (f"Warning: {table.name} may leak. {sign}" for sign in table.leaks)
    yield f"Wrote {report}"
