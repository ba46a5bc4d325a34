"""`anonymize`: Mondrian on a file."""

import logging
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from pipeline.cli.file_options import with_file_options
from pipeline.cli.output import AsJson, show
from pipeline.errors import WardflowError

if TYPE_CHECKING:
    from pipeline.anonymize import Figures
    from pipeline.files import FileOptions

app = typer.Typer()
log = logging.getLogger(__name__)

Many = list[str] | None


def _option(meaning: str, metavar: str = "A,B", name: str | None = None) -> Any:
    return typer.Option(*([name] if name else []), help=meaning, metavar=metavar)


@app.command()
@with_file_options
def anonymize(
    source: Annotated[Path, typer.Argument(metavar="IN", help="A CSV or Parquet file.")],
    out: Annotated[Path, typer.Argument(metavar="OUT", help="A CSV or Parquet file to write.")],
    qi: Annotated[list[str], _option("The quasi-identifiers, to be generalized.")],
    files: "FileOptions",
    k: Annotated[int, _option("The fewest patients in a class.", "N", "--k")] = 11,
    patient: Annotated[str | None, _option("The column that tells patients apart.", "COL")] = None,
    keep: Annotated[Many, _option("Columns to release as they are.")] = None,
    target: Annotated[str | None, _option("The label: kept, and its risk shown.", "COL")] = None,
    sensitive: Annotated[Many, _option("Columns that --l and --t protect.")] = None,
    l: Annotated[int | None, _option("The fewest sensitive values in a class.", "N", "--l")] = None,
    diversity: Annotated[
        Literal["distinct", "entropy"], typer.Option(help="How --l is counted.")
    ] = "distinct",
    t: Annotated[float | None, _option("A class's distance from the whole.", "X", "--t")] = None,
    categorical: Annotated[Many, _option("Number columns that hold codes.")] = None,
    ordered: Annotated[Many, _option("A column's categories, lowest first.", "COL=A,B")] = None,
    hierarchy: Annotated[Many, _option("A hierarchy in ARX's CSV format.", "COL=FILE")] = None,
    prefixes: Annotated[Many, _option("Codes to generalize by cutting off their end.")] = None,
    weight: Annotated[Many, _option("Above 1 keeps more of a column's detail.", "COL=X")] = None,
    top_coding: Annotated[bool, typer.Option(help="Hide the most extreme values.")] = True,
    effort: Annotated[
        Literal["fast", "best", "median"], typer.Option(help="median is the textbook cut.")
    ] = "best",
    as_json: AsJson = False,
) -> None:
    """Anonymize a file. Only the --qi, --sensitive, --keep and --target columns are written."""
    from pipeline.anonymize.policy import MAX_ROWS
    from pipeline.anonymize.shorthand import anonymize_with_patient, make_policy
    from pipeline.files import check_writable, read_table, write_table

    policy = make_policy(
        *(_names(qi), _names(keep), _names(sensitive), target),
        k=k,
        l=l,
        diversity=diversity,
        t=t,
        categorical=_names(categorical),
        ordered={name: _names([order]) for name, order in _pairs("ordered", ordered).items()},
        hierarchies=_pairs("hierarchy", hierarchy),
        prefixes=_names(prefixes),
        weights=_pairs("weight", weight),
        top_coding=top_coding,
        effort=effort,
    )
    check_writable(out)
    if out.exists() and source.exists() and out.samefile(source):
        raise WardflowError(f"{out}: this would overwrite the input. Name another file.")
    keys = [patient] if patient else []
    text = [*keys, *policy.declared_categories]
    columns = list(dict.fromkeys([*policy.columns, *keys]))
    log.info("Reading %s", source)
    table = read_table(source, text=text, columns=columns, options=files, max_rows=MAX_ROWS)
    if table.num_columns < len(columns):
        raise WardflowError("Two of the names given are the same column. A column has one role.")
    result = anonymize_with_patient(table, policy, patient)
    write_table(result.table, out)
    show(result.figures.model_dump(), _describe(result.figures, out, patient), as_json)


def _names(given: Many) -> list[str]:
    return [name.strip() for names in given or [] for name in names.split(",") if name.strip()]


def _pairs(option: str, given: Many) -> dict[str, str]:
    pairs = [text.partition("=") for text in given or []]
    if not all(name and value for name, _, value in pairs):
        raise WardflowError(f"--{option} takes a column, an equals sign and its setting.")
    return {name.strip(): value.strip() for name, _, value in pairs}


def _describe(figures: "Figures", out: Path, patient: str | None) -> Iterator[str]:
    before, after = figures.risk_before, figures.risk_after
    yield f"Wrote {figures.rows:,} rows of {figures.patients:,} patients to {out}"
    if patient is None:
        yield "Each row was counted as a patient. If patients have several rows, give --patient."
    yield f"Classes: {figures.classes:,}, the smallest with {figures.smallest_class:,} patients"
    yield f"Loss: GIL {figures.gil:.4f}, DM {figures.dm:,}, C_AVG {figures.c_avg:.2f}"
    for name, gil in figures.gil_by_column.items():
        yield f"  {name}: {gil:.4f}"
    yield f"{'Risk':<44}{'before':>8}{'after':>8}"
    risks = {
        "Highest chance of re-identification": (before.highest, after.highest),
        "Average chance": (before.average, after.average),
        "Unique patients": (before.unique_patients, after.unique_patients),
        "Most of a class held by one patient": (
            before.largest_patient_share,
            after.largest_patient_share,
        ),
    }
    for name, share in after.uniform_rows.items():
        risks[f"Rows whose class reveals {name}"] = (before.uniform_rows[name], share)
    for label, (was, now) in risks.items():
        yield f"  {label:<42}{was:>8.1%}{now:>8.1%}"
