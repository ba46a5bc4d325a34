"""The logins of a private Airflow: one for each steward, and one for whoever operates it."""

import getpass
import json
import secrets
from dataclasses import dataclass
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from pipeline.errors import WardflowError
from pipeline.files.writing import replacing
from pipeline.release.audit import SYSTEM

OPERATOR = "admin"


@dataclass(frozen=True)
class Login:
    name: str
    password: str
    is_steward: bool

    @property
    def airflow_role(self) -> str:
        return "admin" if self.name == OPERATOR else "user"


def first_steward() -> str:
    """Who decides while no steward is listed: the user who could do so on the command line."""
    name = getpass.getuser()
    return "steward" if name == SYSTEM else name


def ensure_logins(stewards: list[str], file: Path) -> list[Login]:
    """A password is generated once and kept in `file`. Someone no longer listed loses theirs."""
    for name in stewards:
        if name != name.strip() or not name or set(name) & set(",:"):
            raise WardflowError(
                f'wardflow.yaml: stewards: "{name}" cannot be a login. Use a name without '
                "commas, colons or surrounding spaces."
            )
    known = _read(file)
    passwords = {
        name: known.get(name) or secrets.token_urlsafe(15) for name in (*stewards, OPERATOR)
    }
    with replacing(file) as draft:
        draft.write_text(json.dumps(passwords, indent=2))
    return [Login(name, password, name in stewards) for name, password in passwords.items()]


def _read(file: Path) -> dict[str, str]:
    try:
        return TypeAdapter(dict[str, str]).validate_json(file.read_bytes())
    except FileNotFoundError:
        return {}
    except ValidationError:
        raise WardflowError(
            f"{file} must map names to passwords, in JSON. Correct it, or delete it for new ones."
        ) from None
