"""The state machine, on seeds that change with each day. NDBRIDGE_TEST_SEED repeats a day's."""

import os
from datetime import date

import pytest

import test_state_machine

FIRST = int(os.environ.get("NDBRIDGE_TEST_SEED", date.today().strftime("%Y%m%d00")))
pytestmark = test_state_machine.pytestmark


@pytest.mark.parametrize("seed", range(FIRST, FIRST + 3))
def test_any_sequence_of_steps(scala, tmp_path, seed):
    test_state_machine.test_any_sequence_of_steps(scala, tmp_path, seed)
