"""Mosaic Streaming, in a process of its own because it needs an older numpy."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

PACKAGES = Path(__file__).parent.parent / ".build" / "mosaic"


@contextmanager
def mosaic(
    columns: Path, url: str, s3: dict[str, Any], batch_size: int
) -> Iterator[Callable[[], None]]:
    """Writes an `.npz` of features and labels to `url`. Gives a function that reads an epoch."""
    variables = {name: value for name, value in os.environ.items() if not name.startswith("AWS_")}
    variables |= {
        "PYTHONPATH": str(PACKAGES),
        "S3_ENDPOINT_URL": s3["endpoint"],
        "AWS_ACCESS_KEY_ID": s3["access_key_id"],
        "AWS_SECRET_ACCESS_KEY": s3["secret_access_key"],
        "AWS_DEFAULT_REGION": s3["region"],
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "AWS_EC2_METADATA_DISABLED": "true",
        "HF_HUB_OFFLINE": "1",
        "PYTHONWARNINGS": "ignore",
        "no_proxy": "127.0.0.1",
    }
    command, pipe = [sys.executable, __file__, str(columns), url, str(batch_size)], subprocess.PIPE
    with subprocess.Popen(command, env=variables, stdin=pipe, stdout=pipe, text=True) as process:

        def wait() -> None:
            if "done\n" not in (process.stdout or ()):
                raise SystemExit("Mosaic Streaming failed.")

        def epoch() -> None:
            print(file=process.stdin, flush=True)
            wait()

        wait()
        yield epoch


def _serve(columns: str, url: str, batch_size: int) -> None:
    from streaming import MDSWriter, StreamingDataset
    from torch.utils.data import DataLoader

    with np.load(columns) as arrays:
        features, labels = arrays["features"], arrays["label"]
    types = {"features": f"ndarray:{features.dtype}:{features.shape[1]}", "label": "int64"}
    with MDSWriter(out=url, columns=types) as writer:
        for row, label in zip(features, labels, strict=True):
            writer.write({"features": row, "label": label})
    print("done", flush=True)
    for _ in sys.stdin:
        with tempfile.TemporaryDirectory() as cache:
            dataset = StreamingDataset(remote=url, local=cache, shuffle=True, batch_size=batch_size)
            loader = DataLoader(dataset, batch_size)  # workers would queue for its cache's lock
            assert sum(len(batch["label"]) for batch in loader) == len(labels)
            print("done", flush=True)


if __name__ == "__main__":
    _serve(sys.argv[1], sys.argv[2], int(sys.argv[3]))
