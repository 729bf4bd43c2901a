"""Folders on a mounted bucket, simulated by taking system calls away."""

import errno
import os
import stat
import tempfile
from pathlib import Path

import numpy as np
import pytest

import ndbridge as nb
from ndbridge.format import sources


@pytest.fixture(params=[errno.ENOSYS, errno.EPERM, errno.ENOTSUP])
def mount(request, tmp_path, monkeypatch):
    def refuse(*_, **__):
        raise OSError(request.param, os.strerror(request.param))

    def fsync(descriptor):
        if stat.S_ISDIR(os.fstat(descriptor).st_mode):
            raise OSError(errno.EINVAL, "Invalid argument")

    for name in ("link", "rename", "replace", "chmod"):
        monkeypatch.setattr(os, name, refuse)
    monkeypatch.setattr(os, "fsync", fsync)
    return tmp_path


def test_a_write_is_refused_with_advice_that_works(mount):
    with pytest.raises(nb.Error, match="single_writer=True"):
        nb.write({"n": [0]}, mount / "d")
    for n in (1, 2):
        ds = nb.write({"n": [n]}, mount / "d", mode="append", single_writer=True)
    assert ds["n"].tolist() == [1, 2]
    assert not list(mount.rglob("*.tmp"))


def test_a_file_is_saved_but_never_replaced_in_place(mount):
    nb.save(mount / "f", np.arange(3))
    with pytest.raises(nb.Error, match="delete it first"):
        nb.save(mount / "f", np.arange(4))
    assert nb.load(mount / "f").tolist() == [0, 1, 2]
    assert os.listdir(mount) == ["f"]


@pytest.mark.parametrize("private_works", [True, False])
def test_a_refused_mapping(tmp_path, monkeypatch, private_works):
    rows, real, cache = np.arange(100_000), sources._map, tmp_path / "cache"
    nb.write({"n": rows}, tmp_path / "d", shard_bytes=200_000)
    nb.save(tmp_path / "f", rows)
    mounted = {file.stat().st_ino for file in tmp_path.rglob("*")}

    def limited(descriptor, size, shared):
        if os.fstat(descriptor).st_ino in mounted and (shared or not private_works):
            raise OSError(errno.ENODEV, "No such device")
        return real(descriptor, size, shared)

    cache.mkdir()
    monkeypatch.setattr(sources, "_map", limited)
    monkeypatch.setattr(tempfile, "tempdir", str(cache))
    assert np.array_equal(nb.load(tmp_path / "f"), rows)
    ds = nb.open(tmp_path / "d", cache_bytes=300_000)
    assert np.array_equal(ds["n"], rows)
    copies = Path("/proc/self/maps").read_text().count(str(cache))  # they have no name there
    assert copies in ((0,) if private_works else (1, 2))
