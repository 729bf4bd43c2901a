"""Request and response bodies for model endpoints, by content type.

`Serializer` and `Deserializer` plug into SageMaker's `Predictor` and `Endpoint`.
"""

import importlib
import io
import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from email.message import Message
from pathlib import Path
from typing import Any

import numpy as np

from .arrays.cast import cast
from .arrays.depth import within_depth
from .arrays.dtypes import name_of
from .arrays.from_python import is_pandas
from .arrays.nodes import Struct
from .arrays.options import check_choice
from .arrays.to_python import to_python
from .errors import Error, InvalidError, UnsupportedError, require, storage_errors
from .interop import inputs, payloads, registry
from .interop.codec import OPTION, Content, Options

__all__ = ["Deserializer", "Serializer", "deserialize", "serialize"]

_JSON = "application/json"
_JSON_LINES = ("application/jsonlines", "application/jsonl", "application/x-ndjson")
_NDBRIDGE = "application/x-ndbridge"
_INTO = ("numpy", "pandas", "torch", "bytes", "text", "stream")


def serialize(data: Any, content_type: str, *, labels: Any = None) -> bytes:
    """Makes the body of a request to a model endpoint.

    Args:
        data: An array, a sparse matrix, a list, a dict, a pandas frame, a Spark vector or a torch
            tensor. Data with one dimension is sent as one row. Bytes and open files are sent
            unchanged, and so are strings, except as JSON or `application/x-ndbridge`.
        content_type: One of [these](formats.md#endpoint-payloads). With `file-path/raw-bytes`, a
            string is the path of a file to send.
        labels: They go with the rows in LibSVM and RecordIO, and come first in CSV.

    Raises:
        Error: The content type cannot hold the data or the labels.

    Example:
        ```python
        from ndbridge import serializers
        body = serializers.serialize(np.eye(2), "text/libsvm", labels=[1, 0])
        ```
    """
    media_type, parameters = _parse_content_type(content_type)
    if media_type == "file-path/raw-bytes":
        data = data.get("data") if isinstance(data, Mapping) else data
        with storage_errors(f"read {data!r:.200}"):
            data = Path(data).read_bytes() if isinstance(data, str | Path) else data
    was_read = hasattr(data, "read")
    data = data.read() if was_read else data
    if labels is not None and isinstance(data, bytes | bytearray | memoryview | str):
        raise InvalidError("bytes, strings and files are sent unchanged, so they take no labels")
    if isinstance(data, bytes | bytearray | memoryview):
        return bytes(data)
    if isinstance(data, str) and (was_read or media_type not in (_JSON, _NDBRIDGE)):
        return data.encode(parameters.get("charset", "utf-8"))
    body = _encode(data, media_type, parameters, labels)
    is_text = media_type.startswith("text/") or "json" in media_type
    if is_text and "charset" in parameters:
        return body.decode().encode(parameters["charset"])
    return body


def deserialize(body: Any, content_type: str, *, into: str | None = None, dtype: Any = None) -> Any:
    """Reads the body of a response.

    Args:
        body: Bytes, a string or a stream.
        content_type: It decides [what is given](formats.md#endpoint-payloads).
        into: `"numpy"`, `"pandas"`, `"torch"`, `"bytes"`, `"text"` or `"stream"`, to get that
            instead.
        dtype: An element type to cast to. It is refused if the result is no array.

    Raises:
        Error: The body is not of that content type, or cannot become what `into` asks for.

    Example:
        ```python
        from ndbridge import serializers
        scores = serializers.deserialize("1,2", "text/csv", dtype="float32")
        ```
    """
    check_choice("into", into or "bytes", _INTO)
    if dtype is not None and not _gives_arrays(content_type, into):
        raise InvalidError('dtype= needs an array to cast; give into="numpy", or leave it out')
    if into == "stream":
        return body, content_type
    media_type, parameters = _parse_content_type(content_type)
    data = body.read() if hasattr(body, "read") else body
    charset = "utf-8" if isinstance(data, str) else parameters.get("charset")
    data = data.encode() if isinstance(data, str) else bytes(data)
    with inputs.reading("the payload"), _advise_content_type(media_type):
        if into == "bytes":
            return data
        if into == "text" or media_type == "text/plain":
            return _read_text(data, charset)
        value = _decode(data, media_type, parameters, charset, dtype and name_of(dtype))
    return _convert_into(into or ("torch" if media_type == "tensor/pt" else None), value, dtype)


