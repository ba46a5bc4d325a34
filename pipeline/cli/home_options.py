"""The options of the commands that work on a home."""

import getpass
from pathlib import Path
from typing import Annotated

import typer

DEFAULT_HOME = Path(".wardflow")
WAREHOUSE_VARIABLE = "WARDFLOW_WAREHOUSE"

HomeOption = Annotated[
    Path,
    typer.Option("--home", envvar="WARDFLOW_HOME", help="The folder that holds wardflow.yaml."),
]
By = Annotated[
    str | None, typer.Option("--by", help="Your name, for the audit trail. Default: your login.")
]
Comment = Annotated[str, typer.Option("--comment", help="Your reason. Name no patient in it.")]
Yes = Annotated[bool, typer.Option("--yes", help="Go ahead without being asked.")]


def person(name: str | None) -> str:
    return getpass.getuser() if name is None else name
