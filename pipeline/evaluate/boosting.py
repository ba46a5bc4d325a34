"""The boosted trees that score releases, and the form in which a fitted model is stored."""

import base64
import json
from dataclasses import dataclass
from functools import cache

import numpy as np
import xgboost
from pydantic import BaseModel

from pipeline.anonymize.encoder import ReleaseEncoder
from pipeline.errors import WardflowError
from pipeline.evaluate.columns import Frame
from pipeline.evaluate.examples import Examples, encode

FORMAT_VERSION = 1
_PARAMETERS = {
    "objective": "binary:logistic",
    "max_depth": 4,
    "eta": 0.15,
    "lambda": 10,
    "min_child_weight": 1,
}
_MIN_ROUNDS, _MAX_ROUNDS = 25, 80


@cache
def boosting_device() -> str:
    """The GPU, if there is one and this build of XGBoost can use it."""
    if not xgboost.build_info()["USE_CUDA"]:
        return "cpu"
    from pipeline.compute.device import best_device  # PyTorch takes seconds to import

    return best_device().type


def fit_booster(train: Examples) -> xgboost.Booster:
    """A distinct row with its share of positives has the gradient of all its copies together."""
    counts = train.counts
    matrix = xgboost.QuantileDMatrix(train.features, train.positives / counts, weight=counts)
    base_rate = np.clip(train.positives.sum() / counts.sum(), 1e-6, 1 - 1e-6)
    rounds = int(np.clip(np.sqrt(counts.sum()) / 2, _MIN_ROUNDS, _MAX_ROUNDS))
    parameters = _PARAMETERS | {"base_score": base_rate, "device": boosting_device()}
    booster = xgboost.train(parameters, matrix, rounds)
    booster.set_param({"device": "cpu"})  # the rows to score are in main memory
    return booster


class _Stored(BaseModel):
    format_version: int
    target: str
    positive: str
    threshold: float
    encoder: str
    booster: str


@dataclass(frozen=True)
class Model:
    """Scores released or original rows. `positive` is the value of `target` that it predicts."""

    target: str
    positive: str
    threshold: float
    encoder: ReleaseEncoder
    booster: xgboost.Booster

    def predict(self, rows: Frame) -> np.ndarray:
        """Each row's probability of being positive."""
        return self.booster.inplace_predict(encode(self.encoder, rows))

    def flag(self, rows: Frame) -> np.ndarray:
        """Which rows lie above the threshold that gave the best MCC."""
        return self.predict(rows) > self.threshold

    def to_bytes(self) -> bytes:
        """JSON, so that loading a model runs no code."""
        stored = _Stored(
            format_version=FORMAT_VERSION,
            target=self.target,
            positive=self.positive,
            threshold=self.threshold,
            encoder=self.encoder.to_json(),
            booster=base64.b64encode(self.booster.save_raw("ubj")).decode(),
        )
        return stored.model_dump_json().encode()


def load_model(saved: bytes) -> Model:
    try:
        fields = json.loads(bytes(saved))
        if fields["format_version"] > FORMAT_VERSION:
            raise WardflowError("A newer Wardflow wrote this model. Upgrade to read it.")
        stored = _Stored.model_validate(fields)
        booster = xgboost.Booster(model_file=bytearray(base64.b64decode(stored.booster)))
        encoder = ReleaseEncoder.from_json(stored.encoder)
    except (ValueError, KeyError, TypeError):
        raise WardflowError("These bytes are not a Wardflow model, or they are damaged.") from None
    return Model(stored.target, stored.positive, stored.threshold, encoder, booster)
