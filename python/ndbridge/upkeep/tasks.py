"""How a plan's tasks and their results travel to another process and back."""

import base64
import json
import zlib
from collections.abc import Callable
from typing import Any

from ..arrays.from_python import to_node
from ..arrays.to_python import to_python
from ..format.documents import Json
from ..format.encode import Encoded
from ..format.files import read_bytes
from .compaction import join_runs
from .deletion_tasks import drop_rows, find_labels, find_matches
from .dropping import leave_out
from .plans import Plan
from .sources import Source
from .statistics import gather
from .verify import read_through

_WORKS = drop_rows, find_labels, find_matches, gather, join_runs, leave_out, read_through
_WORK = {work.__name__: work for work in _WORKS}
_ARRAY = "\ud800array"  # no column's name holds a lone surrogate


def shared(plan: Plan) -> str:
    """Encodes what all the tasks of a plan have in common."""
    sources = [source.to_json() for source in plan.sources]
    return dump({"work": plan.work.__name__, "sources": sources, "settings": plan.settings})


def worker(shared: str) -> Callable[[str], str]:
    """Makes the function that turns an encoded task into its encoded result."""
    plan = parse(shared)
    work, sources = _WORK[plan["work"]], list(map(Source.from_json, plan["sources"]))
    return lambda task: dump(work(sources, plan["settings"], parse(task)))


def dump(document: Json) -> str:
    def as_file(array: Any) -> Json:
        data = Encoded(to_node(lambda _: None, array), checksums=False).to_bytes()
        return {_ARRAY: base64.b64encode(zlib.compress(data, 1)).decode()}

    return json.dumps(document, default=as_file)


def parse(text: str | bytes) -> Json:
    def from_file(found: Json) -> Any:
        if _ARRAY not in found:
            return found
        return to_python(read_bytes(zlib.decompress(base64.b64decode(found[_ARRAY]))))

    document: Json = json.loads(text, object_hook=from_file)
    return document
