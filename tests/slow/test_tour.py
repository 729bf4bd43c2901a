"""The tour takes every kind of source through a Tensor and a DataFrame, in Scala and in Java."""

import struct
import subprocess
import zipfile

import numpy as np
import pytest

import ndbridge as nb
from support.sides import LOCAL_SPARK, java

PIXELS = np.array([[1, 2, 3], [4, 5, 6]], np.uint8)


@pytest.mark.parametrize("program", ["Tour", "JavaTour"])
def test_the_tour(tmp_path, program):
    np.savez(tmp_path / "pixels.npz", pixels=PIXELS)
    for extension in ("csv", "tfrecord"):
        nb.convert(tmp_path / "pixels.npz", tmp_path / f"pixels.{extension}")
    with zipfile.ZipFile(tmp_path / "pixels-idx2-ubyte.zip", "w") as archive:
        archive.writestr("pixels", struct.pack(">xxBBII", 8, 2, 2, 3) + PIXELS.tobytes())
    command = [*java("tour", f"examples.{program}", *LOCAL_SPARK), tmp_path]
    printed = subprocess.check_output(command, cwd=tmp_path, text=True)
    for source in ("array", "csv", "npz", "idx", "tfrecord"):
        assert f"{source}: struct<features:vector>" in printed
        assert np.load(tmp_path / f"from-{source}.npy").tolist() == PIXELS.tolist()
