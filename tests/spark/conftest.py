import pytest

from support import sessions


@pytest.fixture(scope="session")
def spark():
    session = sessions.start("local[2]")
    yield session
    session.stop()
