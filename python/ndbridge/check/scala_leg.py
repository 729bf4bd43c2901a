"""Copies a dataset through NdArrays, in a JVM of its own: the wheel's jar on PySpark's Scala."""

import os
import shutil
from pathlib import Path

from ..errors import EngineError
from ..spark import jvm_engine
from ..spark.failures import own_errors


def copy_through_ndarrays(source: str, destination: str) -> None:
    """Copies a dataset by way of Scala's NdArrays. Raises `EngineError` if no JVM can run it."""
    from py4j.java_gateway import GatewayParameters, JavaGateway, launch_gateway

    java, bridge, classpath = _find_jvm()
    try:
        port, token, process = launch_gateway(
            jarpath=bridge,
            classpath=classpath,
            java_path=java,
            die_on_exit=True,
            enable_auth=True,
            return_proc=True,
        )
    except (OSError, ValueError) as error:
        raise EngineError(f"Java did not start: {error}") from error
    gateway = JavaGateway(gateway_parameters=GatewayParameters(port=port, auth_token=token))
    try:
        version = gateway.jvm.System.getProperty("java.specification.version")
        if float(version) < 11:
            raise EngineError(f"it needs Java 11, found {version}")
        with own_errors():
            gateway.jvm.ndbridge.internal.RoundTrip.copy(source, destination)
    finally:
        gateway.shutdown()
        process.kill()
        process.wait()


def _find_jvm() -> tuple[str, str, str]:
    """The java command, py4j's jar, and the class path."""
    import pyspark

    home = Path(os.environ.get("SPARK_HOME") or Path(pyspark.__file__).parent)
    jars = sorted([*home.glob("jars/scala-library-*"), *home.glob("jars/py4j-*")])
    if len(jars) != 2:
        raise EngineError("this PySpark has no jars, so there is no Scala here")
    bridge, scala = jars
    ours = jvm_engine.JARS / f"ndbridge_{scala.name.split('-')[2][:4]}.jar"
    if not ours.exists():
        raise EngineError("ndbridge was built without its jars")
    java = shutil.which("java", path=f"{os.environ.get('JAVA_HOME')}/bin") or shutil.which("java")
    if java is None:
        raise EngineError("there is no java command")
    jackson = [
        jar
        for part in ("core", "databind", "annotations")
        for jar in home.glob(f"jars/jackson-{part}-2*")
    ]
    return java, str(bridge), os.pathsep.join(map(str, [ours, scala, *jackson]))
