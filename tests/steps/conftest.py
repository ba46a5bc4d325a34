import pytest

from tests.hospital import make_site


@pytest.fixture
def site(tmp_path, new_database):
    return make_site(tmp_path / "home", new_database)
