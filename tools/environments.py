"""The virtual environments that `./dev` works in. pip fills them, so its settings apply."""

import hashlib
import shutil
import subprocess
import sys
from pathlib import Path

from toolchain import BUILD, ROOT


def environment(name: str = "dev") -> Path:
    """Returns the `bin` folder of an environment that holds `requirements/<name>.txt`."""
    folder = ROOT / (".venv" if name == "dev" else f".venv-{name}")
    pins = ROOT / "requirements" / f"{name}.txt"
    wanted = hashlib.sha256(pins.read_bytes() + (ROOT / "pyproject.toml").read_bytes()).hexdigest()
    stamp = folder / "installed"
    if not stamp.exists() or stamp.read_text() != wanted:
        print(f"Setting up {folder.name}", flush=True)
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        install = [str(folder / "bin" / "python"), "-m", "pip", "install", "-q", "--no-deps"]
        subprocess.run([*install, "--no-compile", "-r", pins], check=True)
        subprocess.run([*install, "--no-build-isolation", "-e", ROOT], check=True)
        stamp.write_text(wanted)
    return folder / "bin"


def install_minio() -> None:
    """A second S3 server for the tests, where micromamba can fetch it."""
    folder = BUILD / "minio"
    if shutil.which("micromamba") and not (folder / "bin" / "minio").exists():
        create = ["micromamba", "create", "-q", "-y", "-p", str(folder), "-c", "conda-forge"]
        subprocess.run([*create, "minio-server"], check=True)


def install_sagemaker() -> None:
    """The peer of the formats benchmark, without the AWS clients that it depends on."""
    folder = BUILD / "sagemaker"
    if not folder.exists():
        install = [str(environment("peers") / "python"), "-m", "pip", "install", "-q", "--no-deps"]
        subprocess.run([*install, "--target", folder, "sagemaker==2.257.7"], check=True)
