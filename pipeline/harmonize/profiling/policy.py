"""Drafts a first policy from the names and types of a table's columns."""

from dataclasses import dataclass

from pipeline.documents import yaml_word
from pipeline.harmonize.dictionary import readmission_columns
from pipeline.harmonize.fields import Column
from pipeline.harmonize.mapping import Mapping
from pipeline.harmonize.profiling.names import looks_like
from pipeline.harmonize.profiling.summary import MIN_PATIENTS

*_FEATURES, _LABEL = readmission_columns(0)
STAY_COLUMNS = dict.fromkeys([*_FEATURES, _LABEL], "integer") | {"SEX": "text", "OUTCOME": "text"}


@dataclass(frozen=True)
class PolicyDraft:
    quasi_identifiers: list[str]
    categorical: list[str]
    target: str | None
    without_role: list[str]

    def as_yaml(self) -> str:
        lines = [
            "method: mondrian",
            f"k: {MIN_PATIENTS}",
            "# Anything that an outsider could know is a quasi-identifier.",
            f"quasi_identifiers: {_listed(self.quasi_identifiers)}",
        ]
        if self.categorical:
            lines.append(f"categorical: {_listed(self.categorical)}")
        lines.append("# A plain column is released as it is.")
        if self.target:
            lines += [f"plain: {_listed([self.target])}", f"target: {yaml_word(self.target)}"]
        else:
            lines += ["# plain: [LABEL]", "# target: LABEL"]
        if self.without_role:
            lines.append(f"# Not released until given a role: {_listed(self.without_role)}")
        return "\n".join([*lines, ""])


def draft_policy(types: dict[str, str]) -> PolicyDraft:
    """Only the target is released as it is. Dates, names and keys get no role."""
    candidates = [
        name
        for name, kind in types.items()
        if kind != "date" and not (looks_like(name, "direct") or looks_like(name, "patient"))
    ]
    labels = [name for name in candidates if looks_like(name, "target") and name not in _FEATURES]
    target = _LABEL if _LABEL in types else next(reversed(labels), None)
    features = [name for name in candidates if name != target]
    # Whatever is carried into a table of stays was chosen by hand, while a flat one can be wide.
    if not STAY_COLUMNS.keys() <= types.keys():
        features = [name for name in features if _is_often_known(name)] or features
    return PolicyDraft(
        quasi_identifiers=features,
        categorical=[name for name in features if types[name] == "text"],
        target=target,
        without_role=[name for name in types if name != target and name not in features],
    )


def policy_for(mapping: Mapping) -> PolicyDraft:
    carried: dict[str, str] = {
        s.path[-1]: s.field.type for s in mapping.carried() if isinstance(s.field, Column)
    }
    return draft_policy(carried if mapping.flat else STAY_COLUMNS | carried)


def _is_often_known(name: str) -> bool:
    return name in _FEATURES or looks_like(name, "quasi") or looks_like(name, "place")


def _listed(names: list[str]) -> str:
    return f"[{', '.join(map(yaml_word, names))}]"
