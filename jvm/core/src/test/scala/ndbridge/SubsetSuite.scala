package ndbridge

import java.nio.file.Files

import scala.jdk.CollectionConverters._
import ndbridge.internal.read.{Flags, ReadSettings, ReadView, Recipe}

import org.tensorflow.ndarray.{DoubleNdArray, NdArrays, StdArrays}

class SubsetSuite extends munit.FunSuite {
  private def write(options: WriteOptions, columns: (String, AnyRef)*) =
    NdDataset.write(Files.createTempDirectory("ndbridge"), columns.toMap, options.shardBytes(400))
  private def write(columns: (String, AnyRef)*): NdDataset = write(new WriteOptions, columns: _*)
  private def longs(values: Seq[Long]) = NdArrays.vectorOf(values: _*)
  private def masked(values: AnyRef, valid: Seq[Boolean]) =
    NdData.masked(values, NdArrays.vectorOf(valid: _*))
  private def ids(data: NdData) = (0L until data.rows).map(data.longs("id").getLong(_))
  private def ids(dataset: NdDataset): Seq[Long] = ids(dataset.slice(0, dataset.rows))

  private val all = 0L until 100
  private def days() = write(
    new WriteOptions().partitionBy("day"),
    "id" -> longs(all),
    "day" -> longs(all.map(_ / 25)),
    "odd" -> masked(longs(all), all.map(_ % 2 == 1))
  )

  test("subsets of subsets read the same rows in every way") {
    val dataset = days()
    val odd = dataset.filter("odd", ">", 50)
    val joined = NdDataset.concat(odd.subset(Array(-1L, 0L, 0L)), dataset.subset(20, 30), odd)
    val expected = Seq(99L, 51L, 51L) ++ (20L until 30) ++ (51L until 100 by 2)
    assertEquals(ids(joined), expected)
    assertEquals(ids(joined.take(Array(4L, 0L, -1L))), Seq(21L, 99L, 99L))
    assertEquals(ids(joined.filter("day", "=", 2)), expected.filter(_ / 25 == 2))
    assertEquals(ids(joined.subset(expected.map(_ < 25).toArray)), 20L until 25)
    for (batch <- joined.batches(7).shuffled(1).window(10))
      assertEquals(
        ids(batch),
        StdArrays.array1dCopyOf(Places.of(batch)).toVector.map(n => expected(n.toInt))
      )
    assertEquals(odd("odd").longs().getLong(0), 51L) // which refuses a column that can hold nulls
    intercept[NdbridgeException](joined("odd").longs())
    assertEquals(ids(joined.filter("id", "<", 0)), Nil)
  }

  test("a filter on a partition column opens no shard") {
    val dataset = days()
    for (shard <- dataset.reader.shards)
      Files.delete(java.nio.file.Paths.get(dataset.path, shard.path))
    val subsets = Seq(dataset, dataset.subset(10, 30), NdDataset.concat(dataset, dataset))
    assertEquals(subsets.map(_.filter("day", "=", 1).rows), Seq(25L, 5L, 50L))
  }

  test("wherever a filter goes, `in` takes a collection or an array") {
    val dataset = days()
    val kinds =
      Seq[Any](Seq(1, 3), Set(3L, 1L), 1 to 3 by 2, scala.collection.mutable.Buffer(1, 3)) ++
        Seq[Any](java.util.List.of(1, 3), java.util.Set.of(1, 3), Array(1, 3), Array(1.0, 3.0)) ++
        Seq[Any](Array[Byte](1, 3), Array[AnyRef](Int.box(1), BigInt(3)))
    val (odd, even) = all.partition(_ / 25 % 2 == 1)
    for (values <- kinds) {
      assertEquals(ids(dataset.filter("id", "in", values)), Seq(1L, 3L))
      val options = new OpenOptions().filter("day", "not in", values)
      assertEquals(ids(NdDataset.open(dataset.path, options)), even)
      assert(
        intercept[NdbridgeException](dataset.filter("id", "=", values)).getMessage.contains("'in'")
      )
    }
    assertEquals(dataset.filter("id", "in", Nil).rows, 0L)
    assertEquals(ids(NdDataset.delete(dataset.path, "day", "in", Array(0, 2))), odd)
    val replace = new WriteOptions().mode("replace").replaceWhere("day", "in", Seq(1, 2))
    assertEquals(ids(NdDataset.write(dataset.path, Nil, replace)), 75L until 100)
  }

