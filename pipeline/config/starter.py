"""Writes a home's first `wardflow.yaml`."""

from pathlib import Path

import jinja2

from pipeline.config.home import Home
from pipeline.errors import WardflowError

_STARTERS = Path(__file__).parent / "starters"
STARTER_POLICIES = {path.stem: path for path in _STARTERS.glob("*.yaml")}


def starter_policy(name: str) -> str:
    return STARTER_POLICIES[name].read_text(encoding="utf-8")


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
