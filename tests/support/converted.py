"""What a source holds, as plain lists."""

import tempfile

import ndbridge as nb


def listed(value):
    if isinstance(value, dict):
        return {name: listed(column) for name, column in value.items()}
    if isinstance(value, nb.Ragged | nb.Masked):
        return [listed(value[row]) for row in range(len(value))]
    value = value.toarray() if hasattr(value, "toarray") else value
    return value.tolist() if hasattr(value, "tolist") else value


def converted(source, **options):
    with tempfile.TemporaryDirectory() as folder:
        nb.convert(source, f"{folder}/out.safetensors", **options)
        return listed(nb.load(f"{folder}/out.safetensors"))
