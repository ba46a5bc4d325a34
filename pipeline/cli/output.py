"""What commands print: results on standard output, progress and errors on standard error."""

import json
import logging
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Annotated, Any

import typer

AsJson = Annotated[bool, typer.Option("--json", help="Print the figures as JSON.")]


def show(figures: Mapping[str, Any], lines: Iterable[str], as_json: bool) -> None:
    """Print a command's result, for a program or for a person."""
    print(json.dumps(figures, indent=2, default=str) if as_json else "\n".join(lines))


@contextmanager
def progress_on_stderr() -> Iterator[None]:
    """Stages report progress by logging at INFO, which also serves Airflow's task logs."""
    logger = logging.getLogger("pipeline")
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(logging.Formatter("%(asctime)s %(message)s", "%H:%M:%S"))
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    logger.propagate = False
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.propagate = True
