package ndbridge

import java.io.{File, PrintWriter, StringWriter}
import java.util.spi.ToolProvider

/** The other modules have one internal package each, and the build keeps those above the core. */
class LayersSuite extends munit.FunSuite {
  private val layers = "ndbridge.internal" +:
    "arrays format stores table read epochs interop interop.csv"
      .split(" ")
      .toSeq
      .map("ndbridge.internal." + _)

  /** Each class of the core, with one of ours that it uses. A nested class counts as its owner. */
  private lazy val uses: Vector[(String, String)] = {
    val classes = new File(classOf[NdData].getProtectionDomain.getCodeSource.getLocation.toURI)
    val report = new StringWriter
    val (jdeps, out) = (ToolProvider.findFirst("jdeps").get, new PrintWriter(report, true))
    assertEquals(jdeps.run(out, out, "-verbose:class", "-filter:none", classes.getPath), 0, report)
    val Use = """(ndbridge\.[\w.]+)\S* +-> (ndbridge\.(?!shaded)[\w.]+)""".r
    Use.findAllMatchIn(report.toString).map(use => use.group(1) -> use.group(2)).toVector.distinct
  }

  private def packageOf(name: String) = name.take(name.lastIndexOf('.'))
  private def layerOf(name: String) = layers.indexOf(packageOf(name))

  test("an internal package uses only those listed before it") {
    assertEquals(uses.map(use => packageOf(use._1)).toSet, layers.toSet + "ndbridge")
    val upward = uses.filter { case (user, used) =>
      layerOf(user) >= 0 && layerOf(user) < layerOf(used)
    }
    assertEquals(upward, Vector.empty)
  }

  test("arrays and single files need nothing of datasets or other formats") {
    // `NdFile` shares these with datasets, and asks them only for a store's settings.
    val options = Set("ndbridge.OpenOptions", "ndbridge.WriteOptions")
    def reached(known: Set[String]): Set[String] = {
      val more = known ++ uses.collect { case (user, used) if known(user) => used } -- options
      if (more == known) known else reached(more)
    }
    val needed = reached(Set("ndbridge.NdData", "ndbridge.NdFile"))
    assert(needed("ndbridge.internal.format.Encoded"))
    val foreign = needed.filter { name =>
      layerOf(name) > layers.indexOf("ndbridge.internal.stores") ||
      name.matches("ndbridge\\.(NdDataset|Batch.*|(Csv|Idx|Npy|Npz)File)")
    }
    assertEquals(foreign, Set.empty[String])
  }
}
