"""Batches for PyTorch's `DataLoader`, also under Accelerate and Lightning."""

from ..errors import require

require("torch")

from .batches import Batches  # noqa: E402

__all__ = ["Batches"]

Batches.__module__ = __name__  # so that a pickle names no inner module
