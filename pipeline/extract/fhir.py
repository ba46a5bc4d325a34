"""FHIR bulk NDJSON as tables: a resource type is a table, and a path into it is a column."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import duckdb
import pyarrow as pa

from pipeline.errors import WardflowError
from pipeline.extract.workspace import file_literal, identifier, literal
from pipeline.files import FileOptions
from pipeline.files.table_file import TableFile

# A name, then perhaps [2], [type=replaced-by] or [system~icd].
_STEP = r"(\w+)(?:\[(?:(\d+)|(\w+)([=~])([^\]]+))\])?"
# The id in Patient/7, https://host/fhir/Patient/7/_history/2 and urn:uuid:7.
_ID_IN_REFERENCE = r"^(?:urn:uuid:|(?:[^?]*/)?[A-Z][A-Za-z]+/)([^/]+)(?:/_history/.*)?$"
# These can stand where a patient does, and Group/7 is not Patient/7.
_NO_PATIENT = "(^|/)(Group|RelatedPerson)/"
_MAX_RESOURCE_BYTES = 64 << 20


def resource_type(path: Path) -> str | None:
    """Servers name files Patient.ndjson, Patient.000.ndjson.gz or 1.Patient.ndjson."""
    named = re.fullmatch(r"[\d._-]*([A-Za-z]+).*\.(ndjson|jsonl)(\.gz)?", path.name, re.IGNORECASE)
    return named[1] if named else None


def is_path(name: str) -> bool:
    return bool(re.fullmatch(rf"{_STEP}(\.{_STEP})*", name))


class FhirResources(TableFile):
    WHOLE = "resource"  # the column that holds each resource as JSON, for queries

    def __init__(
        self, files: list[Path], options: FileOptions, db: duckdb.DuckDBPyConnection
    ) -> None:
        self.path, self.options, self._files, self._db = files[0], options, files, db
        self.schema = pa.schema([(self.WHOLE, pa.string())])

    def reader(self, columns: Sequence[str]) -> pa.RecordBatchReader:
        schema = pa.schema((name, pa.string()) for name in columns)
        return pa.RecordBatchReader.from_batches(schema, self.batches(columns))

    def batches(self, columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
        selected = ", ".join(f"{self._element(name)} as {identifier(name)}" for name in columns)
        for file in self._files:
            lines = (
                f"read_ndjson_objects({file_literal(file)}, hive_partitioning = false, "
                f"maximum_object_size = {_MAX_RESOURCE_BYTES})"
            )
            try:
                yield from self._db.sql(f"select {selected} from {lines}").to_arrow_reader(1 << 16)
            except (duckdb.Error, OSError, pa.ArrowException) as error:
                line = re.search(r"in line (\d+)", str(error))
                raise WardflowError(
                    f"{file}: {f'near line {line[1]}, ' if line else ''}a line is not one whole "
                    "JSON resource in UTF-8 without a byte-order mark. Export it again."
                ) from None

    def _element(self, path: str) -> str:
        if path == self.WHOLE:
            return "json::varchar"
        value, steps = "json", "$"
        for name, position, key, test, wanted in re.findall(_STEP, path):
            steps += f".{name}[{position}]" if position else f".{name}"
            if key:
                held = f"json_extract_string(item, '$.{key}')"
                wanted = literal(wanted)
                fits = f"{held} = {wanted}" if test == "=" else f"contains({held}, {wanted})"
                value = f"list_filter(json_extract({value}, '{steps}[*]'), lambda item: {fits})[1]"
                steps = "$"
        text = f"json_extract_string({value}, '{steps}')"
        if path.endswith(".reference"):
            found = rf"regexp_replace({text}, '{_ID_IN_REFERENCE}', '\1')"
            return f"case when regexp_matches({text}, '{_NO_PATIENT}') then {text} else {found} end"
        return text
