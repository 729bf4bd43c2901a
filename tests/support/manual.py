"""The code in the manual's pages and in docstrings."""

import os
import re
import subprocess

from support.sides import ROOT


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


def exported(name, folder):
    """The dataset that an example exports, from the environment that has Spark."""
    python = ROOT / ".venv" / "bin" / "python"
    options = "--master local[2] --conf spark.ui.enabled=false pyspark-shell"
    env = os.environ | {"PYSPARK_PYTHON": str(python), "PYSPARK_SUBMIT_ARGS": options}
    env["PATH"] = f"{python.parent}{os.pathsep}{env['PATH']}"
    export = [python, ROOT / "examples" / f"export_{name}.py", folder / name]
    subprocess.run(export, env=env, cwd=folder, check=True)
    return folder / name
