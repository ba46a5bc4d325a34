"""Gives a release its warehouse form and its manifest."""

import platform
from importlib.metadata import version
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.anonymize.policy import MondrianPolicy
from pipeline.config.settings import Policy
from pipeline.errors import WardflowError
from pipeline.warehouse.manifest import MAX_COLUMNS, Column, Manifest, sql_type

CATEGORIES = "CATEGORIES"
# Orders, hierarchies and constraints are left out, since they name cell values.
_PUBLIC_SETTINGS = {
    *("method", "k", "l", "diversity", "t", "effort", "top_coding", "weights", "balanced"),
    *("quasi_identifiers", "sensitive", "plain", "all_columns", "target"),
}


def describe(table: pa.Table, policy: Policy, meanings: dict[str, str], **totals: Any) -> Manifest:
    if table.num_columns > MAX_COLUMNS:
        raise WardflowError(
            f"The release has {table.num_columns:,} columns, and the warehouse takes at most "
            f"{MAX_COLUMNS}. Give fewer columns a role."
        )
    libraries = ["wardflow", "great-expectations"]
    libraries.append("numba" if isinstance(policy, MondrianPolicy) else "torch")
    return Manifest(
        method=policy.method,
        k=policy.k,
        policy=policy.model_dump(mode="json", include=_PUBLIC_SETTINGS),
        target=policy.target,
        columns=[_column(field, policy, meanings) for field in table.schema],
        rows=table.num_rows,
        versions={"python": platform.python_version()}
        | {name: version(name) for name in libraries},
        **totals,
    )


def pack_flags(table: pa.Table, keep: list[str]) -> pa.Table:
    """One list of names in place of 0/1 columns.

    PostgreSQL cannot hold a column for every ICD category, and a column of zeros would still tell
    that somebody has its diagnosis.
    """
    names = [name for name in table.column_names if name not in keep]
    holders = [np.flatnonzero(table[name].fill_null(0).to_numpy()) for name in names]
    rows = np.concatenate(holders)
    flags = np.repeat(np.arange(len(names)), [len(rows) for rows in holders])
    offsets = np.append(0, np.cumsum(np.bincount(rows, minlength=table.num_rows))).astype(np.int32)
    lists = pa.ListArray.from_arrays(
        offsets, pa.array(names).take(flags[rows.argsort(kind="stable")])
    )
    return table.select(keep).append_column(CATEGORIES, lists)


def unpack_flags(table: pa.Table) -> pa.Table:
    """The reverse of `pack_flags`, for the categories that occur."""
    lists = table[CATEGORIES].combine_chunks()
    names = lists.flatten().unique().sort()
    flags = np.zeros((len(names), table.num_rows), np.int8)
    flags[pc.index_in(lists.flatten(), names), pc.list_parent_indices(lists)] = 1
    kept = table.drop_columns(CATEGORIES)
    return pa.table([*flags, *kept.columns], names=[*names.to_pylist(), *kept.column_names])


def _column(field: pa.Field, policy: Policy, meanings: dict[str, str]) -> Column:
    name, kind = field.name, sql_type(field)
    if not isinstance(policy, MondrianPolicy):
        packed = "The patient's ICD categories." if kind == "text[]" else ""
        return Column(
            name=name, type=kind, role="synthetic", description=meanings.get(name, packed)
        )
    if name in policy.sensitive:
        return Column(name=name, type=kind, role="sensitive", description=meanings.get(name, ""))
    if name in policy.plain:
        return Column(name=name, type=kind, role="plain", description=meanings.get(name, ""))
    if name in policy.quasi_identifiers:
        source = name
        form = "The class's set of values" if kind == "text[]" else "The class's hierarchy node"
    else:
        source, _, end = name.rpartition("_")
        form = f"The class's {'lower' if end == 'min' else 'upper'} bound"
    description = f"{form}. {meanings.get(source, '')}".strip()
    return Column(name=name, type=kind, role="quasi-identifier", description=description)
