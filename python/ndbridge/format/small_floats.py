"""The 8-bit floats of other safetensors files. numpy has none, and float32 holds them exactly."""

import numpy as np

from ..arrays.dtypes import Array

# The bits of the mantissa, the bias of the exponent, and the bytes that are not finite.
_NAN, _INFINITY = np.nan, np.inf
KINDS: dict[str, tuple[int, int, dict[int, float]]] = {
    "F8_E4M3": (3, 7, {0x7F: _NAN, 0xFF: _NAN}),
    "F8_E4M3FNUZ": (3, 8, {0x80: _NAN}),
    "F8_E5M2": (
        2,
        15,
        dict.fromkeys([0x7D, 0x7E, 0x7F, 0xFD, 0xFE, 0xFF], _NAN)
        | {0x7C: _INFINITY, 0xFC: -_INFINITY},
    ),
    "F8_E5M2FNUZ": (2, 16, {0x80: _NAN}),
    "F8_E8M0": (0, 127, {0xFF: _NAN}),
}


def widened(data: Array, kind: str) -> Array:
    """Converts the bytes of 8-bit floats of this kind to float32."""
    bits, bias, special = KINDS[kind]
    byte = np.arange(256)
    if bits:
        exponent, mantissa = divmod(byte & 0x7F, 1 << bits)
        size = (mantissa / (1 << bits) + (exponent > 0)) * 2.0 ** (np.maximum(exponent, 1) - bias)
        values = np.where(byte & 0x80, -size, size)
    else:  # only an exponent
        values = 2.0 ** (byte - bias)
    values[list(special)] = list(special.values())
    return np.asarray(values.astype(np.float32)[data])
