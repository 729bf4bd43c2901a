package ndbridge

import java.nio.file.{Files, Path}
import java.time.Duration

import ndbridge.internal.format._
import ndbridge.internal.stores.LocalStore
import ndbridge.internal.table.{Log, Manifest, Versions}
import org.tensorflow.ndarray.NdArrays

class FeaturesSuite extends munit.FunSuite {
  private val table = Map("n" -> NdArrays.vectorOf(1, 2))
  private val (squeezed, locks) = (Feature("squeezed", "", Readers), Feature("locks", "", Writers))

  private def knowing[A](features: Feature*)(body: => A): A = {
    val before = Features.table
    Features.table = before ++ features
    try body
    finally Features.table = before
  }

  /** Appends rows as a later release would, whose shards use these features. */
  private def append(folder: Path, features: Feature*): Manifest = {
    val store = new LocalStore(folder, durable = false)
    val last = NdDataset.write(store, table, new WriteOptions().mode("append")).reader.manifest
    val declared = Features.declare(last.document, features.toSet)
    val next = new Manifest(Json.updated(declared, "version" -> (last.version + 1)), last.log)
    assert(store.putIfAbsent(Versions.path(next.version), Log.seal(next.document)))
    next
  }

  private def actions(folder: Path) = Seq[(String, () => Any)](
    "read" -> (() => NdDataset.open(folder).verify()),
    "vacuum" -> (() => NdDataset.vacuum(folder, Duration.ZERO, true)),
    "append" -> (() => NdDataset.write(folder, table, new WriteOptions().mode("append"))),
    "overwrite" -> (() => NdDataset.write(folder, table, new WriteOptions().mode("overwrite")))
  )

  for (feature <- Seq(squeezed, locks))
    test(s"a ${feature.neededBy.name} feature is refused until it is in the table") {
      val folder = Files.createTempDirectory("ndbridge")
      knowing(feature)(append(folder, feature))
      for ((name, action) <- actions(folder))
        if (name == "read" && feature == locks) action()
        else assert(intercept[NewerFormatException](action()).getMessage.contains(feature.name))
      knowing(feature)(actions(folder).foreach(_._2()))
    }

  test("an append keeps the features and adds its own, and an overwrite starts anew") {
    def named(manifest: Manifest): Seq[Seq[String]] =
      Seq(Readers, Writers).map(role => Json.list(manifest.document, role.key).map(_.asText))
    val folder = Files.createTempDirectory("ndbridge")
    knowing(squeezed, locks) {
      assertEquals(named(append(folder)), Seq.fill(2)(Seq.empty[String]))
      assertEquals(named(append(folder, locks)), Seq(Nil, Seq("locks")))
      assertEquals(named(append(folder, squeezed)), Seq(Seq("squeezed"), Seq("locks", "squeezed")))
      assertEquals(named(append(folder, locks)), Seq(Seq("squeezed"), Seq("locks", "squeezed")))
      val fresh = NdDataset.write(folder, table, new WriteOptions().mode(WriteMode.OVERWRITE))
      assertEquals(named(fresh.reader.manifest), Seq.fill(2)(Seq.empty[String]))
    }
  }
}
