"""What `study` and `compare` both take."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import typer

from pipeline.errors import WardflowError

Target = Annotated[str | None, typer.Option(metavar="COL", help="The column to predict.")]
Positive = Annotated[
    str | None,
    typer.Option(
        metavar="VALUE",
        help="The target's value to predict. Default: 1, true or yes, or else the rarest.",
    ),
]
Categorical = Annotated[
    list[str] | None, typer.Option(metavar="A,B", help="Number columns that hold codes.")
]
Drop = Annotated[list[str] | None, typer.Option(metavar="A,B", help="Columns to leave out.")]
Report = Annotated[Path, typer.Option(metavar="FILE", help="The HTML report to write.")]
Seed = Annotated[int, typer.Option(metavar="N", help="The same seed gives the same figures.")]


def split_names(given: Iterable[str] | None) -> list[str]:
    """The names in an option that may be repeated, each time with a comma-separated list."""
    return [name.strip() for names in given or [] for name in names.split(",") if name.strip()]


def check_report(path: Path) -> None:
    """Fail before the long work, and never write a page over somebody's data."""
    if path.suffix.lower() not in (".html", ".htm") or path.is_dir():
        raise WardflowError(f"--report {path}: name a file that ends in .html.")
    folder = next(parent for parent in path.absolute().parents if parent.exists())
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise WardflowError(f"--report {path}: its folder cannot be written to.")
