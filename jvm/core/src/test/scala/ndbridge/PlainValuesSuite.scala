package ndbridge

import java.nio.file.Files

import scala.jdk.CollectionConverters._

import org.tensorflow.ndarray.StdArrays
import peer.Specs

class PlainValuesSuite extends munit.FunSuite {
  private def saved(value: Any): NdData = {
    val path = Files.createTempDirectory("ndbridge").resolve("x.safetensors")
    NdFile.save(path, value)
    NdFile.load(path)
  }
  private def form(data: NdData) = (data.kind, data.dtype, data.shape.asArray.toSeq)
  private def offsets(data: NdData) = StdArrays.array1dCopyOf(data.offsets()).toSeq

  test("primitive arrays of any rank are what ndarray makes of them") {
    val floats = Array(Array(Array(-0f, Float.NaN)), Array(Array(Float.MinPositiveValue, 4f)))
    val (ints, longs) = (Array(Array(1, 2), Array(3, 4)), Array(Long.MaxValue, -1L))
    val (doubles, shorts) = (Array(Array(0.1, 0.2)), Array[Short](-7, 8))
    val (bytes, flags) = (Array(Array[Byte](-1), Array[Byte](2)), Array(true, false, true))
    for (
      (plain, expected) <- Seq[(Any, Any)](
        floats -> StdArrays.ndCopyOf(floats),
        ints -> StdArrays.ndCopyOf(ints),
        longs -> StdArrays.ndCopyOf(longs),
        doubles -> StdArrays.ndCopyOf(doubles),
        shorts -> StdArrays.ndCopyOf(shorts),
        bytes -> StdArrays.ndCopyOf(bytes),
        flags -> StdArrays.ndCopyOf(flags)
      )
    ) {
      assertEquals(form(saved(plain)), form(NdData.of(expected)))
      assertEquals(
        Specs.describe(saved(plain)).get("values"),
        Specs.describe(NdData.of(expected)).get("values")
      )
    }
    assertEquals(form(saved(Array.emptyFloatArray)), ("dense", "float32", Seq(0L)))
    assertEquals(form(saved(Array.ofDim[Int](2, 0))), ("dense", "int32", Seq(2L, 0L)))
  }

  test("a long array is copied whole, and later changes do not show") {
    val values = Array.tabulate(3000000)(_.toDouble)
    val data = NdData.of(Array(values, values))
    values(0) = -1
    assertEquals(StdArrays.array2dCopyOf(data.doubles())(1).sum, 2999999.0 * 1500000)
  }

  test("strings and numbers") {
    val state = saved(
      Map[String, Any]("step" -> Long.MaxValue, "rate" -> 0.1f, "name" -> "é", "done" -> true)
    )
    assertEquals(state.longs("step").getLong(), Long.MaxValue)
    assertEquals(state.floats("rate").getFloat(), 0.1f)
    assertEquals(state.strings("name").getObject(), "é")
    assertEquals(state.booleans("done").getBoolean(), true)
    assertEquals(saved(BigDecimal("1.250")).decimals().getObject().toString, "1.250")
    assertEquals(
      saved(Array(Array("a", "b"), Array("c", "d"))).padded().strings().getObject(1, 0),
      "c"
    )
  }

  test("lists are columns, with nulls where an item is missing") {
    val table = Map[String, Any](
      "ids" -> Seq(Array(1L, 2L), Array.emptyLongArray, Array(3L)),
      "uneven" -> Array(Array(1f), null, Array(2f, 3f)),
      "even" -> List(Array(1), Array(2), Array(3)).asJava,
      "words" -> Seq(Seq("a"), Seq("b", "c"), Nil),
      "note" -> Array("a", null, ""),
      "n" -> Seq(Some(1), None, Some(3))
    )
    val dataset = NdDataset.write(Files.createTempDirectory("ndbridge"), table)
    assertEquals(offsets(dataset("ids")), Seq(0L, 2L, 2L, 3L))
    assertEquals(StdArrays.array1dCopyOf(dataset("ids").values().longs()).toSeq, Seq(1L, 2L, 3L))
    assertEquals(offsets(dataset("uneven").unmasked()), Seq(0L, 1L, 1L, 3L))
    assertEquals(dataset("even").kind, "list")
    assertEquals(dataset("words").values().strings().getObject(2), "c")
    for (name <- Seq("uneven", "note", "n"))
      assertEquals(StdArrays.array1dCopyOf(dataset(name).valid()).toSeq, Seq(true, false, true))
    assertEquals(dataset("n").unmasked().ints().getInt(2), 3)
  }

  test("a table that is empty, or has equally long lists, takes the types of the others") {
    def table(rows: Array[Long]*) = Map[String, Any](
      "id" -> rows.map(_.head),
      "ids" -> rows.toArray,
      "x" -> rows.map(_ => Array(1f, 2f)).toArray
    )
    val tables = Seq(table(), table(Array(1L), Array(2L, 3L)), table(), table(Array(4L)))
    val dataset = NdDataset.write(Files.createTempDirectory("ndbridge"), tables)
    assertEquals(offsets(dataset("ids")), Seq(0L, 1L, 3L, 4L))
    assertEquals(form(dataset("x")), ("dense", "float32", Seq(3L, 2L)))
  }

  test("a dtype takes integers of its size bit for bit, and casts all else") {
    assertEquals(NdData.of(Array[Byte](-1), "uint8").cast("int32").ints().getInt(0), 255)
    assertEquals(NdData.of(Array[Short](0x3c00), "float16").floats().getFloat(0), 1f)
    assertEquals(NdData.of(Array(1), ElementType.Float64).doubles().getDouble(0), 1.0)
    assertEquals(NdData.of(Seq(Array(1), Array(2, 3)), "int64").values().longs().getLong(2), 3L)
    val blobs = NdData.of(Array(Array[Byte](1, 2), Array[Byte](3, 4)), "bytes")
    assertEquals(blobs.binaries().getObject(1).toSeq, Seq[Byte](3, 4))
    assertEquals(NdData.of(Array("a"), "bytes").binaries().getObject(0).toSeq, Seq[Byte](97))
    assertEquals(NdData.of(Seq(BigDecimal("3.00")), "int64").longs().getLong(0), 3L)
    val day = NdData.of(Array(1L), "datetime64[D]")
    assertEquals(NdData.of(day, "datetime64[s]").longs().getLong(0), 86400L)
    intercept[NdbridgeException](NdData.of(Array(300), "uint8"))
    intercept[NdbridgeException](NdData.of(Array("a"), "int32"))
  }

  test("what cannot be stored is refused") {
    val values = Seq[Any](null, 'c', Array('c'), new Object, Array(new Object), BigInt(1), Set(1))
    for (value <- values) intercept[NdbridgeException](NdData.of(value))
    val mixed = Map("x" -> Seq[Any](1, "a"))
    intercept[NdbridgeException](NdDataset.write(Files.createTempDirectory("ndbridge"), mixed))
  }

  test("a map of equally long columns works as a batch does") {
    val table =
      NdData.of(Map[String, Any]("x" -> Array(Array(1, 2), Array(3, 4)), "y" -> Seq(5L, 6L)))
    assertEquals((table.rows, table.shape.size, table.valid().size), (2L, 2L, 2L))
    assertEquals(table.cast("float32").toFloatArray("y").toSeq, Seq(5f, 6f))
    assertEquals(table.item(-1).toIntArray("x").toSeq, Seq(3, 4))
    intercept[NdbridgeException](NdData.of(Map("x" -> Array(1), "y" -> Array(1, 2))).rows)
  }
}
