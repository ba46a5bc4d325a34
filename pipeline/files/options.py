"""The settings that settle what a file cannot say about itself, and the limits on its size."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, field_validator

from pipeline.errors import WardflowError

MAX_ROWS = 200_000_000
MAX_COLUMNS = 10_000
MAX_CELL_BYTES = 100_000


class FileOptions(BaseModel):
    """Anything left unset is worked out from the file, or asked for if the file is ambiguous."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    encoding: str = "utf-8"
    delimiter: str | None = Field(None, pattern=r"^[\t!#-~ ]$")
    decimal: Literal[".", ","] | None = None
    date_order: Literal["dmy", "mdy"] | None = None
    header_row: int | None = Field(None, ge=1)
    sheet: str | None = None

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, encoding: str) -> str:
        try:
            "a".encode(encoding)
        except LookupError:
            raise ValueError("use an encoding such as utf-8, utf-16, cp1252 or cp1253") from None
        return encoding

    @field_validator("delimiter", mode="before")
    @classmethod
    def _tab_by_name(cls, delimiter: object) -> object:
        return "\t" if delimiter in ("tab", r"\t") else delimiter


def setting(name: str) -> str:
    """How a message names a setting, which has one spelling in commands and one in mappings."""
    return f"--{name.replace('_', '-')} (in a mapping, files.{name})"


def check_limit(place: object, count: int, limit: int, what: str) -> None:
    if count > limit:
        raise WardflowError(f"{place}: the limit is {limit:,} {what}. Export less at a time.")


def cell_too_large(place: object) -> WardflowError:
    return WardflowError(
        f"{place}: the limit is {MAX_CELL_BYTES:,} bytes in a cell. "
        "Look for a quote that is never closed, or leave out long text."
    )
