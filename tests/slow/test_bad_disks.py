"""A real full disk and a real read-only one, mounted in a namespace of the writer's own."""

import pytest

import ndbridge as nb
from support.sides import PROCESSES
from support.specs import numbers


def on_a_tmpfs(language, folder, options):
    mount = f'mount -t tmpfs -o {options} none "$0" && exec "$@"'
    return PROCESSES[language](["unshare", "--map-root-user", "--mount", "sh", "-c", mount, folder])


@pytest.mark.parametrize("language", PROCESSES)
def test_a_full_disk(tmp_path, language):
    writer, large = on_a_tmpfs(language, tmp_path, "size=128k"), numbers(*range(20_000))
    writer.save(tmp_path / "file", numbers(1))
    writer.write(tmp_path / "ds", [numbers(1)])
    with pytest.raises(nb.Error, match=r"cannot write .*file: No space left on device"):
        writer.save(tmp_path / "file", large)
    with pytest.raises(nb.Error, match=r"cannot write .*shards.*No space left on device"):
        writer.write(tmp_path / "ds", [large], mode="overwrite")
    assert writer.ask("load", tmp_path / "file", hint=numbers()) == numbers(1)
    assert writer.ask("read", tmp_path / "ds", hint=numbers()) == numbers(1)
    assert writer.vacuum(tmp_path / "ds", 0) == []  # the failed write took its shard away
    assert writer.write(tmp_path / "ds", [numbers(2)], mode="append") == 2
    writer.close()


@pytest.mark.parametrize("language", PROCESSES)
def test_a_read_only_folder(tmp_path, language):
    writer = on_a_tmpfs(language, tmp_path, "ro")
    with pytest.raises(nb.Error, match=r"cannot write .*Read-only file system"):
        writer.write(tmp_path, [numbers(1)])
    with pytest.raises(nb.Error, match=r"cannot write .*Read-only file system"):
        writer.save(tmp_path / "file", numbers(1))
    writer.close()
