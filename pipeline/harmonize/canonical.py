"""The canonical tables in DuckDB, in which every source row has a verdict."""

import re
from dataclasses import dataclass
from datetime import date
from typing import Any

import duckdb
import pyarrow as pa

from pipeline.harmonize.entities import Entity
from pipeline.harmonize.mapping import Mapping
from pipeline.harmonize.merges import survivors
from pipeline.harmonize.parsing import Parser
from pipeline.resources import read_sql

CONFLICT = "differs from another row with its key"
_END_OF_TIME = date(9998, 12, 31)
_ORDER = {
    "readmission": ("patient", "death", "encounter", "icu_stay"),
    "diagnoses": ("patient", "death", "encounter", "condition"),
    "flat": ("flat",),
}
_LISTED_PATIENTS = [("merge", "old"), ("merge", "new"), ("death", "patient")]
_KNOWN_PATIENTS = [
    ("patient", "key"),
    *((n, "patient") for n in ("encounter", "condition", "flat")),
]
_EVENT_DATES = {
    "encounter": ("admitted", "discharged"),
    "flat": ("date",),
    "condition": ("recorded",),
}


@dataclass(frozen=True)
class Dates:
    as_of: date
    earliest: date | None
    latest_seen: date | None  # on or before the as-of date
    latest: date | None


class Canonical:
    def __init__(self, db: duckdb.DuckDBPyConnection, mapping: Mapping, table: str) -> None:
        self.db, self.mapping = db, mapping
        self.entities: dict[str, Entity] = mapping.entities(table)
        self._order = _ORDER["flat" if "flat" in self.entities else table]

    def build(
        self, parser: Parser, as_of: date | None, trust_as_of: bool, drop_opt_outs: bool
    ) -> Dates:
        for name in dict.fromkeys([*self.entities, *self._order]):
            parser.create_view(name)
        self._run("loosely")
        self._match_spellings(parser.sql_type("patient key"))
        self._resolve_merges(parser.sql_type("patient key"))
        if "opt_out" in self.entities:
            self._run("opt_out")
        if "opt_out" in self.entities and drop_opt_outs:
            self._run("opted_out")
        else:
            self.db.execute("create macro opted_out(key) as false")
        dates = self._dates(as_of, trust_as_of)
        for name in self._order:
            self._run(name, **self._parameters(dates.as_of))
            self._count_copies_once(name)
        return dates

    def fetch(self, query: str) -> pa.Table:
        return self.db.sql(query).to_arrow_table()

    def _match_spellings(self, key_type: str) -> None:
        def keys(columns: list[tuple[str, str]]) -> str:
            present = [(name, column) for name, column in columns if name in self.entities]
            selects = [f"select {column} from parsed_{name}" for name, column in present]
            return " union all ".join(selects) or f"select null::{key_type} where false"

        listed = keys(_LISTED_PATIENTS if key_type == "varchar" else [])
        sql = read_sql("harmonize/respelled").format(listed=listed, known=keys(_KNOWN_PATIENTS))
        self.db.execute(sql)

    def _resolve_merges(self, key_type: str) -> None:
        pairs = []
        if "merge" in self.entities:
            self._run("merge")
            pairs += self.db.execute("select old, new from merge where verdict is null").fetchall()
        if self.mapping.patient and self.mapping.patient.merged_into:
            merged = "select key, merged_into from parsed_patient where key <> merged_into"
            pairs += self.db.execute(merged).fetchall()
        where = ("merge",) if self.mapping.merge else ("patient", "merged_into")
        kind = pa.string() if key_type == "varchar" else pa.int64()
        on_record = self._on_record(pa.array([new for _, new in pairs], kind))
        resolved = survivors(pairs, on_record, self.mapping.place(*where))
        keys = {"old": list(resolved), "patient": list(resolved.values())}
        self.db.register("resolved", pa.table({n: pa.array(k, kind) for n, k in keys.items()}))
        self.db.execute("create table survivor as from resolved")

    def _on_record(self, keys: pa.Array) -> set[Any]:
        if not (len(keys) and self.mapping.patient):
            return set()
        self.db.register("sought", pa.table({"key": keys}))
        return set(
            self.fetch("select key from parsed_patient semi join sought using (key)")[0].to_pylist()
        )

    def _dates(self, asked: date | None, trusted: bool) -> Dates:
        limit = asked or (_END_OF_TIME if self.mapping.closed else date.today())
        events = " union all ".join(
            f"select {column} as day from parsed_{name} where exclusion is null"
            for name in self._order
            for column in _EVENT_DATES.get(name, ())
        )
        query = f"select min(day), max(day) filter (day <= $limit), max(day) from ({events})"
        earliest, seen, latest = self.db.execute(query, {"limit": limit}).fetchall()[0]
        if self.mapping.closed:
            return Dates(asked or seen or date.today(), earliest, seen, latest)
        return Dates(limit if asked and trusted else seen or limit, earliest, seen, latest)

    def _parameters(self, as_of: date) -> dict[str, Any]:
        encounter, condition = self.mapping.encounter, self.mapping.condition
        return {
            "as_of": as_of,
            "has_classes": bool(encounter and encounter.inpatient),
            "has_patients": self.mapping.has_patient_key,
            "has_patient_table": bool(self.mapping.patient),
            "zeros_dropped": bool(condition and condition.zeros_dropped),
            "voiding": [f"excluded: {reason}" for reason in encounter.exclude] if encounter else [],
        }

    def _run(self, name: str, **parameters: Any) -> None:
        sql = read_sql(f"harmonize/{name}")
        self.db.execute(sql, {key: parameters[key] for key in re.findall(r"\$(\w+)", sql)})

    def _count_copies_once(self, name: str) -> None:
        entity = self.entities.get(name)
        if not entity or not (getattr(entity, "key", None) or name == "icu_stay"):
            return
        has_key = getattr(entity, "key", None)
        key = "key" if has_key else "concat(encounter, ' ', started, ' ', started_at)"
        repeated = f"select 1 from {name} group by {key} having count(*) > 1 limit 1"
        if not self.db.execute(repeated).fetchall():
            return
        content = [column for column in self.db.table(name).columns if column != "key"]
        # Where copies differ, the one that knows more is likely the later version.
        preferred = {"encounter": "discharged", "icu_stay": "ended", "patient": "died"}.get(name)
        self.db.execute(
            read_sql("harmonize/copies").format(
                entity=name,
                key=key,
                content=", ".join(f'"{column}"' for column in content),
                preferred=f"{preferred} desc nulls last," if preferred else "",
                conflict=f"rejected: {CONFLICT}",
            )
        )
