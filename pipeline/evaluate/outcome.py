"""The yes-or-no question that a target column asks."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.anonymize.values import as_labels
from pipeline.errors import WardflowError
from pipeline.evaluate.columns import as_text, require_columns

MAX_CLASSES = 20
# With fewer patients in a class, an AUC's interval spans most of its scale.
MIN_PER_CLASS = 10
_AFFIRMATIVE = ("1", "true", "yes", "y", "positive")


class CannotScoreError(WardflowError):
    """The table is valid, but no model can be judged on it."""


@dataclass(frozen=True)
class Outcome:
    """One value of the target against all its others."""

    column: str
    positive: str

    @classmethod
    def of(
        cls,
        table: pa.Table,
        column: str,
        positive: str | None = None,
        weights: np.ndarray | None = None,
    ) -> "Outcome":
        """Unless named, the positive value is 1, true or yes, or else the rarest that can be.

        `weights` says how many times each row occurs.
        """
        require_columns(table, [column], "The target")
        if table.num_columns < 2:
            raise CannotScoreError(f'There is no column besides "{column}" to predict it from.')
        places, (_, *values) = as_labels(as_text(table[column]))
        if len(values) < 2:
            raise CannotScoreError(
                f'The target "{column}" has {"only one value" if values else "no values"}, '
                "so there is nothing to predict."
            )
        if len(values) > MAX_CLASSES:
            raise CannotScoreError(
                f'The target "{column}" has {len(values):,} different values. Models are scored on '
                f"classes, at most {MAX_CLASSES}; group its values into classes."
            )
        counts = dict(zip(map(str, values), np.bincount(places, weights)[1:], strict=True))
        by_spelling = {_spelling(value): value for value in counts}
        if len(by_spelling) < len(counts):
            raise CannotScoreError(
                f'The target "{column}" has values that differ only in case, spaces or a full '
                "stop. Spell each class one way."
            )
        if positive is None:
            return cls(column, _default_positive(counts))
        if _spelling(positive) not in by_spelling:
            raise WardflowError(
                f'--positive: no row has "{positive}" in "{column}". Give one of its '
                f"{len(counts)} values as the table spells it."
            )
        return cls(column, by_spelling[_spelling(positive)])

    def labels(self, table: pa.Table) -> np.ndarray:
        """1 or 0 for each row, and -1 where the target is missing."""
        matches = pc.equal(as_text(table[self.column]), self.positive)
        return matches.cast(pa.int8()).fill_null(-1).to_numpy()

    def labelled(self, table: pa.Table) -> tuple[pa.Table, np.ndarray]:
        """The features and the labels of the rows that have a target."""
        labels = self.labels(table)
        features = table.drop_columns(self.column)
        if (labels < 0).any():
            return features.filter(labels >= 0), labels[labels >= 0]
        return features, labels

    def require_enough(self, positives: int, negatives: int, counted: str = "rows") -> None:
        if min(positives, negatives) < MIN_PER_CLASS:
            raise CannotScoreError(
                f"Too few {counted} to score a model: it takes at least {MIN_PER_CLASS} in each "
                f'class of "{self.column}".'
            )


def _spelling(value: str) -> str:
    return value.strip(" .").casefold()


def _default_positive(counts: dict[str, int]) -> str:
    affirmative = [value for value in counts if value.lower() in _AFFIRMATIVE]
    if len(counts) == 2 and affirmative:
        return affirmative[0]
    commonest = max(counts, key=lambda value: (counts[value], value))
    return min(
        (value for value in counts if value != commonest),
        key=lambda value: (counts[value] < MIN_PER_CLASS, counts[value], value),
    )
