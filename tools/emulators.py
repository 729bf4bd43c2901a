"""Installs the servers that stand in for the clouds in the tests."""

import os
import shutil
import subprocess

from toolchain import BUILD


def install_emulators() -> None:
    """Each is installed where its installer is present. The tests skip one that is missing."""
    install_minio()
    install_azurite()
    install_fake_gcs()


def install_minio() -> None:
    folder = BUILD / "minio"
    if shutil.which("micromamba") and not (folder / "bin" / "minio").exists():
        create = ["micromamba", "create", "-q", "-y", "-p", str(folder), "-c", "conda-forge"]
        subprocess.run([*create, "minio-server"], check=True)


def install_azurite() -> None:
    folder = BUILD / "azurite"
    if shutil.which("npm") and not (folder / "node_modules" / ".bin" / "azurite-blob").exists():
        quiet = ["--no-audit", "--no-fund", "--ignore-scripts", "--loglevel=error"]
        subprocess.run(["npm", "install", "--prefix", folder, *quiet, "azurite@3.37.0"], check=True)


def install_fake_gcs() -> None:
    folder = BUILD / "gcs"
    if shutil.which("go") and not (folder / "fake-gcs-server").exists():
        install = ["go", "install", "github.com/fsouza/fake-gcs-server@v1.56.1"]
        subprocess.run(install, env=os.environ | {"GOBIN": str(folder)}, check=True)
