"""Describes an unfamiliar source, and drafts its mapping and its policy."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from pipeline.errors import TransientError, WardflowError
from pipeline.extract.folder import FolderSource
from pipeline.extract.source import Relation, Source, open_source
from pipeline.extract.workspace import workspace
from pipeline.files import FileOptions
from pipeline.harmonize.loading import PRESETS, load_mapping
from pipeline.harmonize.profiling import draft, layout
from pipeline.harmonize.profiling.policy import STAY_COLUMNS, PolicyDraft, draft_policy
from pipeline.harmonize.profiling.samples import SAMPLE_ROWS, Sample
from pipeline.harmonize.profiling.summary import TableSummary, summarize

log = logging.getLogger(__name__)

MAX_TABLES = 100


@dataclass(frozen=True)
class Profile:
    tables: list[TableSummary]
    unreadable: dict[str, str]  # why each of the other tables could not be read
    mapping: str
    policy: PolicyDraft


def profile(
    source: str | Path,
    *,
    tables: Sequence[str] = (),
    patient: str | None = None,
    files: FileOptions | None = None,
) -> Profile:
    """`patient` names the column that identifies patients, if its name does not give it away."""
    files = files or FileOptions()
    with workspace(None) as space, open_source(source, space) as opened:
        is_fhir = isinstance(opened, FolderSource) and opened.is_fhir
        wanted = _fhir_elements() if is_fhir else {}
        names = [n for n in opened.tables() if n in wanted] if is_fhir else opened.tables()
        samples, unreadable = _sample(opened, tables or names, files, wanted)
    found = layout.recognize(samples, "subject.reference" if is_fhir else patient)
    summaries = [summarize(sample, found.patients_of(sample)) for sample in samples]
    if is_fhir:
        return Profile(
            summaries, unreadable, PRESETS["fhir"].read_text(), draft_policy(STAY_COLUMNS)
        )
    return Profile(summaries, unreadable, *draft.write(found, summaries, files))


def _sample(
    source: Source, names: Sequence[str], files: FileOptions, columns: dict[str, list[str]]
) -> tuple[list[Sample], dict[str, str]]:
    if len(names) > MAX_TABLES:
        raise WardflowError(
            f"The source has {len(names):,} tables. Choose up to {MAX_TABLES} with --tables."
        )
    samples, unreadable = [], {}
    for name in names:
        log.info("Sampling %s", name)
        relation = Relation([name], files=files)
        try:
            wanted = columns.get(name) or source.columns(relation)
            rows = source.read(relation, wanted, SAMPLE_ROWS).read_all()
            samples.append(Sample(name, rows, source.conventions(relation)))
        except TransientError:
            raise
        except WardflowError as error:
            unreadable[name] = str(error)
    if not samples:
        raise WardflowError(next(iter(unreadable.values()), "The source holds no tables."))
    return samples, unreadable


def _fhir_elements() -> dict[str, list[str]]:
    """FHIR resources have no fixed columns, so those that the preset reads are described."""
    preset = load_mapping("fhir")
    return {
        entity.table[0]: list({s.field.column[0]: 0 for s in entity.slots() if s.field})
        for entity in preset.entities("diagnoses").values()
    }
