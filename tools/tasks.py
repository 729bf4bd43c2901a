"""./dev COMMAND

demo [FILE]   Spark -> files -> TensorFlow Java -> Spark, on digits or a CSV or LibSVM file
quick         the tests that need no JVM
test [ARGS]   the everyday tests; with ARGS, only pytest, and sbt only if those tests need it
test-slow     real stores, Connect, races, failing executors, PyTorch, packaging, large data
test-stacks   the oldest stack on Java 8, Fabric's on 11, and the newest on 21 (needs micromamba)
test-kernel   the tests of the C kernel, under ASan and UBSan (needs Linux and gcc)
bench NAME    epochs, compression, export, load, memory, history, update, formats or scaling;
              each takes --help
fuzz [SECS [TARGETS]]
              atheris on file and manifest, and under the sanitizers on kernel and shard
docs          the manual with its reference, in .build/site; it fails on a broken link
lint          ruff, mypy, import-linter, clang-format, clang-tidy, scalafmt, the compilers'
              warnings, and MiMa against the last release
format        rewrite the code as the linters want it
wheel         dist/*.whl, with the jars and a kernel for each platform (fetches ziglang)
sbt ARGS      sbt, fetched if need be
pin           pin requirements/*.in anew (needs uv)
"""

import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from subprocess import PIPE, STDOUT

import kernels
from emulators import install_emulators, install_minio
from environments import (
    STACKS,
    environment,
    install_mosaic,
    install_sagemaker,
    install_table_peers,
    install_zig,
    variables,
)
from pages import gather_pages
from released import MODULES, build_released_jars
from toolchain import BUILD, ROOT, sbt

_DURATIONS = ("--durations=15", "--durations-min=1")
_NO_KERNEL = "NDBRIDGE_NO_KERNEL=1"
_NO_TESTS = 5  # the exit status of pytest


def run(
    program: str,
    *arguments: str | Path,
    env: str = "dev",
    cwd: Path | None = ROOT,
    extra: dict[str, str] | None = None,
) -> None:
    command = [environment(env) / program, *arguments]
    subprocess.run(command, cwd=cwd, env=variables(env) | (extra or {}), check=True)


def pytests(*runs: tuple[str, list[str]]) -> None:
    """Each run is an environment and pytest's arguments, which may start with `_NO_KERNEL`.

    Two go at once, so put long ones first.
    """

    def one(env: str, arguments: list[str]) -> subprocess.CompletedProcess[str]:
        settings = arguments[:1] if arguments[0] == _NO_KERNEL else []
        command = ["env", *settings, str(environment(env) / "pytest"), "-p", "no:cacheprovider"]
        command += [*_DURATIONS, *arguments[len(settings) :]]
        start = time.monotonic()
        done = subprocess.run(
            command, cwd=ROOT, env=variables(env), stdout=PIPE, stderr=STDOUT, text=True
        )
        took = f"took {time.monotonic() - start:.0f} s"
        print(f"pytest {' '.join(arguments)} in {env} {took}\n{done.stdout}", flush=True)
        return done

    for env, _ in runs:
        environment(env)
    with ThreadPoolExecutor(2) as pool:
        for done in [pool.submit(one, *run) for run in runs]:
            done.result().check_returncode()


def build(commands: list[str], *installs: Callable[[], object]) -> None:
    """Starts sbt once, and installs meanwhile, since that mostly waits for downloads."""
    start = time.monotonic()
    with ThreadPoolExecutor(1) as pool:
        installed = [pool.submit(install) for install in installs]
        sbt(*commands)
        for done in installed:
            done.result()
    print(f"Building and installing took {time.monotonic() - start:.0f} s", flush=True)


def need_kernel() -> None:
    if excuse := kernels.build_in_place():
        raise SystemExit(f"{excuse} Only ./dev demo runs without it.")


def demo(*arguments: str) -> None:
    if excuse := kernels.build_in_place():
        print(excuse, flush=True)
    sbt("examples/writeClasspath", "spark/bundle")
    run("python", ROOT / "examples" / "demo.py", *arguments, cwd=None)


