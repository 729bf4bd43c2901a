"""What a file's header says of one tensor."""

import math
from collections.abc import Mapping
from itertools import accumulate

from ..arrays.dtypes import NUMERIC, storage
from ..arrays.packed import BITS, DICTIONARY, FLOAT32
from ..errors import DamagedError, UnsupportedError
from . import documents
from .compress import MAX_CHUNK_ELEMENTS
from .documents import Json, count, get
from .encodings import MAX_ENTRIES

_CODES = "BOOL I8 I16 I32 I64 U8 U16 U32 U64 F16 BF16 F32 F64"
CODE_OF = dict(zip(NUMERIC, _CODES.split(), strict=True))
_DTYPE_OF = {code: dtype for dtype, code in CODE_OF.items()}
_MODES = {"bits": BITS, "delta": BITS, "dictionary": DICTIONARY, "float32": FLOAT32}


class Tensor:
    """A tensor's type and shape. `size` counts its decoded bytes."""

    stored_size: int

    def __init__(self, name: str, entry: Json) -> None:
        code = get(entry, "dtype", str)
        if code not in _DTYPE_OF:
            raise UnsupportedError(f"tensor {name!r} has the unsupported dtype {code!r:.20}")
        self.name, self.dtype, self.shape = name, _DTYPE_OF[code], documents.shape(entry)
        self.element, self.row_elements = storage(self.dtype), math.prod(self.shape[1:])
        self.rows = self.shape[0] if self.shape else 1
        self.size = self.rows * self.row_elements * self.element.itemsize


class StoredTensor(Tensor):
    """A tensor as safetensors has it."""

    def __init__(self, name: str, entry: Json, data_start: int) -> None:
        super().__init__(name, entry)
        self.stored_size, span = self.size, get(entry, "data_offsets", list)
        if list(map(type, span)) != [int, int] or span[1] - span[0] != self.size:
            raise DamagedError(f"tensor {name!r} needs {self.size} bytes, but spans {span!r:.60}")
        self.start: int = data_start + span[0]


class EncodedTensor(Tensor):
    """A tensor that is stored in chunks: see "Compression" in FORMAT.md.

    It adds where each chunk starts, and where the last ends, to the file's `bounds`.
    """

    def __init__(self, stored: StoredTensor, spec: Json, bounds: list[int]) -> None:
        super().__init__(stored.name, spec)
        self.stored_size, self._spec = stored.size, spec
        self.dictionary: Tensor | None = None
        self.key = object()  # for caches, which must not keep the tensor
        step, size = count(spec, "chunk_elements", MAX_CHUNK_ELEMENTS), self.element.itemsize
        sizes, elements = get(spec, "chunk_sizes", list), self.size // size
        fits = step and len(sizes) == -(-elements // step) and set(map(type, sizes)) <= {int}
        if not fits or min(sizes, default=4) < 4:
            raise DamagedError(f"tensor {self.name!r} has the wrong chunks for its shape")
        if (stored.dtype, stored.shape) != ("uint8", (sum(sizes),)):
            raise DamagedError(f"tensor {self.name!r} must be the bytes of its chunks")
        name = get(spec, "encoding", str)
        if name not in _MODES or (name == "float32" and self.dtype != "float64"):
            raise DamagedError(f"tensor {self.name!r} cannot have the encoding {name!r:.60}")
        self.mode = _MODES[name]
        planes, head = size if self.mode == BITS else 4, size * (name == "delta")
        self.form = len(bounds), step, elements, planes, head, self.mode, 0
        bounds += accumulate(sizes, initial=stored.start)

    def find_dictionary(self, tensors: Mapping[str, Tensor]) -> None:
        if self.mode == DICTIONARY:
            found = self.dictionary = tensors.get(get(self._spec, "dictionary", str))
            is_chained = isinstance(found, EncodedTensor) and found.mode == DICTIONARY
            fits = found and found.dtype == self.dtype and found.shape <= (MAX_ENTRIES,)
            if not found or not fits or len(found.shape) != 1 or is_chained:
                raise DamagedError(f"tensor {self.name!r} has no dictionary that fits it")
            self.stored_size += found.stored_size
            self.form = *self.form[:-1], found.rows
