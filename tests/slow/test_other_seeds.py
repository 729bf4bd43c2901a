"""The state machine, on seeds that follow from the commit. NDBRIDGE_TEST_SEED repeats another's."""

import os
import subprocess

import pytest

from support.sides import ROOT
from table import test_state_machine

COMMIT = subprocess.check_output(["git", "rev-parse", "HEAD"], cwd=ROOT, text=True)
FIRST = int(os.environ.get("NDBRIDGE_TEST_SEED", int(COMMIT[:8], 16)))


@pytest.mark.parametrize("seed", range(FIRST, FIRST + 3))
def test_any_sequence_of_steps(scala, tmp_path, seed):
    test_state_machine.test_any_sequence_of_steps(scala, tmp_path, seed)
