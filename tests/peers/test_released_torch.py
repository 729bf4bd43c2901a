"""The part of ../test_pickles.py that needs PyTorch."""

from support import pickled
from support.releases import in_release


def test_pickled_batches_of_the_second_release_load(tmp_path):
    in_release("0.2.0", "from support.pickled import *\nsave(of_torch())", tmp_path)
    pickled.assert_they_load(tmp_path)
