import pytest

from support.sides import PythonSide, ScalaSide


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
