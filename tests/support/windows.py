"""Simulates the rule of Windows that a mapped file cannot be deleted or replaced."""

import os
from contextlib import contextmanager
from pathlib import Path
from unittest import mock


def mappings_of(process):
    return Path(f"/proc/{process}/maps").read_text()


@contextmanager
def mapped_files_stay():
    def guarded(call):
        def unless_mapped(*paths, **options):
            folder = f"/proc/self/fd/{options['dir_fd']}" if options.get("dir_fd") else ""
            target = os.path.realpath(os.path.join(folder, paths[-1]))
            if f" {target}\n" in mappings_of("self"):
                raise PermissionError(13, "the file is mapped", target)
            return call(*paths, **options)

        return unless_mapped

    names = ("unlink", "remove", "replace", "rename")
    with mock.patch.multiple(os, **{name: guarded(getattr(os, name)) for name in names}):
        yield
