"""`ndbridge inspect`, which can run without Typer."""

import os

from ..check import summary
from ..interop.codec import Options
from ..interop.convert import open_dataset, read_content
from .output import show


def show_summary(path: str, as_json: bool) -> None:
    if reader := open_dataset(path):
        found = summary.of_dataset(reader)
    else:
        root = read_content(path, None, Options(verify=False)).whole()
        found = summary.of_file(path, os.path.getsize(path), root)
    show(found, summary.tables(found), as_json)
