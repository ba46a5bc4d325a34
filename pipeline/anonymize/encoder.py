"""From released classes, or ordinary rows, to the features of a model."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa
from pydantic import BaseModel
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from pipeline.anonymize.features import Feature, learn_features
from pipeline.anonymize.hierarchy import read_hierarchy
from pipeline.anonymize.values import as_arrow
from pipeline.errors import WardflowError

FORMAT_VERSION = 1


class _Saved(BaseModel):
    format_version: int
    columns: list[str]
    features: list[Feature]


class ReleaseEncoder(TransformerMixin, BaseEstimator):
    """A scikit-learn transformer whose output is finite, with no missing values.

    A pair `X_min`, `X_max` becomes its midpoint, and a set of categories shares one unit among its
    members. An original row is a class of one, so a model trained on a release can score it.

    `categorical` names number columns that hold codes. `hierarchies` gives the files of columns
    that were released as nodes, so that original values can be placed under those nodes. Beyond
    its `max_categories` commonest, a column's categories get no feature.
    """

    def __init__(
        self,
        categorical: Sequence[str] = (),
        hierarchies: dict[str, str | Path] | None = None,
        max_categories: int = 100,
    ) -> None:
        self.categorical = categorical
        self.hierarchies = hierarchies
        self.max_categories = max_categories

    def fit(self, X: Any, y: Any = None) -> Self:
        table = as_arrow(X)
        if not table.num_rows or not table.num_columns:
            raise WardflowError("The encoder cannot learn from an empty table.")
        trees = {name: read_hierarchy(path) for name, path in (self.hierarchies or {}).items()}
        self.features_ = learn_features(table, self.categorical, trees, self.max_categories)
        self._remember_columns(table.column_names)
        return self

    def transform(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        present = set(X.column_names if isinstance(X, pa.Table) else map(str, X.columns))
        sources = [feature.sources(present) for feature in self.features_]
        table = as_arrow(X, list(dict.fromkeys(name for names in sources for name in names)))
        widths = np.cumsum([0, *(len(feature.names) for feature in self.features_)])
        matrix = np.zeros((len(table), widths[-1]))
        for index, feature in enumerate(self.features_ if len(table) else []):
            columns = [table[name] for name in sources[index]]
            feature.fill(matrix[:, widths[index] : widths[index + 1]], *columns)
        return matrix

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        check_is_fitted(self)
        return np.array([name for feature in self.features_ for name in feature.names], object)

    def to_json(self) -> str:
        check_is_fitted(self)
        columns = list(self.feature_names_in_)
        saved = _Saved(format_version=FORMAT_VERSION, columns=columns, features=self.features_)
        return saved.model_dump_json()

    @classmethod
    def from_json(cls, text: str) -> Self:
        stored = json.loads(text)
        if stored["format_version"] > FORMAT_VERSION:
            raise WardflowError("A newer Wardflow wrote this encoder. Upgrade to read it.")
        saved, encoder = _Saved.model_validate(stored), cls()
        encoder.features_ = saved.features
        encoder._remember_columns(saved.columns)
        return encoder

    def _remember_columns(self, names: list[str]) -> None:
        self.feature_names_in_ = np.array(names, object)
        self.n_features_in_ = len(names)
