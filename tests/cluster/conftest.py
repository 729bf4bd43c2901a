import pytest

from support import sessions


@pytest.fixture(scope="session")
def spark(request, tmp_path_factory):
    if request.config.getoption("--cluster") == "connect":
        with sessions.connect() as session:
            yield session
        return
    hidden = tmp_path_factory.mktemp("hidden")
    (hidden / "ndbridge.py").write_text("raise ImportError('executors lack ndbridge')")
    settings = {"spark.executorEnv.PYTHONPATH": str(hidden)}
    session = sessions.start("local-cluster[2,1,1024]", settings)
    yield session
    session.stop()
