"""`init` and `check`."""

from pathlib import Path
from typing import Annotated

import typer

from pipeline.cli.home_options import DEFAULT_HOME, HomeOption
from pipeline.cli.output import AsJson, show
from pipeline.errors import WardflowError

app = typer.Typer()


@app.command()
def init(
    source: Annotated[
        str, typer.Option(help="A database URL without its password, a path, or env:NAME.")
    ] = "env:WARDFLOW_SOURCE",
    mapping: Annotated[
        str, typer.Option("--mapping", "--preset", help="A preset's name, or a mapping file.")
    ] = "mimic4",
    site: Annotated[str, typer.Option(help="This hospital's name in the warehouse.")] = "hospital",
    dataset: Annotated[str, typer.Option(help="The dataset's name.")] = "readmission",
    home: HomeOption = DEFAULT_HOME,
    as_json: AsJson = False,
) -> None:
    """Write a starting wardflow.yaml."""
    from pipeline.config import starter
    from pipeline.config.home import Home
    from pipeline.harmonize import PRESETS, load_mapping
    from pipeline.harmonize.profiling.policy import policy_for

    if mapping in PRESETS.keys() & starter.STARTER_POLICIES.keys():
        policy = starter.starter_policy(mapping)
    else:
        policy = policy_for(load_mapping(mapping)).as_yaml()
    # Paths in the file start at the home, while these start at the current folder.
    source = source if ":" in source else str(Path(source).expanduser().absolute())
    mapping = mapping if mapping in PRESETS else str(Path(mapping).absolute())
    starter.write_settings(Home(home), site, source, mapping, {dataset: policy})
    written = Home(home).settings_file
    lines = [f"Wrote {written}. Review its policy, then run `wardflow check` and `wardflow run`."]
    show({"settings": written}, lines, as_json)


@app.command()
def check(home: HomeOption = DEFAULT_HOME, as_json: AsJson = False) -> None:
    """Test the settings and the mappings against the source. Releases nothing."""
    from pipeline.documents import ProblemsError, problems_in
    from pipeline.steps.check import find_problems
    from pipeline.steps.site import open_site

    try:
        with open_site(home) as site:
            problems = find_problems(site)
    except WardflowError as error:
        problems = problems_in(error)
    if as_json or not problems:
        lines = ["No problems. `wardflow run --dry-run` shows what a release would look like."]
        show({"problems": problems}, lines, as_json)
    if problems:
        raise ProblemsError(*problems)
