"""Finds a mapping among the presets or in a file, and checks it without reading any data."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from pipeline.documents import Document, Mistake
from pipeline.errors import WardflowError, closest
from pipeline.harmonize.entities import ENTITIES
from pipeline.harmonize.mapping import FORMAT, Mapping

PRESETS = {path.stem: path for path in sorted((Path(__file__).parent / "presets").glob("*.yaml"))}


def load_mapping(preset_or_path: str | Path) -> Mapping:
    path = PRESETS.get(str(preset_or_path), Path(preset_or_path))
    if not path.is_file():
        raise WardflowError(
            f'The mapping "{preset_or_path}" is neither a file nor a preset'
            f"{closest(path.name, PRESETS)}. The presets are {', '.join(PRESETS)}."
        )
    document = Document(path, FORMAT, as_written=True)
    document.mistakes += _misfits(document.content)
    mapping = document.validate(Mapping, Mapping.conflicts)
    mapping._lines = document.lines
    return mapping


def _misfits(settings: dict[str, Any]) -> Iterator[Mistake]:
    """Sections are tried one by one, so that a mistake in one does not hide those in another."""
    for name, kind in ENTITIES.items():
        with suppress(ValidationError):
            for slot in kind.model_validate(settings.get(name)).slots():
                for problem in slot.field.misfits(slot.role) if slot.field else ():
                    yield (name, *slot.path), problem
