"""A trained generator: sampling it, and keeping it in a file."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import safetensors
import safetensors.torch
import torch
from pydantic import BaseModel

from pipeline.compute.device import best_device, threads_for
from pipeline.compute.seeding import seeded
from pipeline.errors import WardflowError
from pipeline.files.writing import replacing
from pipeline.synthesize.constraints import breaks_any
from pipeline.synthesize.encoding.table import Layout, TableCodec
from pipeline.synthesize.models import MODELS
from pipeline.synthesize.models.base import Model
from pipeline.synthesize.policy import ModelName, SynthesisPolicy
from pipeline.synthesize.screening import screen_request

FORMAT_VERSION = 1
_VERSION_KEY, _DESCRIPTION_KEY = "wardflow_generator", "description"
_CELLS_PER_CHUNK = 20_000_000
_REDRAWS, _MIN_REDRAWN_ROWS = 40, 512


class _Description(BaseModel):
    model_name: ModelName
    policy: SynthesisPolicy
    codec: TableCodec
    layout: Layout


@dataclass(frozen=True)
class Generator:
    """It was learnt from patients, so it stays in the hospital zone."""

    model_name: ModelName
    policy: SynthesisPolicy
    codec: TableCodec
    model: Model

    def sample(self, rows: int, seed: int | None = None) -> pa.Table:
        """New rows with the real table's column names and types. They have not been gated."""
        columns = len(self.codec.columns)
        screen_request(rows, columns, seed)
        with seeded(seed), threads_for(self.model):
            labels = self.model.draw_labels(rows, self._balanced_shares())
            chunks = labels.split(_CELLS_PER_CHUNK // columns)
            return pa.concat_tables(self._constrained_rows(chunk) for chunk in chunks)

    def save(self, path: Path | str) -> None:
        """Write one safetensors file that only its owner can read, whole or not at all."""
        description = _Description(
            model_name=self.model_name,
            policy=self.policy,
            codec=self.codec,
            layout=self.model.layout,
        )
        as_bytes = bytearray(description.model_dump_json().encode())
        tensors = {name: value.cpu() for name, value in self.model.state_dict().items()}
        tensors[_DESCRIPTION_KEY] = torch.frombuffer(as_bytes, dtype=torch.uint8)
        content = safetensors.torch.save(tensors, {_VERSION_KEY: str(FORMAT_VERSION)})
        with replacing(Path(path)) as draft:
            draft.write_bytes(content)

    def _balanced_shares(self) -> list[float] | None:
        if not self.policy.balanced or self.policy.target is None:
            return None
        return [float(value.is_valid) for value in self.codec.columns[self.policy.target].values]

    def _rows(self, labels: torch.Tensor) -> pa.Table:
        return self.codec.decode(*self.model.generate(labels))

    def _constrained_rows(self, labels: torch.Tensor) -> pa.Table:
        """A row that breaks a constraint is drawn again with the same label."""
        orders = [interval.order for interval in self.codec.intervals.values() if interval.order]
        constraints = [*self.policy.constraints, *orders]
        table = self._rows(labels)
        broken = np.flatnonzero(breaks_any(table, constraints))
        places = np.arange(len(labels))
        for _ in range(_REDRAWS):
            if not len(broken):
                return table.take(places) if len(table) > len(places) else table
            tries = np.tile(broken, max(1, _MIN_REDRAWN_ROWS // len(broken)))
            redrawn = self._rows(labels[tries])
            is_sound = ~breaks_any(redrawn, constraints)
            places[tries[is_sound]] = len(table) + np.arange(is_sound.sum())
            table = pa.concat_tables([table, redrawn.filter(is_sound)])
            broken = np.setdiff1d(broken, tries[is_sound])
        raise WardflowError(
            f"{len(broken):,} rows still break a constraint after {_REDRAWS} draws. Check that "
            "the constraints allow every class of the target and agree with each other."
        )


def load_generator(path: Path | str) -> Generator:
    """Read what `Generator.save` wrote. The file holds tensors and JSON, and no code."""
    try:
        with safetensors.safe_open(path, framework="pt") as file:
            _require_known_version(path, int((file.metadata() or {})[_VERSION_KEY]))
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        stored = _Description.model_validate_json(tensors.pop(_DESCRIPTION_KEY).numpy().tobytes())
        with seeded(0):
            model = MODELS[stored.model_name](stored.layout)
        model.load_state_dict(tensors)
    except FileNotFoundError:
        raise WardflowError(f"{path}: there is no such generator file.") from None
    except (safetensors.SafetensorError, KeyError, ValueError, RuntimeError):
        raise WardflowError(
            f"{path} is damaged or is not a Wardflow generator. Restore it or fit a new one."
        ) from None
    return Generator(stored.model_name, stored.policy, stored.codec, model.to(best_device()).eval())


def _require_known_version(path: Path | str, version: int) -> None:
    if version > FORMAT_VERSION:
        raise WardflowError(
            f"{path} has generator format {version}, and this Wardflow reads format "
            f"{FORMAT_VERSION}. Upgrade Wardflow."
        )
