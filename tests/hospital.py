"""A small simulated hospital with a home of its own, for tests of whole runs."""

from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from ruamel.yaml import YAML

from pipeline.config.home import Home
from pipeline.config.starter import starter_policy
from pipeline.demo.home import MAPPING
from pipeline.demo.hospital import Hospital
from pipeline.postgres.database import connect


def policy(name="readmission", **changes):
    return YAML(typ="safe").load(starter_policy(name)) | changes


@dataclass
class SimulatedSite:
    home: Path
    source: str
    ledger: str
    warehouse: str

    @property
    def settings(self):
        return YAML(typ="safe").load(self.home / "wardflow.yaml")

    def configure(self, **changes):
        YAML().dump(self.settings | changes, self.home / "wardflow.yaml")

    def configure_dataset(self, name="readmission", **changes):
        datasets = self.settings["datasets"]
        datasets[name] = datasets.get(name, {"mapping": str(MAPPING)}) | changes
        self.configure(datasets=datasets)

    @contextmanager
    def hospital(self):
        with connect(self.source, "the source") as database:
            yield Hospital.find(database)

    def advance(self, nights):
        """Returns the new night, for --as-of."""
        with self.hospital() as hospital:
            return hospital.advance(nights)


def rows(url, query, *parameters):
    with connect(url, "a test database") as database:
        return database.table(query, *parameters).to_pylist()


def value(url, query, *parameters):
    return next(iter(rows(url, query, *parameters)[0].values()))


def execute(url, statement, *parameters):
    with connect(url, "a test database") as database:
        database.execute(statement, *parameters)


def make_site(home, new_database, stays=1000, seed=0, first_night=None, **settings):
    """Its one dataset is `readmission`. `settings` replace those of wardflow.yaml."""
    source = new_database()
    with connect(source, "the source") as database:
        Hospital.create(database, stays, first_night or date.today(), seed)
    settings = {
        "format": 1,
        "site": "simulated",
        "source": source,
        "ledger": settings.get("ledger") or new_database(),
        "warehouse": settings.get("warehouse") or new_database(),
        "datasets": {"readmission": {"mapping": str(MAPPING), "policy": policy()}},
    } | settings
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    Home(home).simulated_marker.touch()  # so that its nights may lie in the future
    YAML().dump(settings, home / "wardflow.yaml")
    return SimulatedSite(home, source, settings["ledger"], settings["warehouse"])
