package ndbridge

import java.io.{File, PrintWriter, StringWriter}
import java.util.spi.ToolProvider

/** The other modules have one internal package each, and the build keeps those above the core. */
class LayersSuite extends munit.FunSuite {
  private val layers = "ndbridge.internal" +:
    "arrays format dataset stores table read epochs interop interop.csv"
      .split(" ")
      .toSeq
      .map("ndbridge.internal." + _)

  test("an internal package uses only those listed before it") {
    val classes = new File(classOf[NdData].getProtectionDomain.getCodeSource.getLocation.toURI)
    val report = new StringWriter
    val (jdeps, out) = (ToolProvider.findFirst("jdeps").get, new PrintWriter(report, true))
    assertEquals(jdeps.run(out, out, "-verbose:class", classes.getPath), 0, report)
    val Use = """(ndbridge\.internal\S*)\.(\S+) +-> (ndbridge\.internal\S*)\.(\S+)""".r
    val uses = Use.findAllMatchIn(report.toString).toVector
    assertEquals(uses.flatMap(use => Seq(use.group(1), use.group(3))).toSet, layers.toSet)
    val upward = uses.filter(use => layers.indexOf(use.group(1)) < layers.indexOf(use.group(3)))
    assertEquals(upward.map(_.matched), Vector.empty)
  }
}
