"""Takes the used rows and their keys out of the canonical tables."""

from datetime import date

import pyarrow as pa

from pipeline.harmonize.canonical import Canonical
from pipeline.harmonize.diagnoses import diagnoses, one_key_each
from pipeline.harmonize.result import SourceKeys
from pipeline.harmonize.stays import Stays, readmission
from pipeline.resources import read_sql

_EPOCH = date(1970, 1, 1)


def keys(canonical: Canonical) -> SourceKeys:
    merges = "select old::varchar as old, patient::varchar as patient from survivor"
    # Without a patient key each record is its own patient, and lists name it by its record key.
    owner = "patient" if canonical.mapping.has_patient_key else "key"
    owners = f"select key::varchar as record, {owner}::varchar as patient {_owned(canonical)}"
    listed = (
        "opt_out where verdict is null" if canonical.mapping.opt_out else "survivor where false"
    )
    opt_outs = canonical.fetch(f"select distinct patient::varchar from {listed} order by all")
    return SourceKeys(
        canonical.fetch(merges), canonical.fetch(owners), opt_outs[0].combine_chunks()
    )


def _owned(canonical: Canonical) -> str:
    mapping = canonical.mapping
    if "condition" in canonical.entities:
        held = (
            "select key, key as patient from patient union select patient, patient from condition"
        )
        return f"from ({held}) where key is not null and key not in (select old from survivor)"
    if not mapping.has_record_key:
        return "from flat where false"
    owned = f"from {'flat' if mapping.flat else 'encounter'} where key is not null and not is_copy"
    return f"{owned} and patient is not null" if mapping.has_patient_key else owned


def used_rows(canonical: Canonical) -> pa.Table:
    if "condition" in canonical.entities:
        pairs = "distinct patient::varchar as patient, category"
        return canonical.fetch(f"select {pairs} from condition where verdict is null")
    if not canonical.mapping.flat:
        return canonical.fetch(read_sql("harmonize/used_encounters"))
    # A database returns rows in no fixed order.
    values = ", ".join(slot.name for slot in canonical.mapping.carried())
    order = (
        "try_cast(flat.key as bigint), flat.key"
        if canonical.mapping.has_record_key
        else f"{values}, patient::varchar"
    )
    return canonical.fetch(
        f"select key::varchar as key, patient::varchar as patient, {values} "
        f"from flat where verdict is null order by {order}"
    )


def analysis_table(rows: pa.Table, canonical: Canonical, as_of: date, all_final: bool) -> Stays:
    mapping = canonical.mapping
    if "condition" in canonical.entities:
        return diagnoses(rows)
    if not mapping.flat:
        wait = 0 if all_final else mapping.window_days + mapping.late_entry_days
        return readmission(rows, mapping, (as_of - _EPOCH).days - wait)
    return Stays(
        table=pa.table({slot.path[-1]: rows[slot.name] for slot in mapping.carried()}),
        patients=rows["patient"].combine_chunks() if mapping.has_patient_key else None,
        records=one_key_each(rows["key"].combine_chunks()) if mapping.has_record_key else None,
    )
