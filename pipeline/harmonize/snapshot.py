"""Copies the mapped columns of each entity out of the source."""

import logging
from dataclasses import dataclass, field

import pyarrow as pa

from pipeline.errors import TransientError, WardflowError, closest
from pipeline.extract.source import Relation, Source
from pipeline.extract.workspace import Workspace
from pipeline.files import FileOptions
from pipeline.harmonize.entities import Entity
from pipeline.harmonize.expressions import Cell
from pipeline.harmonize.mapping import Mapping

log = logging.getLogger(__name__)


@dataclass
class Snapshot:
    """One entity's rows. A column that the source lacks is not among `cells`."""

    rows: str  # the SQL that reads them
    conventions: FileOptions
    cells: dict[tuple[str, ...], Cell] = field(default_factory=dict)


@dataclass
class Binding:
    relation: Relation
    columns: dict[tuple[str, ...], str]  # by the names that the mapping allows for each


def bind(source: Source, mapping: Mapping, name: str, problems: list[str]) -> Binding | None:
    """Find an entity's table and columns, adding to `problems` those that are not there."""
    entity: Entity = getattr(mapping, name)
    own = entity.files.model_dump(exclude_unset=True) if entity.files else {}
    relation = Relation(
        entity.table, entity.query, mapping.files.model_copy(update=own), name == "flat"
    )
    try:
        known = source.columns(relation)
    except TransientError:
        raise
    except WardflowError as error:
        problems.append(_placed(mapping, name, error))
        return None
    holder = f"table {entity.table[0]}" if entity.table else "the query's result"
    columns = {}
    for slot in entity.slots():
        for names in slot.field.sources() if slot.field else ():
            if found := next(filter(None, (source.find_column(n, known) for n in names)), None):
                columns[tuple(names)] = found
            else:
                problem = f'column "{names[0]}" is not in {holder}{closest(names[0], known)}.'
                problems.append(f"{mapping.place(name, *slot.path)}: {problem}")
    return Binding(relation, columns) if columns else None


def copy(
    source: Source,
    space: Workspace,
    mapping: Mapping,
    name: str,
    binding: Binding,
    problems: list[str],
) -> Snapshot | None:
    log.info("Reading %s rows", name)
    wanted = list(dict.fromkeys(binding.columns.values()))
    # Numbered, since a source's names may clash with each other or with the canonical ones.
    numbered = [f"c{number}" for number in range(len(wanted))]
    try:
        reader = source.read(binding.relation, wanted)
        schema = pa.schema(zip(numbered, reader.schema.types, strict=True))
        renamed = (batch.rename_columns(numbered) for batch in reader)
        rows = space.store(pa.RecordBatchReader.from_batches(schema, renamed))
    except TransientError:
        raise
    except WardflowError as error:
        problems.append(_placed(mapping, name, error))
        return None
    cells = {column: Cell(f.name, f.type) for column, f in zip(wanted, schema, strict=True)}
    by_names = {names: cells[column] for names, column in binding.columns.items()}
    return Snapshot(rows, source.conventions(binding.relation), by_names)


def _placed(mapping: Mapping, name: str, error: WardflowError) -> str:
    origin = "query" if getattr(mapping, name).query else "table"
    return f"{mapping.place(name, origin)}: {str(error).rstrip('.')}."
