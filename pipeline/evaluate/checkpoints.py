"""Finished parts of a study, kept in a folder so that an interrupted one goes on from there."""

import hashlib
import json
import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from pydantic import BaseModel, ValidationError

from pipeline.evaluate.columns import codes
from pipeline.evaluate.study_result import FORMAT_VERSION, Option, Score
from pipeline.files.writing import replacing

log = logging.getLogger(__name__)

PATTERN = "version-*.json"


class Finished(BaseModel):
    """Figures only: no row is ever written."""

    option: Option
    scores: list[Score] = []
    svc_approximated: bool = False


class Checkpoints:
    """A file's name is a hash of the data, the settings and the format. If any of them changes,
    the old file is never found."""

    def __init__(
        self, folder: Path | None, table: pa.Table, patients: np.ndarray, settings: Any
    ) -> None:
        self._folder = folder
        self._study = [FORMAT_VERSION, settings, _fingerprint(table, patients) if folder else None]

    def recall_or_make(self, title: str, key: Any, make: Callable[[], Finished]) -> Finished:
        if self._folder is None:
            log.info("%s", title)
            return make()
        digest = hashlib.sha256(json.dumps([self._study, key]).encode()).hexdigest()
        path = self._folder / PATTERN.replace("*", digest[:32])
        try:
            finished = Finished.model_validate_json(path.read_bytes())
            log.info("%s: already done", title)
        except (OSError, ValidationError):
            log.info("%s", title)
            with replacing(path) as draft:
                finished = make()
                draft.write_text(finished.model_dump_json())
        return finished


def _fingerprint(table: pa.Table, patients: np.ndarray) -> str:
    """From the values, not from Arrow's buffers, which vary with how the table was read."""
    digest = hashlib.sha256(np.ascontiguousarray(patients, np.int64).data)
    for name, column in zip(table.column_names, table.columns, strict=True):
        ranks = codes(column).values
        distinct = column.take(np.unique(ranks, return_index=True)[1])
        digest.update(repr((name, str(column.type), distinct.to_pylist())).encode())
        digest.update(ranks.data)
    return digest.hexdigest()
