"""Finds or fetches sbt, through the mirror and proxy that the user has set up."""

import os
import re
import shutil
import subprocess
from pathlib import Path
from urllib.parse import urlsplit
from xml.etree import ElementTree

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / ".build"
LAUNCHER_VERSION = "1.11.7"


def has_jvm_toolchain() -> bool:
    if not shutil.which("javac") or not (shutil.which("sbt") or shutil.which("mvn")):
        return False
    banner = subprocess.run(["javac", "-version"], capture_output=True, text=True).stdout
    version = re.search(r"javac (\d+)", banner)
    return version is not None and int(version[1]) >= 17


def sbt(*commands: str, cwd: Path = ROOT) -> None:
    if not has_jvm_toolchain():
        raise SystemExit("Building the Scala side needs JDK 17 or newer, and sbt or Maven.")
    options = ["-Dsbt.supershell=false", *_mirror_options(), *_proxy_options()]
    if shutil.which("sbt"):
        start = ["sbt", *options]
    else:
        start = ["java", "-Xmx2g", "-Xss4m", *options, "-jar", str(_launcher())]
    subprocess.run([*start, *commands], cwd=cwd, check=True)


def _launcher() -> Path:
    jar = BUILD / f"sbt-launch-{LAUNCHER_VERSION}.jar"
    if not jar.exists():
        BUILD.mkdir(exist_ok=True)
        artifact = f"-Dartifact=org.scala-sbt:sbt-launch:{LAUNCHER_VERSION}"
        fetch = ["mvn", "-q", "-B", "dependency:copy", artifact, f"-DoutputDirectory={BUILD}"]
        subprocess.run(fetch, cwd=BUILD, check=True)
    return jar


def _maven_settings(tag: str) -> list[dict[str, str]]:
    settings = Path.home() / ".m2" / "settings.xml"
    if not settings.exists():
        return []
    return [
        {child.tag.rpartition("}")[2]: (child.text or "").strip() for child in element}
        for element in ElementTree.parse(settings).iterfind(f".//{{*}}{tag}")
    ]


def _mirror_options() -> list[str]:
    """sbt does not read Maven's settings, so hand it Maven's mirror unless it has its own."""
    if (Path.home() / ".sbt" / "repositories").exists():
        return ["-Dsbt.override.build.repos=true"]
    for mirror in _maven_settings("mirror"):
        if {"*", "central", "external:*"} & set(mirror.get("mirrorOf", "").split(",")):
            BUILD.mkdir(exist_ok=True)
            config = BUILD / "repositories"
            config.write_text(f"[repositories]\nlocal\nmirror: {mirror['url']}\n")
            return ["-Dsbt.override.build.repos=true", f"-Dsbt.repository.config={config}"]
    return []


def _proxy_options() -> list[str]:
    """The JVM reads neither HTTPS_PROXY nor Maven's proxy by itself."""
    proxies = [p for p in _maven_settings("proxy") if p.get("active", "true") == "true"]
    if address := os.environ.get("HTTPS_PROXY") or os.environ.get("https_proxy"):
        url = urlsplit(address if "://" in address else f"//{address}")
        direct = os.environ.get("NO_PROXY") or os.environ.get("no_proxy", "")
        hosts = "|".join("*" + host.strip() for host in direct.split(",") if host.strip())
        proxy = {"host": url.hostname or "", "port": str(url.port or 80), "nonProxyHosts": hosts}
        proxies.insert(0, proxy)
    if not proxies:
        return []
    proxy = proxies[0]
    return [
        *(f"-D{scheme}.proxyHost={proxy['host']}" for scheme in ("http", "https")),
        *(f"-D{scheme}.proxyPort={proxy.get('port', '8080')}" for scheme in ("http", "https")),
        f"-Dhttp.nonProxyHosts={proxy.get('nonProxyHosts', '')}",
    ]
