"""Which columns a study uses and which versions of the table it makes."""

import re
from collections.abc import Collection, Mapping, Sequence

import pyarrow as pa

from pipeline.errors import WardflowError
from pipeline.evaluate.columns import require_columns
from pipeline.evaluate.identifiers import words

PAPER_KS = (2, 3, 5, 10, 15, 20, 30)
PAPER_SETS = {
    "2": ["AGE", "SEX"],
    "3a": ["AGE", "SEX", "OUTCOME"],
    "3b": ["AGE", "SEX", "CURADM_DAYS"],
    "4": ["AGE", "SEX", "CURADM_DAYS", "PREVADM_DAYS"],
}
MAX_VERSIONS = 200

QiSets = Mapping[str, Sequence[str]] | Sequence[Sequence[str]]

# What an outsider most often knows, likeliest first.
_DEMOGRAPHIC = (
    "age|birth|dob",
    "sex|gender",
    "zip|zipcode|postcode|postal",
    "race|ethnic|ethnicity",
    "marital|married",
    "city|county|region|residence|country|nationality",
    "occupation|work|workclass|education|language|religion",
)
_DEFAULT_SET_SIZES = (2, 3, 4, 8)


def named_sets(given: QiSets, table: pa.Table) -> dict[str, list[str]]:
    """Sets without names are called by their size, as in the paper: 2, 3a, 3b, 4."""
    if any(isinstance(columns, str) for columns in _members(given)):
        raise WardflowError('Give the quasi-identifier sets as lists: [["AGE", "SEX"], ...].')
    if not isinstance(given, Mapping):
        sizes = [len(columns) for columns in given]
        given = {
            f"{size}{chr(97 + sizes[:place].count(size)) if sizes.count(size) > 1 else ''}": columns
            for place, (size, columns) in enumerate(zip(sizes, given, strict=True))
        }
    for columns in given.values():
        if not columns:
            raise WardflowError("A set of quasi-identifiers is empty. Name at least one column.")
        require_columns(table, columns, "--qi")
    return {name: list(dict.fromkeys(columns)) for name, columns in given.items()}


def paper_sets(features: Sequence[str]) -> dict[str, list[str]] | None:
    """Paper A's sets, if the table has its columns, plain or one-hot as in SEX_F and SEX_M."""
    found = {
        stem: [name for name in features if re.fullmatch(f"{stem}(_[A-Z])?", name.upper())]
        for stems in PAPER_SETS.values()
        for stem in stems
    }
    if not all(found.values()):
        return None
    return {
        name: [column for stem in stems for column in found[stem]]
        for name, stems in PAPER_SETS.items()
    }


def guessed_sets(features: Sequence[str]) -> dict[str, list[str]]:
    """Ever larger sets: columns with demographic names first, then the rest in their order."""
    ranked = sorted(features, key=_demographic_rank)
    sizes = sorted({min(size, len(ranked)) for size in _DEFAULT_SET_SIZES})
    return {str(size): ranked[:size] for size in sizes}


def choose_ks(given: Sequence[int] | None, patients: int, sets: int) -> list[int]:
    ks = sorted(set(given or [k for k in PAPER_KS if k <= patients]))
    if ks[0] < 2 or ks[-1] > patients:
        raise WardflowError(f"--k: each k must be from 2 to the number of patients, {patients:,}.")
    if len(ks) * sets > MAX_VERSIONS:
        raise WardflowError(
            f"The study would make {len(ks) * sets:,} versions, and the limit is {MAX_VERSIONS}. "
            "Give fewer values of k or fewer sets."
        )
    return ks


def _members(given: QiSets) -> Collection[Sequence[str]]:
    return given.values() if isinstance(given, Mapping) else given


def _demographic_rank(name: str) -> int:
    parts = set(words(name))
    ranks = (rank for rank, terms in enumerate(_DEMOGRAPHIC) if parts & set(terms.split("|")))
    return next(ranks, len(_DEMOGRAPHIC))
