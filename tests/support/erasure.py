"""Looks for what should have been erased."""

from datetime import timedelta

import ndbridge as nb


def files_with(path, text):
    """The files of a dataset that hold the text after a vacuum with no grace."""
    nb.vacuum(path, grace=timedelta(0))
    return [file for file in path.glob("*/*") if text.encode() in file.read_bytes()]
