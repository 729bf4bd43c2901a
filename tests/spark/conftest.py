import pytest

from support import sessions


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    warehouse = str(tmp_path_factory.mktemp("warehouse"))
    session = sessions.start("local[2]", {"spark.sql.warehouse.dir": warehouse})
    yield session
    session.stop()
