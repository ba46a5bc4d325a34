import json
import uuid
from dataclasses import dataclass
from pathlib import Path

import pytest

from pipeline.cli.app import main
from pipeline.postgres.cluster import Cluster

SHARED = Path(__file__).parents[2] / "shared"


@pytest.fixture(scope="session")
def shared():
    """The folder of public data beside the checkout. Tests that need it skip without it."""
    if not SHARED.is_dir():
        pytest.skip("the public data sets are not beside this checkout")
    return SHARED


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("postgres")).running() as running:
        yield running


@pytest.fixture(scope="session")
def new_database(cluster):
    """Call it for the URL of an empty PostgreSQL database."""
    return lambda: cluster.ensure_database(f"test_{uuid.uuid4().hex}")


@dataclass
class Finished:
    code: int
    out: str
    err: str

    @property
    def figures(self):
        assert self.code == 0, self.err
        return json.loads(self.out)


@pytest.fixture
def wardflow(capfd):
    """Run a command in this process, as in `wardflow("anonymize", source, out, "--json")`."""

    def run(*arguments):
        capfd.readouterr()
        with pytest.raises(SystemExit) as ending:
            main([str(argument) for argument in arguments])
        return Finished(ending.value.code, *capfd.readouterr())

    return run
