"""Train on one table, test on another: paper B's seven classifiers and four metrics."""

from collections.abc import Collection, Sequence

import numpy as np
import pyarrow as pa
from pydantic import BaseModel
from sklearn import metrics
from sklearn.ensemble import HistGradientBoostingClassifier

from pipeline.anonymize.encoder import ReleaseEncoder
from pipeline.evaluate.classifiers import PAPER_B
from pipeline.evaluate.columns import Frame, as_features, conform
from pipeline.evaluate.examples import Examples, encode
from pipeline.evaluate.metrics import Scored
from pipeline.evaluate.outcome import CannotScoreError, Outcome


class Metrics(BaseModel):
    """Accuracy and F1 take a probability over one half as positive."""

    accuracy: float
    f1: float
    auroc: float
    auprc: float

    @classmethod
    def of(cls, labels: np.ndarray, scores: np.ndarray) -> "Metrics":
        flagged = scores > 0.5
        return cls(
            accuracy=np.mean(flagged == labels),
            f1=2 * np.sum(flagged & (labels == 1)) / (flagged.sum() + labels.sum()),
            auroc=Scored.of(scores, labels).auc(),
            auprc=metrics.average_precision_score(labels, scores),
        )

    @classmethod
    def mean(cls, runs: Collection["Metrics"]) -> "Metrics":
        return cls(**{name: np.mean([getattr(r, name) for r in runs]) for name in cls.model_fields})


class Utility(BaseModel):
    mean: Metrics
    by_classifier: dict[str, Metrics]
    one_class: bool  # the training rows hold a single class, so every model predicts it


def utility(
    train: Frame,
    test: Frame,
    target: str,
    *,
    categorical: Collection[str] = (),
    positive: str | None = None,
    seeds: Sequence[int] = (0,),
) -> Utility:
    """Each classifier's metrics on the real `test` rows, averaged over the seeds."""
    examples, features, labels = _prepare(train, test, target, categorical, positive)
    one_class = _has_one_class(examples)
    if one_class:
        constant = Metrics.of(labels, np.full(len(labels), examples.positives[0]))
        by_classifier = dict.fromkeys(PAPER_B, constant)
    else:
        examples, features = examples.standardized(features)
        by_classifier = {
            name: Metrics.mean(
                [Metrics.of(labels, fit(examples, features, seed)) for seed in seeds]
            )
            for name, fit in PAPER_B.items()
        }
    mean = Metrics.mean(by_classifier.values())
    return Utility(mean=mean, by_classifier=by_classifier, one_class=one_class)


def tstr(
    train: Frame, test: Frame, target: str, categorical: Collection[str] = (), seed: int = 0
) -> float:
    """The AUROC on real `test` rows of boosted trees of depth 4 that learnt from `train`."""
    examples, features, labels = _prepare(train, test, target, categorical, None)
    if _has_one_class(examples):
        return 0.5
    model = HistGradientBoostingClassifier(max_depth=4, random_state=seed)
    model.fit(examples.features, examples.positives)
    return Scored.of(model.predict_proba(features)[:, 1], labels).auc()


def _prepare(
    train: Frame, test: Frame, target: str, categorical: Collection[str], positive: str | None
) -> tuple[Examples, np.ndarray, np.ndarray]:
    test, train = conform(test, train, categorical, "the training table")
    outcome = Outcome.of(test, target, positive)
    train_rows, train_labels = _labelled(outcome, train)
    test_rows, test_labels = _labelled(outcome, test)
    encoder = ReleaseEncoder().fit(train_rows)
    examples = Examples.of(encode(encoder, train_rows), train_labels)
    return examples, encode(encoder, test_rows), test_labels


def _labelled(outcome: Outcome, table: pa.Table) -> tuple[pa.Table, np.ndarray]:
    rows, labels = outcome.labelled(table)
    if not len(labels):
        raise CannotScoreError(f'No training row has a value for the target "{outcome.column}".')
    return as_features(rows, rows.column_names), labels


def _has_one_class(examples: Examples) -> bool:
    return not (examples.positives.any() and examples.negatives.any())
