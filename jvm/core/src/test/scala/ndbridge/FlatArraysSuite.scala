package ndbridge

import java.nio.file.Files

import ndbridge.internal.arrays.{Bytes, DType, Dense}
import org.tensorflow.ndarray.NdArrays

class FlatArraysSuite extends munit.FunSuite {
  private def refused(words: String)(body: => Any): Unit = {
    val message = intercept[NdbridgeException](body).getMessage
    assert(message.contains(words), message)
  }

  private def sparse(width: Long) = {
    val (offsets, indices) = (NdArrays.vectorOf(0L, 1L, 2L), NdArrays.vectorOf(2L, 0L))
    NdData.sparse(offsets, indices, Array(7f, 8f), width)
  }

  for (compression <- Compression.values) test(s"each type, over shards, with $compression") {
    val numbers = Vector.tabulate(90000)(_ % 251 - 125)
    val matrix = NdData.of(numbers.grouped(3).map(_.toArray).toArray)
    val types = Seq("float64", "float32", "float16", "bfloat16", "int64", "int32", "int16", "int8")
    val flags = numbers.map(_ > 0)
    val table = types.map(dtype => dtype -> matrix.cast(dtype)).toMap +
      ("bool" -> NdData.of(flags.grouped(3).map(_.toArray).toArray))
    val options = new WriteOptions().shardBytes(1000000).compression(compression)
    val all = NdDataset.write(Files.createTempDirectory("ndbridge"), table, options).slice(1, 30000)
    val expected = numbers.drop(3)
    assert(all.toDoubleArray("float64").sameElements(expected.map(_.toDouble)))
    for (dtype <- Seq("float32", "float16", "bfloat16"))
      assert(all.toFloatArray(dtype).sameElements(expected.map(_.toFloat)), dtype)
    assert(all.toLongArray("int64").sameElements(expected.map(_.toLong)))
    assert(all.toIntArray("int32").sameElements(expected))
    assert(all.toShortArray("int16").sameElements(expected.map(_.toShort)))
    assert(all.toByteArray("int8").sameElements(expected.map(_.toByte)))
    assert(all.toBooleanArray("bool").sameElements(flags.drop(3)))
  }

  test("an element may lie in two pieces") {
    val bytes = Bytes.tabulate(2, 4)(_ - 2)
    val pieces = Bytes.concat(Seq(bytes.slice(0, 3), bytes.slice(3, 8)))
    assertEquals(NdData.wrap(Dense.flat(DType.Int32, pieces)).toIntArray().toSeq, Seq(-2, -1))
  }

  test("sparse rows, even lists, one value and no rows; the result is a copy") {
    assertEquals(sparse(3).toFloatArray().toSeq, Seq(0f, 0f, 7f, 8f, 0f, 0f))
    assertEquals(sparse(3).item(1).toFloatArray().toSeq, Seq(8f, 0f, 0f))
    assertEquals(NdData.of(Seq(Array(1L, 2L), Array(3L, 4L))).toLongArray().toSeq, 1L to 4L)
    assertEquals(NdData.of(0.5).toDoubleArray().toSeq, Seq(0.5))
    assertEquals(sparse(3).slice(0, 0).toFloatArray().length, 0)
    val bytes = NdData.of(Array[Byte](1))
    bytes.toByteArray()(0) = 2
    assertEquals(bytes.toByteArray().toSeq, Seq[Byte](1))
  }

  test("each refusal names what does work") {
    val table = NdData.of(
      Map[String, Any](
        "ids" -> Seq(Array(1, 2), Array(3)),
        "gaps" -> Seq(Some(1), None),
        "words" -> Seq("a", "b"),
        "pixels" -> NdData.of(Array[Byte](-1, 0), "uint8"),
        "x" -> Array(0.5, 1.0)
      )
    )
    refused("column 'ids': rows must be equally long")(table.toIntArray("ids"))
    refused("padded")(table.toIntArray("ids"))
    refused("padded")(table.ints("ids"))
    assertEquals(table("ids").padded().toIntArray().toSeq, Seq(1, 2, 3, 0))
    refused("Truncate")(table("ids").padded(1, 0))
    refused("valid and unmasked")(table.toIntArray("gaps"))
    refused("strings")(table.toByteArray("words"))
    refused("lists or vectors, found text")(table("words").lengths())
    refused("choose one by its name")(table.toFloatArray())
    refused("read it with toDoubleArray")(table.toFloatArray("x"))
    refused("""found uint8; convert it first with cast("float32")""")(table.floats("pixels"))
    assertEquals(table("pixels").cast("float32").toFloatArray().toSeq, Seq(255f, 0f))
    refused("cannot cast dense to text")(table("x").cast(ElementType.Text))
    refused("4294967296 elements are too many")(sparse(1L << 31).toFloatArray())
    val dense = new WriteOptions().layout("ids", Layout.DENSE)
    refused("keep the column ragged")(
      NdDataset.write(Files.createTempDirectory("ndbridge"), table, dense)
    )
  }
}
