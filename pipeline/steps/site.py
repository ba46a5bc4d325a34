"""A hospital's home with its databases open: what every hospital-side step starts from."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path

from pipeline.config.addresses import Connections, connection_from_environment, reveal
from pipeline.config.home import Home
from pipeline.config.settings import Dataset
from pipeline.errors import WardflowError
from pipeline.harmonize import Mapping, load_mapping
from pipeline.postgres.cluster import Cluster
from pipeline.postgres.database import Database, connect
from pipeline.postgres.migrate import migrate
from pipeline.release import audit
from pipeline.release.key import KEY_VARIABLE, Key, create_key, load_key

_PRIVATE = "private:"


class Site:
    """Nothing is started or connected until it is first used."""

    def __init__(self, home: Home, connections: Connections, resources: ExitStack) -> None:
        self.home = home
        self.settings = home.load_settings()
        self._connections = connections
        self._resources = resources

    @cached_property
    def ledger(self) -> Database:
        url = self.url(self.settings.ledger or f"{_PRIVATE}ledger")
        ledger = self._resources.enter_context(connect(url, "the ledger"))
        migrate(ledger, "ledger")
        name = ledger.value("select name from ledger.site")
        if name in (None, self.settings.site):
            return ledger
        if ledger.value("select exists (select from ledger.releases)"):
            raise WardflowError(
                f'{self.home.settings_file}: site: this ledger belongs to the site "{name}". '
                "Set that name again, or give the new site a ledger of its own."
            )
        ledger.execute("update ledger.site set name = $1", self.settings.site)
        return ledger

    @cached_property
    def warehouse_url(self) -> str:
        return self.url(self.settings.warehouse or f"{_PRIVATE}warehouse")

    @cached_property
    def warehouse(self) -> Database:
        return self._resources.enter_context(connect(self.warehouse_url, "the warehouse"))

    @cached_property
    def key(self) -> Key:
        """The key that the ledger's hashes were made with. A new ledger adopts or makes one."""
        with self.ledger.locked("key"), self.ledger.transaction():
            key = load_key(self.home.key_file)
            fingerprint = self.ledger_fingerprint()
            if fingerprint is None:
                key = key or create_key(self.home.key_file)
                self.ledger.insert(
                    "ledger.site", name=self.settings.site, key_fingerprint=key.fingerprint
                )
                audit.record(self.ledger, "ledger started")
            elif key is None or key.fingerprint != fingerprint:
                raise WardflowError(
                    f"The site's key {'has changed' if key else 'is missing'}, so released records "
                    f"would look new. Restore the key to {self.home.key_file} or {KEY_VARIABLE}. "
                    "If it is lost for good, run `wardflow recover`."
                )
            return key

    def ledger_fingerprint(self) -> str | None:
        return self.ledger.value("select key_fingerprint from ledger.site")

    def url(self, address: str) -> str:
        """`private:NAME` is a database in the home's own cluster."""
        if address.startswith(_PRIVATE):
            return self._cluster.ensure_database(address.removeprefix(_PRIVATE))
        return reveal(address, self._connections)

    def source_of(self, dataset: Dataset) -> str:
        """A URL, or a path. Relative paths start at the home."""
        source = self.url(dataset.source or self.settings.source)
        return source if "://" in source else str(self.home.path / Path(source).expanduser())

    def mapping_of(self, dataset: Dataset) -> Mapping:
        is_file = Path(dataset.mapping).suffix or "/" in dataset.mapping
        return load_mapping(self.home.path / dataset.mapping if is_file else dataset.mapping)

    def require_known(self, dataset: str | None) -> None:
        """A dataset that was dropped from the settings still has its history."""
        history = "select true from ledger.releases where dataset = $1 limit 1"
        if dataset and not self.ledger.value(history, dataset):
            self.settings.dataset(dataset)

    @contextmanager
    def working_on(self, dataset: str) -> Iterator[None]:
        """One step at a time per dataset. Other datasets carry on."""
        with self.ledger.locked("site", shared=True), self.ledger.locked(f"dataset {dataset}"):
            yield

    @contextmanager
    def working_alone(self) -> Iterator[None]:
        with self.ledger.locked("site"):
            yield

    @cached_property
    def _cluster(self) -> Cluster:
        self.home.folder()
        return self._resources.enter_context(Cluster(self.home.cluster_folder).running())


@contextmanager
def open_site(home: Path, connections: Connections = connection_from_environment) -> Iterator[Site]:
    with ExitStack() as resources:
        yield Site(Home(home.absolute()), connections, resources)
