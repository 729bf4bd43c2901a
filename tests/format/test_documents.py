"""The limit on the depth of JSON, which is found by counting brackets."""

import json

import pytest

import ndbridge as nb
from ndbridge.format import documents
from ndbridge.table import log


@pytest.mark.parametrize("text", ["", "[{" * 500, "]}" * 500, '"[', "\\", '\\"]', "é\\\\\n"])
def test_only_brackets_outside_strings_count(text):
    def nested(depth):
        value = []
        for level in range(depth - 2):
            value = [text, value] if level % 2 else {text: value}
        return {"before": text, "value": value, "after": [[]] * 500}

    assert documents.parse(json.dumps(nested(400)), "header") == nested(400)
    assert log.readable(nested(400), "manifest") == log.sealed(nested(400))
    with pytest.raises(nb.DamagedError, match="more than 400 levels"):
        documents.parse(json.dumps(nested(401)), "header")
    with pytest.raises(ValueError, match=r"nothing was committed.*more than 400 levels"):
        log.readable(nested(401), "manifest")
