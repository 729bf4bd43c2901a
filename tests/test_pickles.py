"""What a release pickled or serialized loads, and gives what it gave then."""

import json
from pathlib import Path

import pytest

from support import pickled
from support.releases import RELEASES, in_release
from support.sides import ScalaSide

SERIALIZED = Path(__file__).parent / "frozen" / "serialized"


@pytest.mark.parametrize("release", RELEASES)
def test_pickles_of_a_release_load(release, tmp_path):
    objects = "of_any_release()" + " | since_the_second()" * (release != "0.1.0")
    in_release(release, f"from support.pickled import *\nsave({objects})", tmp_path)
    pickled.assert_they_load(tmp_path)


def test_serialized_objects_of_each_release_load():
    """The datasets among them have a relative path, so the JVM starts beside it."""
    side = ScalaSide(cwd=SERIALIZED)
    try:
        for release in RELEASES:
            expected = json.loads((SERIALIZED / release / "expected.json").read_bytes())
            files = [*SERIALIZED.glob(f"{release}/*.ser"), *SERIALIZED.glob(f"{release}/*.kryo")]
            assert {file.stem for file in files} == set(expected)
            for file in files:
                assert side.ask("deserialize", file) == expected[file.stem], file
    finally:
        side.close()
