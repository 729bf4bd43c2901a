"""Puts the kernel and the jvm engine's jars into the wheel, where there are tools to build them."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

sys.path.insert(0, str(Path(__file__).parent))
import kernels
from toolchain import has_jvm_toolchain, sbt


class Hook(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version != "editable":
            self._add_kernels(build_data)
            self._add_jars(build_data)
        elif excuse := kernels.build_in_place():  # ./dev builds the jars in place
            self.app.display_warning(excuse)

    def _add_kernels(self, build_data: dict[str, Any]) -> None:
        """They are built anew in an empty folder, so that none from the checkout gets in."""
        self._scratch = tempfile.TemporaryDirectory()  # removed when the build ends
        folder = Path(self._scratch.name)
        if zig := os.environ.get("NDBRIDGE_ZIG"):  # set by ./dev wheel
            kernels.build_for_each_platform(folder, zig)
        else:
            try:
                kernels.build(folder / kernels.HERE, kernels.compiler())
            except (OSError, subprocess.CalledProcessError):
                self.app.display_warning(kernels.excuse())
        for library in folder.iterdir():
            build_data["force_include"][str(library)] = f"ndbridge/arrays/kernels/{library.name}"

    def _add_jars(self, build_data: dict[str, Any]) -> None:
        if os.environ.get("NDBRIDGE_NO_JVM") or not has_jvm_toolchain():
            self.app.display_warning(
                "Building without JDK 17 and sbt or Maven: only the arrow engine will be there."
            )
            return
        try:
            sbt("+spark/bundle")
        except subprocess.CalledProcessError:
            self.app.abort("The jars did not build. NDBRIDGE_NO_JVM=1 installs without them.")
        build_data["artifacts"].append("python/ndbridge/spark/jars/*.jar")