def marked(marker: str, *folders: str, also: str = "") -> list[str]:
    """Arguments that choose tests by a marker. Another stack could not even import the rest."""
    files = [file for folder in folders for file in sorted(ROOT.glob(f"tests/{folder}/test_*.py"))]
    chosen = [file for file in files if f"mark.{marker}" in file.read_text()]
    return [*(str(file.relative_to(ROOT)) for file in chosen), "-m", f"{marker} {also}"]


def quick() -> None:
    need_kernel()
    run("pytest", "-q", "-n", "auto", "--dist=loadfile", "-m", "not jvm and not slow")


def test(*arguments: str) -> None:
    need_kernel()
    if arguments:
        listing = [str(environment() / "pytest"), *arguments, "--collect-only", "-m", "jvm"]
        found = subprocess.run(listing, cwd=ROOT, env=variables("dev"), capture_output=True)
        if found.returncode != _NO_TESTS:
            sbt("stage")
        run("pytest", *_DURATIONS, *arguments)
        return
    build(["stage", "test"], environment)
    pytests(
        ("dev", ["--ignore=tests/spark", "-m", "not slow"]),
        ("dev", ["tests/spark"]),
        # A process holds one kind of Spark, so each kind gets its own.
        ("dev", ["tests/cluster", "--cluster=local-cluster"]),
    )


def test_slow() -> None:
    need_kernel()
    commands = [
        "stage",
        *(f"{jars}/writeClasspath" for jars in ("s3a", "hdfs")),
        "+publishScratch",
        "++2.12 spark/test",
    ]
    build(commands, partial(environment, "peers"), install_emulators)
    pytests(
        ("dev", ["tests/slow", "-m", "not builds"]),
        ("dev", marked("builds", "slow")),
        ("peers", ["tests/peers"]),
        ("dev", ["tests/cluster", "--cluster=connect"]),
        ("dev", marked("slow", "*")),
    )


def test_stacks() -> None:
    need_kernel()
    commands = ["stage", *(f"{jars}/writeClasspath" for jars in ("s3a35", "connect35", "spark35"))]
    commands += ["+spark/bundle"]
    build(commands, *(partial(environment, stack) for stack in STACKS), install_minio)
    # The Scala side of a cross-language test runs on the same Java and jars in every stack.
    libraries = marked("libraries", "*", also="and not jvm")
    pytests(
        *((stack, marked("spark_version", "spark")) for stack in ("oldest", "newest")),
        ("oldest", [*marked("spark_version", "cluster"), "--cluster=local-cluster"]),
        ("fabric", [*marked("spark_version", "cluster"), "--cluster=connect"]),
        *((stack, libraries) for stack in ("oldest", "newest")),
        ("oldest", [*marked("spark_version", "slow"), "-k", "minio"]),
        ("fabric", ["tests/stacks/scala_versions.py"]),
        ("fabric", ["tests/slow/test_memory.py"]),
        ("oldest", [_NO_KERNEL, "tests/format/test_compression.py", "-m", "not jvm"]),
    )


def test_kernel(*arguments: str) -> None:
    need_kernel()
    chosen = marked("kernel", "*", also="and not jvm")
    chosen += ["-k", "not ([twin] or [twin- or -twin- or -twin])"]
    # A sanitizer ends the process, so pytest must not hold back what it prints.
    options = ["-p", "support.sanitized", "--capture=sys", *_DURATIONS]
    run("pytest", *options, *chosen, *arguments, extra=kernels.build_sanitized())


def bench(name: str = "", *arguments: str) -> None:
    script = ROOT / "benchmarks" / f"{name}.py"
    if name not in (
        "epochs",
        "compression",
        "export",
        "load",
        "memory",
        "history",
        "update",
        "formats",
        "scaling",
    ):
        raise SystemExit(__doc__)
    need_kernel()
    if name == "formats":
        install_sagemaker()
    elif name in ("epochs", "compression", "export", "load"):
        sbt("stage", "s3a/writeClasspath")
    if name in ("epochs", "compression", "history", "update"):
        install_table_peers()
    if name == "load":
        install_mosaic()
    if name in ("compression", "history", "load"):
        install_minio()
    run("python", script, *arguments, env="peers" if name in ("load", "formats") else "dev")


