"""Runs psql on the warehouse, in the analysts' role."""

import os
import shutil
import signal
import subprocess

from psycopg2.extensions import make_dsn

from pipeline.postgres.binaries import server_binaries
from pipeline.postgres.connecting import connection_settings
from pipeline.postgres.database import Database
from pipeline.warehouse.roles import group_role


def run_psql(warehouse: Database, query: str | None, as_json: bool) -> int:
    """Returns psql's exit status. Without a query it reads the terminal or standard input."""
    settings = connection_settings(warehouse.url, warehouse.name)
    role = group_role(warehouse, "analyst").replace("\\", "\\\\").replace(" ", "\\ ")
    settings["options"] = f"-c role={role} -c default_transaction_read_only=on"
    environment = dict(os.environ)
    if password := settings.pop("password", None):  # other users can read a command line
        environment["PGPASSWORD"] = password
    psql = shutil.which("psql") or str(server_binaries() / "psql")
    command = [psql, "--no-psqlrc", "--set=ON_ERROR_STOP=1", f"--dbname={make_dsn(**settings)}"]
    if query and as_json:
        query = f"select coalesce(json_agg(q), '[]') from ({query.strip().rstrip(';')}\n) as q"
        command += ["--tuples-only", "--no-align"]
    if query:
        command.append(f"--command={query}")
    # In psql, Ctrl-C cancels a query. It must not stop the database under the prompt.
    before = signal.signal(signal.SIGINT, lambda *_: None)
    try:
        return subprocess.run(command, env=environment).returncode
    finally:
        signal.signal(signal.SIGINT, before)
