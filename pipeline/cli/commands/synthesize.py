"""`synthesize`: fit, gate and sample a file."""

import logging
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from pipeline.cli.evaluation_options import Categorical, Drop, Target, split_names
from pipeline.cli.file_options import with_file_options
from pipeline.cli.output import AsJson, show
from pipeline.cli.wording import columns
from pipeline.errors import WardflowError

if TYPE_CHECKING:
    from pipeline.files import FileOptions
    from pipeline.synthesize.figures import SynthesisFigures

app = typer.Typer()
log = logging.getLogger(__name__)

_NAMED_COLUMNS = 5


@app.command()
@with_file_options
def synthesize(
    source: Annotated[Path, typer.Argument(metavar="IN", help="A CSV or Parquet file.")],
    out: Annotated[Path, typer.Argument(metavar="OUT", help="A CSV or Parquet file to write.")],
    files: "FileOptions",
    target: Target = None,
    drop: Drop = None,
    categorical: Categorical = None,
    patient: Annotated[
        str | None, typer.Option(metavar="COL", help="The column that tells patients apart.")
    ] = None,
    rows: Annotated[
        int | None, typer.Option(metavar="N", help="Rows to write. Default: as many as IN has.")
    ] = None,
    seed: Annotated[
        int | None, typer.Option(metavar="N", help="The same seed gives the same rows.")
    ] = None,
    model: Annotated[
        Literal["tabddpm", "vae", "medgan", "corgan"], typer.Option(help="The generator.")
    ] = "tabddpm",
    k: Annotated[
        int, typer.Option("--k", metavar="N", help="The fewest patients behind a written value.")
    ] = 11,
    balanced: Annotated[
        bool, typer.Option("--balanced", help="Write the target's classes equally often.")
    ] = False,
    constraints: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A YAML list of rules that rows must meet.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Write a synthetic copy of a file, if it passes the privacy gate."""
    from pipeline import synthesize as synthesis
    from pipeline.files import check_writable, read_table, write_table

    check_writable(out)
    if out.exists() and source.exists() and out.samefile(source):
        raise WardflowError(f"{out}: this would overwrite the input. Name another file.")
    rules = _read_constraints(constraints) if constraints else []
    dropped, codes = split_names(drop), split_names(categorical)
    # Read as numbers, the codes 250.1 and 250.10 would be one. Parquet has types of its own.
    text = [] if source.suffix.lower() == ".parquet" else [*dropped, *codes, patient or ""]
    names = [*dropped, *codes, patient or "", target or ""]
    log.info("Reading %s", source)
    table = read_table(source, text=filter(None, text), names=filter(None, names), options=files)
    result = synthesis.synthesize(
        table,
        target,
        drop=dropped,
        categorical=codes,
        patient=patient,
        rows=rows,
        seed=seed,
        model=model,
        k=k,
        balanced=balanced,
        constraints=rules,
    )
    write_table(result.table, out)
    show(result.figures.model_dump(mode="json"), _describe(result.figures, out), as_json)


def _read_constraints(path: Path) -> list[Any]:
    from ruamel.yaml import YAML, YAMLError

    try:
        rules = YAML(typ="safe").load(path.read_bytes())
    except YAMLError:
        rules = None
    if not isinstance(rules, list):
        raise WardflowError(f"{path}: expected a YAML list, such as `- {{column: AGE, min: 0}}`.")
    return rules


def _describe(figures: "SynthesisFigures", out: Path) -> Iterator[str]:
    fit = figures.fit
    yield f"Wrote {figures.rows:,} synthetic rows to {out}"
    yield (
        f"Trained {fit.model} on {fit.training_patients:,} of {fit.patients:,} patients "
        f"in {fit.seconds:.0f} s on the {fit.device.upper()}"
    )
    if not fit.training.kept_step:
        yield "No relation between columns held for held-out patients, so they are independent."
    elif fit.training.stop_reason == "memorizing":
        yield "Training stopped before it memorized patients, so weak relations may be missing."
    if not fit.patients_known:
        yield "Each row was counted as a patient. If patients have several rows, give --patient."
    if fit.surplus_rows:
        yield f"Rows left out, so that no patient outweighs the others: {fit.surplus_rows:,}"
    affected = sorted((c for c in fit.columns if c.rare_cells), key=lambda c: -c.rare_cells)
    if affected:
        counts = ", ".join(f"{c.name!r} {c.rare_cells:,}" for c in affected[:_NAMED_COLUMNS])
        more = len(affected) - _NAMED_COLUMNS
        ending = f" and some in {more:,} more columns" if more > 0 else ""
        yield f"Real cells too rare or extreme to imitate (k = {fit.k}): {counts}{ending}"
    yield from columns(
        ["Privacy gate passed", "value", "limit"],
        [
            [f"  {c.name}", f"{round(c.value, 3):g}", f"{round(c.limit, 3):g}"]
            for c in figures.gate.checks
        ],
    )
