"""Writes a home's first `wardflow.yaml`."""

import json
from pathlib import Path

import jinja2

from pipeline.config.home import Home
from pipeline.errors import WardflowError

_STARTERS = Path(__file__).parent / "starters"


def starter_policy(name: str) -> str:
    """The YAML of `readmission`, `readmission_synthetic` or `diabetes130`."""
    return (_STARTERS / f"{name}.yaml").read_text(encoding="utf-8")


def cautious_policy(columns: list[str]) -> str:
    """For a table that Wardflow does not know, any column could identify someone."""
    listed = "".join(f"  - {json.dumps(column, ensure_ascii=False)}\n" for column in columns)
    return (
        "method: mondrian\nk: 11\n"
        "# Remove what is not needed, and move the label to plain.\n"
        f"quasi_identifiers:\n{listed}plain: []\n# target: LABEL\n"
    )


def write_settings(
    home: Home, site: str, source: str, mapping: str, policies: dict[str, str]
) -> None:
    """Leaves no file behind if the result does not load."""
    if home.settings_file.exists():
        raise WardflowError(
            f"{home.settings_file} already exists. Edit it, or choose another --home."
        )
    template = jinja2.Template(
        (_STARTERS / "wardflow.yaml.j2").read_text(encoding="utf-8"), trim_blocks=True
    )
    template.environment.policies["json.dumps_kwargs"] = {"ensure_ascii": False}
    home.folder().chmod(0o700)
    text = template.render(site=site, source=source, mapping=mapping, policies=policies)
    home.settings_file.write_text(text, encoding="utf-8")
    try:
        home.load_settings()
    except WardflowError:
        home.settings_file.unlink()
        raise
