"""Runs Python as a release had it."""

import os
import subprocess
import sys

from support.sides import ROOT

sys.path.append(str(ROOT / "tools"))
from released import RELEASES
from released import released_checkout as checkout

__all__ = ["RELEASES", "checkout", "in_release"]


def in_release(version, script, folder):
    """The script has `nb` and the package `support`. Returns what it prints."""
    paths = os.pathsep.join(map(str, [checkout(version) / "python", ROOT / "tests"]))
    script = f"import ndbridge as nb\nassert nb.__version__ == {version!r}\n{script}"
    command, variables = [sys.executable, "-c", script], os.environ | {"PYTHONPATH": paths}
    return subprocess.check_output(command, cwd=folder, env=variables)
