"""Finds PostgreSQL's server programs. `python -m` on this module prints their folder."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from pipeline.errors import WardflowError

OLDEST_VERSION = 14
_USUAL_PLACES = (
    "usr/lib/postgresql/*/bin",
    "usr/pgsql-*/bin",
    "opt/homebrew/opt/postgresql*/bin",
    "usr/local/opt/postgresql*/bin",
)


def server_binaries(version: int | None = None) -> Path:
    """The folder of the newest server, or of the major version that made an existing cluster."""
    installed = {_major_version(folder): folder for folder in reversed(_candidates())}
    wanted = version or max(OLDEST_VERSION, *installed, 0)
    if wanted not in installed:
        needed = f"PostgreSQL {wanted}" + ("" if version else " or later")
        raise WardflowError(
            f"The private database needs the server programs of {needed}, and they were not "
            "found. Install them, or set WARDFLOW_POSTGRES_BIN to the folder that holds initdb."
        )
    return installed[wanted]


def _candidates() -> list[Path]:
    if chosen := os.environ.get("WARDFLOW_POSTGRES_BIN"):
        folders = [Path(chosen)]
    else:
        folders = [folder for place in _USUAL_PLACES for folder in Path("/").glob(place)]
        folders.append(Path(sys.prefix, "postgres", "bin"))
        if on_path := shutil.which("initdb"):
            folders.append(Path(on_path).resolve().parent)
    return [folder for folder in folders if (folder / "initdb").exists()]


def _major_version(folder: Path) -> int:
    banner = subprocess.check_output([folder / "pg_ctl", "--version"], text=True)
    return int(re.findall(r"\d+", banner)[0])


if __name__ == "__main__":
    print(server_binaries())
