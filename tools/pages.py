"""Gathers what the site is made of, in the folders that it has in the repository."""

import shutil
from pathlib import Path

from toolchain import BUILD, ROOT


def gather_pages() -> Path:
    """Returns the file of settings. Scaladoc must have been built."""
    pages = BUILD / "pages"
    for old in (pages, BUILD / "site", BUILD / ".cache"):
        shutil.rmtree(old, ignore_errors=True)
    for folder in ("docs", "examples"):
        unwanted = shutil.ignore_patterns("target", "__pycache__", "site.toml")
        shutil.copytree(ROOT / folder, pages / folder, ignore=unwanted)
    shutil.copytree(BUILD / "scaladoc", pages / "docs" / "scaladoc")
    for name in ("README.md", "CHANGELOG.md", "FORMAT.md", "LICENSE"):
        shutil.copy(ROOT / name, pages)
    return Path(shutil.copy(ROOT / "docs" / "site.toml", BUILD))
