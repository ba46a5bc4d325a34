"""The home folder: where each of a site's files lives. All of it is private to the user."""

import shutil
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pipeline.anonymize.policy import MondrianPolicy
from pipeline.config.document import read_settings
from pipeline.config.settings import Dataset, Settings
from pipeline.errors import WardflowError


@dataclass(frozen=True)
class Home:
    path: Path

    @property
    def settings_file(self) -> Path:
        return self.path / "wardflow.yaml"

    @property
    def key_file(self) -> Path:
        return self.path / "key"

    @property
    def mark_file(self) -> Path:
        return self.path / "ledger-mark"

    @property
    def simulated_marker(self) -> Path:
        return self.path / "SIMULATED.txt"

    @property
    def cluster_folder(self) -> Path:
        return self.path / "postgres"

    def load_settings(self) -> Settings:
        if not self.settings_file.is_file():
            raise WardflowError(
                f"There is no {self.settings_file}. Run `wardflow init`, or name an existing "
                "home with --home."
            )
        settings = read_settings(self.settings_file)
        datasets = {name: self._anchored(dataset) for name, dataset in settings.datasets.items()}
        return settings.model_copy(update={"datasets": datasets})

    def folder(self, *names: str) -> Path:
        """A private folder in the home, made if need be."""
        path = self.path
        for name in ("", *names):
            path = path / name
            path.mkdir(mode=0o700, parents=True, exist_ok=True)
        return path

    def work(self, run_id: int | str) -> Path:
        return self.folder("work", str(run_id))

    def problems_file(self, dataset: str) -> Path:
        return self.folder("problems") / f"{dataset}.csv"

    def release_file(self, release_id: str) -> Path:
        return self.folder("outbox") / f"{release_id}.parquet"

    def generator_file(self, release_id: str) -> Path:
        return self.folder("generators") / f"{release_id}.safetensors"

    def report_file(self, release_id: str) -> Path:
        return self.folder("reports") / f"{release_id}.html"

    def purge_work(self, older_than_days: float = 0) -> None:
        """Remove the files that hold unprotected patient rows or source keys."""
        cutoff = time.time() - older_than_days * 86_400
        for path in [*self.folder("work").iterdir(), *self.folder("problems").iterdir()]:
            with suppress(FileNotFoundError):  # another dataset's run has just removed it
                if older_than_days and path.stat().st_mtime > cutoff:
                    continue
                if path.is_dir():
                    shutil.rmtree(path)
                else:
                    path.unlink()

    def _anchored(self, dataset: Dataset) -> Dataset:
        if not isinstance(dataset.policy, MondrianPolicy):
            return dataset
        return dataset.model_copy(update={"policy": dataset.policy.relative_to(self.path)})
