"""A user's own sbt project, which has the manual's code and gets the jars through their POMs."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import ndbridge as nb
from support.manual import blocks
from support.sides import LOCAL_SPARK, ROOT

pytestmark = pytest.mark.builds

# The first page brings a build of its own, for one Scala.
PAGES = [ROOT / "README.md", *(p for p in sorted(ROOT.glob("docs/*.md")) if p.stem != "quickstart")]
SESSION = "lazy val spark = org.apache.spark.sql.SparkSession.builder().getOrCreate()\n"


def before_spark(block):
    return re.split(r"(?m)^.*\bspark\.", block)[0]


def program(name, start, part):
    """Each page's blocks share their names."""
    pages = ("".join(map(part, blocks(page, "scala"))) for page in PAGES)
    body = "".join(f"locally {{\n{code}\n()\n}}\n" for code in pages)
    return f"object {name} {{\ndef main(arguments: Array[String]): Unit = {{\n{start}{body}}}\n}}\n"


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    repository = ROOT / ".build" / "maven"
    assert repository.exists(), "nothing is published; run ./dev sbt +publishScratch"
    folder = tmp_path_factory.mktemp("user")
    for name in ("project", "job"):
        (folder / name).mkdir()
    shutil.copy(ROOT / "project" / "build.properties", folder / "project")
    shutil.copy(Path(__file__).parent / "user" / "modules.sbt", folder)
    (build,) = (block for page in PAGES for block in blocks(page, "sbt"))
    ours = (ROOT / ".build" / "tensorflow.classpath").read_text()
    platform = re.search(r"tensorflow-core-native-[\d.]+-([\w-]+)\.jar", ours)[1]
    (folder / "build.sbt").write_text(build.replace("linux-x86_64", platform))
    (folder / "Trainer.scala").write_text(program("Trainer", "", before_spark))
    (folder / "job" / "Job.scala").write_text(program("Job", SESSION, str))
    arguments = [f"-Drelease={nb.__version__}", f"-Drepository={repository.as_uri()}"]
    arguments += ["all record job/record dotty/record", "++2.12.20!", "all record job/record"]
    start = "import sys, toolchain; toolchain.sbt(*sys.argv[2:], cwd=sys.argv[1])"
    quick = os.environ | {"JDK_JAVA_OPTIONS": "-XX:TieredStopAtLevel=1"}
    command = [sys.executable, "-c", start, folder, *arguments]
    subprocess.run(command, cwd=ROOT / "tools", env=quick, check=True)
    for module in (folder, folder / "job"):
        compile_with_scala_3(module, classpath(folder / "dotty", "2.13"))
    return folder


def compile_with_scala_3(module, compiler):
    jars = [jar for jar in compiler.split(os.pathsep) if re.search("scala3?-library", jar)]
    jars += [jar for jar in classpath(module, "2.13").split(os.pathsep) if jar.endswith(".jar")]
    (classes := module / "scala3").mkdir()
    path = os.pathsep.join([str(classes), *jars])
    run(
        "-cp",
        compiler,
        "dotty.tools.dotc.Main",
        "-cp",
        path,
        "-d",
        classes,
        *module.glob("*.scala"),
    )
    (module / "3.classpath").write_text(path)


def classpath(folder, scala):
    return (folder / f"{scala}.classpath").read_text()


def run(*arguments):
    return subprocess.check_output(["java", "-XX:TieredStopAtLevel=1", *arguments], text=True)


@pytest.fixture
def labels(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    labels = np.arange(40.0) % 2
    nb.write({"features": np.c_[np.arange(40), labels, np.full(40, 2)], "label": labels}, "train")
    return labels


@pytest.mark.parametrize("scala", ["2.12", "2.13", "3"])
def test_the_manual_trains_with_no_spark(project, labels, scala):
    path = classpath(project, scala)
    assert not re.search(r"kryo|org.apache.spark", path)
    assert str(ROOT / ".build" / "maven") in path
    run("-cp", path, "Trainer")
    assert (nb.open("predictions")["score"] > 0.5).tolist() == (labels == 1).tolist()


def test_the_manual_runs_on_spark_from_scala_3(project, labels):
    run(*LOCAL_SPARK, "-cp", classpath(project / "job", "3"), "Job")
    scored = nb.open("scored")
    assert (scored["score"] > 0.5).tolist() == (labels[scored["row"]] == 1).tolist()
    assert len(scored) == 40


def test_java_compiles_with_no_warning(project, tmp_path, monkeypatch):
    """The manual's Java is only compiled, since it names a bucket."""
    monkeypatch.chdir(tmp_path)
    code = "".join(f"{{\n{block}}}\n" for page in PAGES for block in blocks(page, "java"))
    method = f"void use(int rank, int worldSize, Object rows) {{\n{code}}}"
    Path("Manual.java").write_text(f"import ndbridge.*;\nclass Manual {{\n{method}\n}}\n")
    path = classpath(project, "2.13")
    sources = ["Manual.java", Path(__file__).parent / "user" / "User.java"]
    subprocess.run(["javac", "-Xlint:all", "-Werror", "-d", ".", "-cp", path, *sources], check=True)
    assert run("-cp", f".{os.pathsep}{path}", "User") == "3 3\n[2]\n[1]\n"


POM = """<project><modelVersion>4.0.0</modelVersion>
<groupId>user</groupId><artifactId>job</artifactId><version>1</version>
<repositories><repository><id>scratch</id><url>{repository}</url></repository></repositories>
<dependencies>{dependencies}</dependencies></project>"""
SPARK = """<dependency><groupId>org.apache.spark</groupId><artifactId>spark-sql_2.13</artifactId>
<version>4.0.1</version></dependency>"""


@pytest.mark.parametrize("step", [1, -1], ids=["ours first", "spark first"])
def test_maven_keeps_sparks_jackson_in_either_order(tmp_path, monkeypatch, step):
    monkeypatch.chdir(tmp_path)
    (ours,) = blocks(ROOT / "docs" / "jvm.md", "xml")
    repository, dependencies = ROOT / ".build" / "maven", "".join([ours, SPARK][::step])
    Path("pom.xml").write_text(
        POM.format(repository=repository.as_uri(), dependencies=dependencies)
    )
    # A repository of its own, in which no earlier build of this version can be found.
    shutil.copytree(repository, ROOT / ".build" / "m2", dirs_exist_ok=True)
    options = ["-q", "-B", f"-Dmaven.repo.local={ROOT / '.build' / 'm2'}", "-Dmdep.outputFile=path"]
    subprocess.run(["mvn", *options, "dependency:build-classpath"], check=True)
    path = Path("path").read_text()
    assert set(re.findall(r"jackson-(?:core|databind)-(2[\d.]+)\.jar", path)) == {"2.18.2"}
    program = Path(__file__).parent / "user" / "Job.java"
    assert run(*LOCAL_SPARK, "-cp", path, program).endswith("3 2\n")
