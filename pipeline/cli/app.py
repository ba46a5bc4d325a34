"""The entry point: gathers the commands and turns any failure into one message."""

import atexit
import gc
import os
import signal
import sys
from collections.abc import Sequence

import typer

from pipeline.cli.commands import (
    analyst,
    anonymize,
    compare,
    demo,
    harmonize,
    profile,
    repair,
    run,
    setup,
    steward,
    study,
    synthesize,
    up,
    warehouse,
)
from pipeline.cli.output import progress_on_stderr
from pipeline.errors import WardflowError, interrupted, without_patient_values

_PANELS = {
    "Running": [demo, setup, run, up],
    "Stewarding": [steward, repair],
    "The warehouse": [analyst, warehouse],
    "Files, with no home and no database": [
        profile,
        harmonize,
        anonymize,
        synthesize,
        compare,
        study,
    ],
}

app = typer.Typer(
    help="Anonymized and synthetic hospital data, with evidence a data steward can sign.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for panel, modules in _PANELS.items():
    for module in modules:
        for entry in (*module.app.registered_commands, *module.app.registered_groups):
            entry.rich_help_panel = panel
        app.add_typer(module.app)


def main(arguments: Sequence[str] | None = None) -> None:
    # Unwinding on SIGTERM, as on Ctrl-C, stops the private database and removes work files.
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, _interrupt)
    # Threads that spin while they wait make training many times slower on a busy machine.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    # The libraries make a million lasting objects, and searching those for garbage takes a second.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    try:
        with progress_on_stderr(), without_patient_values():
            app(arguments, prog_name="wardflow")
    except WardflowError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(1)
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
    finally:
        interrupted.clear()


def _interrupt(*_: object) -> None:
    interrupted.set()
    raise KeyboardInterrupt
