"""What crosses to the central zone beside a release's rows: totals, never breakdowns."""

from datetime import date
from typing import Any, Literal

import pyarrow as pa
from pydantic import BaseModel

from pipeline.errors import WardflowError

SQL_TYPES = {
    "bigint": pa.int64(),
    "double precision": pa.float64(),
    "text": pa.string(),
    "text[]": pa.list_(pa.string()),
    "boolean": pa.bool_(),
    "date": pa.date32(),
}
MAX_COLUMNS = 900  # a PostgreSQL row holds about 8 kB of fixed-width values


class Column(BaseModel):
    name: str
    type: str
    role: Literal["quasi-identifier", "sensitive", "plain", "synthetic"]
    description: str


class Manifest(BaseModel):
    format: Literal[1] = 1
    content_hash: str
    as_of: date | None
    method: str
    k: int
    policy: dict[str, Any]
    target: str | None
    columns: list[Column]
    rows: int
    groups: int
    loss: dict[str, float]
    versions: dict[str, str]

    @property
    def synthetic(self) -> bool:
        return self.method != "mondrian"

    @property
    def layout(self) -> dict[str, Any]:
        """Releases share a view only if they agree on this."""
        columns = [{"name": column.name, "type": column.type} for column in self.columns]
        return {"method": self.method, "target": self.target, "columns": columns}


def sql_type(field: pa.Field) -> str:
    kind = field.type
    if pa.types.is_integer(kind):
        return "bigint"
    if pa.types.is_floating(kind):
        return "double precision"
    if pa.types.is_list(kind) or pa.types.is_large_list(kind):
        return "text[]"
    if pa.types.is_large_string(kind):
        return "text"
    for name, arrow_type in SQL_TYPES.items():
        if kind == arrow_type:
            return name
    raise WardflowError(
        f'The warehouse cannot hold column "{field.name}" of type {kind}. '
        "Declare it as a number, text, boolean or date in the mapping."
    )
