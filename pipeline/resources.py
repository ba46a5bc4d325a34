"""Finds the folders that sit beside the package in a checkout and inside it in a wheel."""

from pathlib import Path

_PACKAGE = Path(__file__).parent


def bundled(folder: str) -> Path:
    """The path of `sql`, `dags` or `plugins`."""
    in_wheel = _PACKAGE / "_bundled" / folder
    return in_wheel if in_wheel.is_dir() else _PACKAGE.parent / folder


def read_sql(name: str) -> str:
    """The text of `sql/<name>.sql`."""
    return (bundled("sql") / f"{name}.sql").read_text(encoding="utf-8")