def fuzz(seconds: str = "60", *chosen: str) -> None:
    need_kernel()
    # gcc's runtimes hide coverage from atheris. Its own finds a mutator only if that is preloaded.
    (packages,) = environment("fuzz").parent.glob("lib/*/site-packages")
    preloaded = [packages / "asan_with_fuzzer.so", *packages.glob("atheris/custom_mutator.*.so")]
    sanitizers = kernels.build_sanitized() | {"LD_PRELOAD": " ".join(map(str, preloaded))}
    targets = {"file": None, "manifest": None, "kernel": sanitizers, "shard": sanitizers}
    if not targets.keys() >= set(chosen):
        raise SystemExit(__doc__)
    for name in chosen or targets:
        limit = f"-max_total_time={seconds}"
        run("python", "tests/fuzz.py", name, limit, env="fuzz", extra=targets[name])


def docs() -> None:
    build(["scaladoc"], environment)
    run("zensical", "build", "--strict", "--config-file", gather_pages())
    # Zensical checks neither the links in docstrings nor those to examples and Scaladoc.
    site = BUILD / "site"
    pages = [
        *(site / f"{n}.html" for n in ("index", "CHANGELOG", "FORMAT")),
        *site.glob("docs/*.html"),
    ]
    run("lychee", "--offline", "--no-progress", "--include-fragments", *pages)
    print(f"Open {pages[0]}")


def lint_kernel() -> None:
    run("clang-format", "--dry-run", "--Werror", kernels.SOURCE)
    run("clang-tidy", "--quiet", kernels.SOURCE, "--", "-std=c11")
    kernels.check_warnings()


def lint() -> None:
    run("ruff", "check")
    run("ruff", "format", "--check")
    run("mypy")
    run("lint-imports")
    lint_kernel()
    build_released_jars()
    checks = ["scalafmtCheckAll", "scalafmtSbtCheck", "hdfs/scalafmtCheckAll", "Test/compile"]
    sbt(*checks, *(f"{module}/mimaReportBinaryIssues" for module in MODULES))


def format_code() -> None:
    run("ruff", "check", "--fix-only")
    run("ruff", "format")
    run("clang-format", "-i", kernels.SOURCE)
    sbt("scalafmtAll", "hdfs/scalafmtAll", "scalafmtSbt")


def wheel() -> None:
    run("hatchling", "build", "-t", "wheel", extra={"NDBRIDGE_ZIG": str(install_zig())})


def pin() -> None:
    for source in sorted((ROOT / "requirements").glob("*.in")):
        command = ["uv", "pip", "compile", "-q", "--no-header", "--no-annotate"]
        if source.stem in STACKS:  # one Python, and nothing to compile
            command += [f"--python-version={STACKS[source.stem].python}"]
            command += ["--only-binary=:all:", "--no-binary=pyspark"]
        else:
            command += ["--universal", "--python-version=3.11"]
        subprocess.run([*command, source, "-o", source.with_suffix(".txt")], check=True)


def main() -> None:
    commands = {
        "demo": demo,
        "quick": quick,
        "test": test,
        "test-slow": test_slow,
        "test-stacks": test_stacks,
        "test-kernel": test_kernel,
        "bench": bench,
        "fuzz": fuzz,
        "docs": docs,
        "lint": lint,
        "format": format_code,
        "wheel": wheel,
        "sbt": sbt,
        "pin": pin,
    }
    command = commands.get(sys.argv[1] if len(sys.argv) > 1 else "")
    if not callable(command):
        raise SystemExit(__doc__)
    try:
        command(*sys.argv[2:])
    except subprocess.CalledProcessError as failure:
        raise SystemExit(failure.returncode) from None


if __name__ == "__main__":
    main()