  test("a java.sql.Date is its day, and a Timestamp its instant, in any time zone") {
    val dataset = write(
      "id" -> longs(0L to 2),
      "day" -> NdData.of(longs(0L to 2), "datetime64[D]"),
      "at" -> NdData.of(longs(0L to 2), "datetime64[ns]")
    )
    val usual = java.util.TimeZone.getDefault
    try
      for (zone <- Seq("Asia/Tokyo", "America/Denver")) {
        java.util.TimeZone.setDefault(java.util.TimeZone.getTimeZone(zone))
        val day = java.sql.Date.valueOf("1970-01-02")
        val at = java.sql.Timestamp.from(java.time.Instant.ofEpochSecond(0, 1))
        assertEquals(ids(dataset.filter("day", "in", Seq(day))), Seq(1L))
        assertEquals(ids(dataset.filter("at", "<=", at)), Seq(0L, 1L))
      }
    finally java.util.TimeZone.setDefault(usual)
  }

  test("keys go to the parts that the format gives") {
    def parts(keys: AnyRef) = {
      val rows = 0L until NdData.of(keys).rows
      val split = write("id" -> longs(rows), "key" -> keys).split(Array(0.5, 0.3, 0.2), 7, "key")
      rows.map(row => split.asScala.indexWhere(ids(_).contains(row))).mkString(" ")
    }
    val whole = masked(longs((0L to 7) ++ Seq(-1L, 0L)), (0 to 9).map(_ < 9))
    assertEquals(parts(whole), "2 0 2 1 2 0 0 1 1 0")
    assertEquals(
      parts(NdArrays.vectorOfObjects("", "a", "ab", "ba", "user 17", "é")),
      "2 0 1 2 2 2"
    )
    assertEquals(
      ids(write("id" -> longs(all)).subset(10, 18).split(Array(0.5, 0.3, 0.2), 7).get(0)),
      Seq(11L, 15L, 16L)
    )
  }

  test("a split is restored from its counts") {
    val (dataset, halves) = (write("id" -> longs(all)), Array(0.5, 0.5))
    def restored(recipe: Recipe => Recipe) =
      NdDataset.restored(
        recipe(Recipe.Opened(dataset.path, ReadSettings(), dataset.reader.manifest.seal)),
        ReadView()
      )
    val file = Files.createTempFile("ndbridge", ".ser")
    peer.Serialized.write(file.toString, dataset.split(halves, 3).get(1))
    assert(new String(Files.readAllBytes(file), "ISO-8859-1").contains("Flags$Drawn"))
    // Counting again would find all 100.
    assertEquals(restored(Recipe.Flagged(_, Flags.Drawn(0, 0, 1L << 53, Array(7)), None)).rows, 7L)
  }

  test("a long chain of slices and concats stays shallow") {
    val odd = days().filter("odd", ">", 0)
    val sliced = (1 to 20000).foldLeft(odd)((rows, _) => rows.subset(0, 40))
    assertEquals(ids(sliced), 1L until 80 by 2)
    val joined = (1 to 300).foldLeft(odd.subset(0, 0))((rows, _) => NdDataset.concat(rows, odd))
    assertEquals(ids(joined.take(Array(-1L, 51L))), Seq(99L, 3L))
  }

  test("what cannot be obeyed is refused") {
    val (dataset, other) = (days(), write("x" -> StdArrays.ndCopyOf(Array(Array(1.0)))))
    for (fractions <- Seq(Array(0.5), Array(1.5, -0.5), Array(Double.NaN), Array.empty[Double]))
      intercept[NdbridgeException](dataset.split(fractions, 0))
    intercept[SchemaException](other.split(Array(1.0), 0, "x"))
    intercept[SchemaException](NdDataset.concat(dataset, other))
    intercept[SchemaException](write("x" -> NdArrays.vectorOfObjects("a")).statistics("x"))
    intercept[NdbridgeException](NdDataset.concat())
    intercept[NdbridgeException](NdDataset.concat(dataset, days()).version)
    intercept[NdbridgeException](dataset.subset(Array(100L)))
    intercept[NdbridgeException](dataset.subset(Array(true)))
    intercept[NdbridgeException](dataset.subset(5, 101))
  }

  test("statistics skip nulls and NaN, and count absent entries as zeros") {
    def values(array: DoubleNdArray) = StdArrays.array1dCopyOf(array).mkString(" ")
    val entries = NdArrays.vectorOf(4.0, Double.NaN, -2.0, 9.0, Double.NaN, Double.NaN)
    val rows = NdData.sparse(longs(Seq(0, 3, 4, 6)), longs(Seq(0, 1, 3, 0, 1, 3)), entries, 4)
    val found = write("x" -> masked(rows, Seq(true, false, true))).statistics("x")
    assertEquals(StdArrays.array1dCopyOf(found.count()).toSeq, Seq(2L, 0L, 2L, 1L))
    assertEquals(
      Seq(found.mean(), found.std(), found.min(), found.max()).map(values),
      Seq("2.0 NaN 0.0 -2.0", "2.0 NaN 0.0 0.0", "0.0 NaN 0.0 -2.0", "4.0 NaN 0.0 -2.0")
    )
    val far = write("x" -> longs(all.map(_ % 2 + 1000000000L))).statistics("x")
    assertEqualsDouble(far.std().getDouble(0), 0.5, 1e-6)
  }
}
