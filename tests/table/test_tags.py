"""Tags and restores. table/test_races.py has them meet a vacuum that is under way."""

import os

import pytest

import ndbridge as nb
from support.days import columns, grow, table
from support.sides import PythonSide


@pytest.fixture(params=[3, 45], ids=["short", "with a log"])
def path(request, tmp_path):
    grow(PythonSide(), tmp_path, request.param, partition_by=["day"])
    return tmp_path


def overwrite(side, path):
    return side.write(path, [table(other=[-1])], mode="overwrite", partition_by=[])


def test_a_tagged_version_outlives_overwrites_and_vacuums(path, side):
    before, version = columns(path), nb.open(path).version
    assert nb.tag(path, "model-v7").tags == {"model-v7": version}
    overwrite(side, path)
    side.vacuum(path, 0)
    assert side.read(path, table(**before), version="model-v7") == table(**before)
    restored = nb.restore(path, "model-v7")
    side.vacuum(path, 0)
    assert (columns(path), restored.version) == (before, version + 3)
    assert restored.partitions[0] == {"day": 0} and len(restored.history) == version + 3
    overwrite(side, path)
    assert nb.untag(path, "model-v7").tags == {}
    side.vacuum(path, 0)
    assert len(list(path.glob("shards/*"))) == 1
    for revive in (lambda: nb.restore(path, version), lambda: nb.tag(path, "again", version)):
        with pytest.raises(FileNotFoundError, match="expired"):
            revive()
    assert not [*path.glob("manifests/*.keep"), *path.glob("manifests/*.free")]


def test_a_version_that_was_untagged_lately_stays_for_its_readers(path):
    nb.tag(path, "a")
    overwrite(PythonSide(), path)
    for file in path.glob("*/*"):
        os.utime(file, (0, 0))
    training = nb.open(path, version="a")
    nb.untag(path, "a")
    nb.vacuum(path)
    training.verify()


def test_the_claims_of_killed_processes(path, side):
    version = nb.open(path).version
    overwrite(side, path)
    keep, free = (path / f"manifests/{version:020}-{'a' * 32}.{end}" for end in ("keep", "free"))
    keep.touch(), free.touch()
    side.vacuum(path, 0)
    nb.open(path, version=version).verify()
    with pytest.raises(nb.ConflictError, match=f"a vacuum is freeing version {version}"):
        nb.restore(path, version)
    os.utime(keep, (0, 0))
    for _ in range(2):
        side.vacuum(path, 0)
    assert not keep.exists() and not free.exists() and len(list(path.glob("shards/*"))) == 1


def test_a_tag_is_not_moved_silently(path):
    version = nb.tag(path, "a", 2).version
    assert nb.tag(path, "a", 2).version == version
    with pytest.raises(nb.ConflictError, match="names version 2; untag it first"):
        nb.tag(path, "a")
    assert nb.tag(path, "b", "a").tags == {"a": 2, "b": 2}


@pytest.mark.parametrize("name", ["", " ", "7", "-1", 7, None, "x" * 257, "\ud800"])
def test_a_name_that_cannot_be_a_tag(tmp_path, name):
    nb.write({"n": [1]}, tmp_path)
    with pytest.raises(nb.Error, match=r"a tag must be|surrogate|Unicode"):
        nb.tag(tmp_path, name)


def test_what_is_not_there(tmp_path):
    nb.write({"n": [1]}, tmp_path)
    for use in (nb.untag, nb.restore, lambda path, name: nb.open(path, version=name)):
        with pytest.raises(FileNotFoundError, match="has no tag 'a'"):
            use(tmp_path, "a")
    with pytest.raises(FileNotFoundError, match="has no version 2"):
        nb.tag(tmp_path, "a", 2)


def test_a_restore_brings_back_the_remembered_options(tmp_path):
    nb.write({"x": [0.5]}, tmp_path, dtypes={"x": "float16"}, compression="zstd")
    nb.write({"y": ["a"]}, tmp_path, mode="overwrite", compression="none")
    nb.restore(tmp_path, 1)
    ds = nb.write({"x": [0.1]}, tmp_path, mode="append")
    assert ds["x"].dtype == "float16" and ds._origin.shards[1].is_compressed


def test_a_restore_undoes_a_delete_only_if_asked(path):
    deleted = nb.delete(path, filters=[("n", "=", 1)])
    with pytest.raises(nb.Error, match=f"version {deleted.version} deleted rows"):
        nb.restore(path, deleted.version - 1)
    assert 1 in nb.restore(path, deleted.version - 1, undo_deletes=True)["n"]


def test_a_commit_id_is_judged_by_what_a_restore_left(path, side):
    def rerun(number):
        side.write(path, [table(day=[0], n=[-1])], mode="append", commit_id=f"run {number:04}")

    overwrite(side, path)
    nb.restore(path, 2)
    rerun(1)
    with pytest.raises(nb.ConflictError):
        rerun(2)
    assert columns(path)["n"] == [0, 1]
