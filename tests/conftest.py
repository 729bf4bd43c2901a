import os

import pytest

from support.sides import PythonSide, ScalaSide

# For the Sparks of examples and notebooks: the optimising compiler would take one of two cores.
os.environ.setdefault("SPARK_SUBMIT_OPTS", "-XX:TieredStopAtLevel=1")


def pytest_addoption(parser):
    parser.addoption("--cluster", choices=["local-cluster", "connect"], default="local-cluster")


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
