import pytest

from tests.release.ward import Ward


@pytest.fixture
def new_ward(tmp_path, new_database):
    """Sixty final stays, and nothing released yet."""
    return Ward(tmp_path / "home", new_database(), new_database())


@pytest.fixture
def ward(new_ward):
    """Its first release is in the warehouse."""
    new_ward.release()
    return new_ward
