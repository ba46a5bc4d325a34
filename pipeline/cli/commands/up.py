"""`up`: Airflow with the DAGs and the steward's pages, on this machine alone."""

import logging
import signal
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from pipeline.cli.home_options import DEFAULT_HOME, HomeOption
from pipeline.cli.output import AsJson, show
from pipeline.cli.wording import columns

if TYPE_CHECKING:
    from pipeline.launch.instance import Instance

app = typer.Typer()
log = logging.getLogger(__name__)


@app.command()
def up(
    port: Annotated[int, typer.Option(min=1, max=65_535, help="The port on 127.0.0.1.")] = 8080,
    home: HomeOption = DEFAULT_HOME,
    as_json: AsJson = False,
) -> None:
    """Run Airflow with the nightly DAGs and the steward's pages, until Ctrl-C."""
    from pipeline.config.home import Home
    from pipeline.launch.instance import running_airflow

    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as it is under nohup
        signal.signal(signal.SIGHUP, signal.default_int_handler)
    with running_airflow(Home(home.absolute()), port) as airflow:
        figures = {
            "url": airflow.url,
            "pages": f"{airflow.url}/wardflow/",
            "stewards": [login.name for login in airflow.logins if login.is_steward],
            "passwords_file": airflow.passwords_file,
        }
        show(figures, _welcome(airflow, str(figures["pages"])), as_json)
        sys.stdout.flush()
        try:
            airflow.serve_forever()
        except KeyboardInterrupt:
            log.info("Stopping Airflow")


def _welcome(airflow: "Instance", pages: str) -> Iterator[str]:
    yield f"Airflow:          {airflow.url}"
    yield f"Steward's pages:  {pages}"
    yield ""
    rows = [
        (
            login.name,
            login.password if sys.stdout.isatty() else "(in the file)",  # not into a log
            "start runs, read reports, decide" if login.is_steward else "operate Airflow",
        )
        for login in airflow.logins
    ]
    yield from columns(["LOGIN", "PASSWORD", "MAY"], rows)
    yield ""
    yield f"The passwords are kept in {airflow.passwords_file}. Press Ctrl-C to stop."
