import os

import pytest

from support import sides
from support.sides import PythonSide, ScalaSide

# For the Sparks of examples and notebooks: the optimising compiler would take one of two cores.
os.environ.setdefault("SPARK_SUBMIT_OPTS", "-XX:TieredStopAtLevel=1")


def pytest_addoption(parser):
    parser.addoption("--cluster", choices=["local-cluster", "connect"], default="local-cluster")


@pytest.hookimpl(tryfirst=True)  # before -m chooses
def pytest_collection_modifyitems(items):
    for item in items:
        parameters = getattr(item, "callspec", None) and item.callspec.params.values()
        is_scala = any(isinstance(value, str) and value == "scala" for value in parameters or ())
        is_far = item.path.parent.name in ("cluster", "peers", "slow", "spark")
        if is_scala or is_far or {"scala", "jvm"} & set(item.fixturenames):
            item.add_marker("jvm")


def pytest_runtest_setup(item):
    sides.may_use_jvm = item.get_closest_marker("jvm") is not None


@pytest.fixture(params=["jvm", "arrow"])
def engine(request):
    return request.param


@pytest.fixture(scope="session")
def scala():
    side = ScalaSide()
    yield side
    side.close()


def _side(request):
    return request.getfixturevalue("scala") if request.param == "scala" else PythonSide()


@pytest.fixture(params=["python", "scala"])
def writer(request):
    return _side(request)


@pytest.fixture(params=["python", "scala"])
def reader(request):
    return _side(request)


@pytest.fixture
def side(writer):
    return writer
