"""The entry point: gathers the commands and turns any failure into one message."""

import importlib
import os
import pkgutil
import signal
import sys
from collections.abc import Sequence

import typer

from pipeline.cli import commands
from pipeline.cli.output import progress_on_stderr
from pipeline.errors import WardflowError, without_patient_values

app = typer.Typer(
    help="Anonymized and synthetic hospital data, with evidence a data steward can sign.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for module in pkgutil.iter_modules(commands.__path__):
    app.add_typer(importlib.import_module(f"{commands.__name__}.{module.name}").app)


def main(arguments: Sequence[str] | None = None) -> None:
    # Unwinding on SIGTERM, as on Ctrl-C, stops the private database and removes work files.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # Threads that spin while they wait make training many times slower on a busy machine.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    try:
        with progress_on_stderr(), without_patient_values():
            app(arguments, prog_name="wardflow")
    except WardflowError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(1)
