from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pipeline.cli.file_options import with_file_options
from pipeline.cli.output import AsJson, show
from pipeline.errors import WardflowError

if TYPE_CHECKING:
    from pipeline.files import FileOptions
    from pipeline.harmonize import Harmonized

app = typer.Typer()


@app.command()
@with_file_options
def harmonize(
    source: Annotated[str, typer.Argument(help="A database URL, a folder or a file.")],
    out: Annotated[Path, typer.Argument(help="The table to write: .csv or .parquet.")],
    mapping: Annotated[
        str,
        typer.Option(
            help="A mapping file, or one of modelhealth, diabetes130, mimic3, mimic4, omop, fhir."
        ),
    ],
    files: "FileOptions",
    table: Annotated[str, typer.Option(help="readmission or diagnoses.")] = "readmission",
    as_of: Annotated[
        datetime | None, typer.Option(formats=["%Y-%m-%d"], help="See nothing after this date.")
    ] = None,
    patient_column: Annotated[
        str | None,
        typer.Option(help="Add a column that numbers the patients, for anonymize --patient."),
    ] = None,
    problems: Annotated[
        Path | None,
        typer.Option(help="Where to list rejected rows. Default: OUT's name with .problems.csv."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Turn a source into an analysis table. The result is not yet anonymous."""
    from pipeline import harmonize as stage
    from pipeline.files import check_writable, write_table

    problems = problems or out.with_name(
        f"{out.name.removesuffix('.gz').rpartition('.')[0]}.problems.csv"
    )
    check_writable(out)
    check_writable(problems)
    if len({Path(source).resolve(), out.resolve(), problems.resolve()}) < 3:
        raise WardflowError("SOURCE, OUT and --problems must be three different files.")
    loaded = stage.load_mapping(mapping).with_files(files)
    if patient_column and (not loaded.has_patient_key or patient_column in loaded.columns(table)):
        raise WardflowError("--patient-column needs a new name, and a mapping with a patient key.")
    result = stage.harmonize(
        source,
        loaded,
        table=table,
        as_of=as_of.date() if as_of else None,
        drop_opt_outs=True,
        problems=problems,
    )
    write_table(result.numbered(patient_column) if patient_column else result.table, out)
    figures = {
        "out": out,
        "rows": result.table.num_rows,
        "columns": result.table.column_names,
        "as_of": result.as_of,
        "latest_event": result.latest_event,
        "opt_outs": len(result.opt_outs),
        "counts": result.counts.model_dump(),
        "problems": problems if problems.exists() else None,
    }
    show(figures, _describe(result, out, problems), as_json)


def _describe(result: "Harmonized", out: Path, problems: Path) -> Iterator[str]:
    counts = result.counts
    for name, entity in counts.entities.items():
        yield f"{name}: {entity.read:,} read, {entity.used:,} used"
        for outcome in ("excluded", "rejected", "unreadable"):
            for reason, rows in getattr(entity, outcome).items():
                yield f"  {rows:,} {outcome}: {reason}"
    if "encounter" in counts.entities and "condition" not in counts.entities:
        yield (
            f"stays: {counts.stays_formed:,} formed, {counts.not_final:,} not final, "
            f"{counts.ended_in_death:,} ended in death"
        )
    rows, columns = result.table.shape
    yield f"Wrote {rows:,} rows and {columns:,} columns to {out}, as of {result.as_of}."
    if problems.exists():
        yield f"Rejected rows and unmapped codes are in {problems}. It holds source keys."