class Serializer:
    """`serialize` as an object, for SageMaker's `Predictor` or `Endpoint`.

    Args:
        content_type: As for `serialize`.

    Attributes:
        content_type: What was given.
        CONTENT_TYPE: The same, under SageMaker's name.

    Raises:
        Error: That is no content type.

    Example:
        ```python
        from ndbridge import serializers
        body = serializers.Serializer("text/csv").serialize([[1, 2]])
        ```
    """

    def __init__(self, content_type: str = _NDBRIDGE) -> None:
        _parse_content_type(content_type)
        self.content_type = self.CONTENT_TYPE = content_type
        _register_with_sagemaker(Serializer, "serializers", "BaseSerializer")

    def serialize(self, data: Any) -> bytes:
        """Makes a body.

        Args:
            data: As for the function `serialize`.
        """
        return serialize(data, self.content_type)


class Deserializer:
    """`deserialize` as an object, for SageMaker's `Predictor` or `Endpoint`.

    Args:
        accept: One content type or several. The first serves if a response names none.
        into: As for `deserialize`.
        dtype: As for `deserialize`.

    Attributes:
        accept: The content types, as a tuple.
        ACCEPT: The same, under SageMaker's name.

    Raises:
        Error: `into` is none of its choices.

    Example:
        ```python
        from ndbridge import serializers
        scores = serializers.Deserializer("text/csv").deserialize(b"1,2")
        ```
    """

    def __init__(
        self, accept: str | Iterable[str] = _NDBRIDGE, *, into: str | None = None, dtype: Any = None
    ) -> None:
        check_choice("into", into or "bytes", _INTO)
        self.accept = self.ACCEPT = (accept,) if isinstance(accept, str) else tuple(accept)
        self._into, self._dtype = into, dtype
        _register_with_sagemaker(Deserializer, "deserializers", "BaseDeserializer")

    def deserialize(self, stream: Any, content_type: str | None = None) -> Any:
        """Reads a body, and closes its stream unless `into` is `"stream"`.

        Args:
            stream: Bytes or a stream.
            content_type: That of the response.
        """
        vague = content_type == "application/octet-stream" and self._into != "stream"
        if not content_type or vague:
            content_type = self.accept[0]
        if self._into == "stream" or not hasattr(stream, "close"):
            return deserialize(stream, content_type, into=self._into, dtype=self._dtype)
        with closing(stream):
            return deserialize(stream, content_type, into=self._into, dtype=self._dtype)


def _register_with_sagemaker(ours: type, module: str, base: str) -> None:
    """Registers our class as a subclass of SageMaker's, since SageMaker 3 takes no other."""
    with suppress(ImportError):
        getattr(importlib.import_module(f"sagemaker.core.{module}.base"), base).register(ours)


def _gives_arrays(content_type: str, into: str | None) -> bool:
    if into not in (None, "pandas"):
        return into in ("numpy", "torch")
    media_type = _parse_content_type(content_type)[0]
    return media_type not in (_JSON, *_JSON_LINES) and bool(registry.by_content_type(media_type))


def _parse_content_type(content_type: str) -> tuple[str, dict[str, str]]:
    if not isinstance(content_type, str) or "/" not in content_type:
        raise InvalidError(f'expected a content type such as "text/csv", found {content_type!r}')
    message = Message()
    message["content-type"] = content_type
    parameters = dict(message.get_params([])[1:])
    try:
        "".encode(parameters.get("charset", "utf-8"))
    except LookupError:
        raise InvalidError(f"{parameters['charset']!r} is no known charset") from None
    return message.get_content_type(), parameters


