"""Reads a dataset's source, hashes its keys and holds it against the ledger."""

import logging
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from pipeline.config.settings import Dataset
from pipeline.errors import WardflowError, closest
from pipeline.harmonize import Counts, Mapping, harmonize, read_keys
from pipeline.release.hashes import Hashes
from pipeline.release.patient_list import read_patient_list, refuse_annotated
from pipeline.release.reconcile import Reconciled, Settled, reconcile, settle
from pipeline.release.records import Identities, Records, hash_identities, pseudonymize
from pipeline.release.runs import Run
from pipeline.steps.site import Site

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Snapshot:
    """The source at one moment. No source key gets past this point."""

    dataset: str
    mapping: Mapping
    policy_digest: str
    records: Records
    identities: Identities
    counts: Counts
    as_of: date | None  # None where time does not pass: a closed extract, or no dates
    latest_event: date | None


def take_snapshot(site: Site, run: Run, work: Path) -> Snapshot:
    name = run.dataset
    dataset = site.settings.dataset(name)
    mapping = _checked_mapping(site, name)
    policy_digest, key, opt_outs = dataset.policy_digest(), site.key, read_opt_outs(site)
    log.info("%s: extracting and harmonizing", name)
    harmonized = harmonize(**_reading(site, run, mapping, work), trust_as_of=False)
    records, identities = pseudonymize(harmonized, key), hash_identities(harmonized, opt_outs, key)
    _refuse_annotated(site, opt_outs, identities.owners, identities.merged_away, records.patients)
    is_dated = not mapping.closed and harmonized.latest_event is not None
    return Snapshot(
        dataset=name,
        mapping=mapping,
        policy_digest=policy_digest,
        records=records,
        identities=identities,
        counts=harmonized.counts,
        as_of=harmonized.as_of if is_dated else None,
        latest_event=harmonized.latest_event if is_dated else None,
    )


def hold_against_ledger(site: Site, snapshot: Snapshot) -> Reconciled:
    ledger, digest = site.ledger, snapshot.mapping.digest
    with ledger.transaction():
        settled = settle(
            ledger, snapshot.dataset, snapshot.identities, snapshot.policy_digest, digest
        )
        return reconcile(ledger, snapshot.records, settled, digest)


def settle_again(site: Site, run: Run, work: Path) -> Settled:
    """Only opt-outs and merges can touch a release that is already made, so keys are enough."""
    name = run.dataset
    mapping = _checked_mapping(site, name)
    policy_digest = site.settings.dataset(name).policy_digest()
    key, opt_outs = site.key, read_opt_outs(site)
    log.info("%s: looking for new opt-outs and merges", name)
    identities = hash_identities(read_keys(**_reading(site, run, mapping, work)), opt_outs, key)
    _refuse_annotated(site, opt_outs, identities.owners, identities.merged_away)
    with site.ledger.transaction():
        return settle(site.ledger, name, identities, policy_digest, mapping.digest)


def _refuse_annotated(site: Site, opt_outs: pa.Array, *known: Hashes) -> None:
    refuse_annotated(opt_outs, site.key, lambda: np.concatenate(known), str(site.settings.opt_outs))


def _checked_mapping(site: Site, name: str) -> Mapping:
    mapping = site.mapping_of(site.settings.dataset(name))
    if problems := policy_problems(site, name, mapping):
        raise WardflowError("\n".join(problems))
    return mapping


def _reading(site: Site, run: Run, mapping: Mapping, work: Path) -> dict[str, Any]:
    dataset = site.settings.dataset(run.dataset)
    return {
        "source": site.source_of(dataset),
        "mapping": mapping,
        "table": dataset.table,
        "as_of": run.options.as_of if mapping.closed else run.night,
        "work": work,
        "problems": site.home.problems_file(run.dataset),
    }


def read_opt_outs(site: Site) -> pa.Array:
    if not site.settings.opt_outs:
        return pa.array([], pa.string())
    path = site.home.path / site.settings.opt_outs.expanduser()
    if not path.is_file():
        raise WardflowError(
            f"{site.home.settings_file}: opt_outs: there is no file {path}. Nothing is released "
            "without the list; restore it, or leave an empty file if nobody has opted out."
        )
    return read_patient_list(path)


def policy_problems(site: Site, name: str, mapping: Mapping) -> list[str]:
    """What is wrong with a dataset's settings, found without reading any data."""
    dataset: Dataset = site.settings.dataset(name)
    place = f"{site.home.settings_file}: datasets.{name}"
    available = mapping.columns(dataset.table)
    problems = [
        f'{place}.policy: column "{column}" is not in the table{closest(column, available)}'
        for column in dataset.policy.columns
        if available and column not in available
    ]
    if not mapping.has_patient_key and not dataset.one_row_per_patient:
        problems.append(
            f"{place}: k counts patients, and the mapping has no patient key. Add one to the "
            "mapping or, if no patient has two rows, set `one_row_per_patient: true` here"
        )
    if site.settings.opt_outs and not (mapping.has_patient_key or mapping.has_record_key):
        problems.append(f"{place}: opt-outs need a key; declare the patient key in the mapping")
    return [f"{problem}." for problem in problems]
