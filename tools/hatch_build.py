"""Puts the jvm engine's jars into the wheel, where there is a toolchain to build them."""

import os
import subprocess
import sys
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

sys.path.insert(0, str(Path(__file__).parent))
from toolchain import has_jvm_toolchain, sbt


class JarsHook(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":  # ./dev builds the jars in place
            return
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
