"""`export`, `sql` and `evaluate`: the commands that need only the warehouse."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pipeline.cli.home_options import DEFAULT_HOME, WAREHOUSE_VARIABLE, HomeOption
from pipeline.cli.output import AsJson, show
from pipeline.cli.wording import evaluation_lines
from pipeline.errors import WardflowError

if TYPE_CHECKING:
    from pipeline.postgres.database import Database

app = typer.Typer()


@app.command()
def export(
    dataset: str,
    out: Annotated[Path, typer.Argument(help="A .csv or .parquet file.")],
    features: Annotated[
        bool, typer.Option("--features", help="Numbers, ready for a model.")
    ] = False,
    version: Annotated[int | None, typer.Option(help="If the columns have changed.")] = None,
    home: HomeOption = DEFAULT_HOME,
    as_json: AsJson = False,
) -> None:
    """Write what the warehouse holds of a dataset, with its data dictionary."""
    from pipeline.warehouse.export import export as write
    from pipeline.warehouse.read import find_view

    with _open_warehouse(home) as warehouse:
        rows, dictionary = write(warehouse, find_view(warehouse, dataset, version), out, features)
    lines = [f"Wrote {rows:,} rows to {out}, and their data dictionary to {dictionary}."]
    show({"rows": rows, "file": out, "dictionary": dictionary}, lines, as_json)


@app.command()
def sql(
    query: Annotated[str | None, typer.Argument(help="Default: open a prompt.")] = None,
    home: HomeOption = DEFAULT_HOME,
    as_json: AsJson = False,
) -> None:
    """Query the warehouse in the analysts' read-only role."""
    from pipeline.warehouse.prompt import run_psql

    if as_json and query is None:
        raise WardflowError("--json needs a query, as in: wardflow sql --json 'select 1'.")
    with _open_warehouse(home) as warehouse:
        raise typer.Exit(run_psql(warehouse, query, as_json))


@app.command()
def evaluate(home: HomeOption = DEFAULT_HOME, as_json: AsJson = False) -> None:
    """Score each dataset that has changed in the warehouse, and store its model there."""
    from pipeline.steps.evaluate import evaluate_changes

    with _open_warehouse(home) as warehouse:
        found = evaluate_changes(warehouse)
    lines = [line for one in found for line in (f"{one.view_name}:", *evaluation_lines(one))]
    figures = {"evaluations": [dict(evaluation) for evaluation in found]}
    show(figures, lines or ["Nothing has changed since the last evaluation."], as_json)


@contextmanager
def _open_warehouse(home: Path) -> Iterator["Database"]:
    """The home's warehouse. In the central zone there is no home, and a variable gives the URL."""
    from pipeline.config.home import Home
    from pipeline.postgres.database import connect
    from pipeline.postgres.migrate import migrate
    from pipeline.steps.site import open_site
    from pipeline.warehouse.roles import is_set_up

    with ExitStack() as resources:
        if (url := os.environ.get(WAREHOUSE_VARIABLE)) and not Home(home).settings_file.exists():
            warehouse = resources.enter_context(connect(url, "the warehouse"))
        else:
            warehouse = resources.enter_context(open_site(home)).warehouse
        if not is_set_up(warehouse):
            raise WardflowError(
                "The warehouse is empty. Run `wardflow run`, and approve the release."
            )
        migrate(warehouse, "warehouse")
        yield warehouse
