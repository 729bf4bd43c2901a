"""The kills and races of ../table/test_races.py, on MinIO."""

import pytest

from support import servers
from table import test_races


@pytest.fixture(scope="module")
def place(tmp_path_factory):
    with servers.minio(tmp_path_factory.mktemp("minio")) as server:
        yield server.url, server.options


test_a_kill = test_races.test_a_kill_leaves_a_change_whole_or_absent


@pytest.mark.parametrize(
    ("name", "rival"),
    [("delete", "append"), ("update", "delete"), ("restore", "vacuum")],
)
def test_a_race(place, monkeypatch, name, rival):
    test_races.test_a_race_ends_in_a_serial_order(place, monkeypatch, name, rival)