@within_depth()
def _encode(given: Any, media_type: str, parameters: dict[str, str], labels: Any) -> bytes:
    known, data = registry.by_content_type(media_type), payloads.to_storable(given)
    if labels is not None and not (known and known.name in ("csv", "libsvm", "recordio")):
        raise InvalidError(f"{media_type} has no place for labels")
    if media_type == _JSON or media_type in _JSON_LINES:
        return payloads.json_body(data, is_pandas(given, "DataFrame"), media_type != _JSON).encode()
    if known is None:
        raise UnsupportedError(
            f"{media_type} takes bytes, a string or a file, found {type(given).__name__}"
        )
    if known.name == "csv" and isinstance(data, list) and set(map(type, data)) <= {str}:
        if data and labels is not None:
            raise InvalidError("a list of strings is sent as finished lines, so it takes no labels")
        return "\n".join(data).encode()  # each string is a finished line
    stream, node = io.BytesIO(), payloads.for_format(known.name, data, labels)
    header = parameters.get("header") == "present"
    known.codec().write(
        stream, Content([node]), Options(header=header, escape_formulas=False, exact=True)
    )
    # Some endpoints take a final newline for one more row.
    return stream.getvalue().removesuffix(b"\n") if known.name == "csv" else stream.getvalue()


def _decode(
    data: bytes, media_type: str, parameters: dict[str, str], charset: str | None, dtype: str | None
) -> Any:
    if media_type == _JSON or media_type in _JSON_LINES:
        text = _read_text(data, charset)
        return json.loads(text) if media_type == _JSON else payloads.json_lines(text)
    known = registry.by_content_type(media_type)
    if known is None:
        return data
    if known.name == "csv" and not data.strip():
        return np.zeros((0, 0), dtype)
    options = Options(  # a payload's layout is fixed, so nothing is guessed
        delimiter=",",
        decimal=".",
        header=parameters.get("header") == "present",
        escape='"',
        exact=True,
        weights=False,
        index_base={"0": 0, "1": 1}.get(parameters.get("index_base", "")),
        skip_rows=0,
        blank_lines="skip",
        encoding=charset,
        escape_formulas=False,
        dtypes={"features": dtype} if dtype else {},
    )
    node = known.read(inputs.from_bytes(data), options).whole()
    if dtype and isinstance(node, Struct) and "features" in node.fields:
        node = Struct(node.fields | {"features": cast(node.fields["features"], dtype)}, node.rows)
    elif dtype:
        node = cast(node, dtype)
    if known.name == "csv" and not options.header:
        return payloads.from_csv(node)
    return to_python(node)


def _read_text(data: bytes, charset: str | None) -> str:
    with inputs.open_text(inputs.from_bytes(data), charset) as stream:
        return stream.read()


@contextmanager
def _advise_content_type(media_type: str) -> Iterator[None]:
    """Replaces an error's advice on the options of `convert` with advice on the content type."""
    try:
        yield
    except Error as error:
        cause, _, advice = str(error).rpartition("; ")
        while cause and OPTION.search(advice):
            hint = '; a header needs "text/csv; header=present"' * (media_type == "text/csv")
            hint = "; name its charset in the content type" if "encoding=" in advice else hint
            hint = f'; send it as "{media_type}; index_base=0"' if "index_base=" in advice else hint
            error.args = (cause + hint,)
            cause, _, advice = cause.rpartition("; ")
        raise


@within_depth()
def _convert_into(into: str | None, value: Any, dtype: Any) -> Any:
    if into == "pandas":
        return payloads.to_frame(value)
    if into not in ("numpy", "torch"):
        return value
    if isinstance(value, list):
        node = payloads.as_array(value)
        value = to_python(cast(node, name_of(dtype)) if dtype else node)
    if not (isinstance(value, np.ndarray) or (into == "numpy" and hasattr(value, "tocsr"))):
        raise InvalidError(f"expected one array in the payload, found a {type(value).__name__}")
    return require("torch").from_numpy(np.array(value)) if into == "torch" else value
