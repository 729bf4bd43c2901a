import re
import subprocess
import sys

from support.sides import ROOT


def accuracy(*arguments):
    output = subprocess.check_output(
        [sys.executable, ROOT / "examples" / "demo.py", *arguments], text=True
    )
    return float(re.search(r"Accuracy on held-out rows: (.*)", output)[1])


def test_digits():
    assert accuracy() >= 0.93
