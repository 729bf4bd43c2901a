package ndbridge

import java.nio.file.Files

import scala.util.Using

import ndbridge.tensorflow.{BatchTensors, Tensors}
import org.tensorflow.ndarray._
import org.tensorflow.types._

class TensorsSuite extends munit.FunSuite {
  private def mapped(value: AnyRef): NdData = {
    val path = Files.createTempFile("ndbridge", ".safetensors")
    NdFile.save(path, value)
    NdFile.load(path)
  }

  private def doubles(data: NdData) = StdArrays.array1dCopyOf(data.cast("float64").doubles()).toSeq

  for (compression <- Compression.values) test(s"wide rows reach a tensor, with $compression") {
    val rows = Array.tabulate(900, 500)((row, column) => 500f * row + column)
    val options = new WriteOptions().shardBytes(300000).compression(compression)
    val table = Map("x" -> StdArrays.ndCopyOf(rows))
    val dataset = NdDataset.write(Files.createTempDirectory("ndbridge"), table, options)
    // The batches outlive their windows, and the second lies in both.
    for (batch <- dataset.batches(400).shuffled(1).window(450).iterator().toVector) {
      val expected = StdArrays.array1dCopyOf(batch.rowNumbers()).map(row => rows(row.toInt))
      def check(found: FloatNdArray) =
        assert(StdArrays.array2dCopyOf(found).corresponds(expected)(java.util.Arrays.equals))
      Using.resource(Tensors.dense(batch("x"), classOf[TFloat32]))(check)
      check(batch.floats("x"))
    }
  }

  test("a tensor has the type that is asked for, or is refused") {
    val table = NdData.of(Map("ids" -> Seq(Array(7L, 9L), Array.emptyLongArray, Array(8L))))
    Using.resource(new BatchTensors(table)) { tensors =>
      val ids = tensors.sparse("ids", classOf[TInt64])
      assertEquals(StdArrays.array1dCopyOf(ids.values).toSeq, Seq(7L, 9L, 8L))
      assertEquals(StdArrays.array2dCopyOf(ids.indices).flatten.toSeq, Seq(0L, 0L, 0L, 1L, 2L, 0L))
      assertEquals(StdArrays.array1dCopyOf(ids.denseShape).toSeq, Seq(3L, 2L))
      assertEquals(tensors.dense(Array(Array(0.5f)), classOf[TFloat32]).getFloat(0, 0), 0.5f)
      assertEquals(tensors.dense(0.5f, classOf[TFloat32]).getFloat(), 0.5f)
      val error = intercept[SchemaException](tensors.sparse("ids", classOf[TInt32]))
      assert(error.getMessage.contains("'ids': expected TInt32, found TInt64"), error.getMessage)
      intercept[SchemaException](tensors.dense(Array(1), classOf[TFloat32]))
    }
  }

  for (
    (dtype, tensorType, back) <- Seq(
      ("uint8", classOf[TUint8], "uint8"),
      ("uint16", classOf[TUint16], "uint16"),
      ("int16", classOf[TInt32], "int32"),
      ("int32", classOf[TInt32], "int32"),
      ("uint32", classOf[TInt64], "int64"),
      ("int64", classOf[TInt64], "int64"),
      ("uint64", classOf[TInt64], "int64"),
      ("float16", classOf[TFloat16], "float16"),
      ("bfloat16", classOf[TBfloat16], "bfloat16"),
      ("float32", classOf[TFloat32], "float32"),
      ("float64", classOf[TFloat64], "float64")
    )
  ) test(s"$dtype becomes ${tensorType.getSimpleName}, and comes back") {
    Using.resource(Tensors.dense(mapped(NdData.of(NdArrays.vectorOf(0.0, 1.0, 200.0), dtype)))) {
      tensor =>
        assert(tensorType.isInstance(tensor))
        for (data <- Seq(Tensors.toData(tensor), mapped(tensor))) {
          assertEquals(data.dtype, back)
          assertEquals(doubles(data), Seq(0.0, 1.0, 200.0))
        }
    }
  }

  test("uint8 images reach a tensor as they are, or as floats") {
    val idx = Array[Byte](0, 0, 8, 3, 0, 0, 0, 1, 0, 0, 0, 1, 0, 0, 0, 3, 0, 51, -1)
    val images = IdxFile.load(new java.io.ByteArrayInputStream(idx))
    Using.resource(Tensors.dense(images, classOf[TUint8])) { pixels =>
      assertEquals(pixels.shape, Shape.of(1, 1, 3))
      assertEquals(Tensors.toData(pixels).cast("int32").toIntArray().toSeq, Seq(0, 51, 255))
    }
    Using.resource(Tensors.dense(images.cast("float32"), classOf[TFloat32])) { floats =>
      assertEquals(floats.getFloat(0, 0, 2), 255f)
    }
    val error = intercept[SchemaException](Tensors.dense(images, classOf[TFloat32]))
    assert(error.getMessage.contains("""cast("float32")"""), error.getMessage)
  }

  test("a refusal names what gives a tensor") {
    def refusal(value: Any) = intercept[NdbridgeException](Tensors.dense(value)).getMessage
    for (uneven <- Seq(Seq(Array(1), Array(2, 3)), Seq(Seq("a"), Seq("b", "c"))))
      assert(refusal(uneven).contains("padded()"), refusal(uneven))
    assert(refusal(Map("x" -> Array(1))).contains("['x']; choose one"))
  }

  test("a closed tensor is refused, and never read") {
    val folder = Files.createTempDirectory("ndbridge")
    val sparse = NdArrays.sparseOf(
      StdArrays.ndCopyOf(Array(Array(0L, 1L))),
      NdArrays.vectorOf(1f),
      Shape.of(1, 2)
    )
    val tensors = Seq(TFloat32.vectorOf(1f), TString.vectorOf("a"), Tensors.sparse(sparse))
    for (tensor <- tensors) {
      tensor.close()
      val uses = Seq[() => Any](
        () => NdData.of(tensor),
        () => Tensors.toData(tensor),
        () => NdFile.save(folder.resolve("file"), tensor),
        () => NdDataset.write(folder.resolve("data"), Map("x" -> tensor))
      )
      for (use <- uses) assert(intercept[NdbridgeException](use()).getMessage.contains("closed"))
    }
  }

  test("a TString keeps bytes that are not UTF-8") {
    val bytes = Array[Byte](-1, 65)
    Using.resource(TString.tensorOfBytes(NdArrays.vectorOfObjects(bytes))) { tensor =>
      for (data <- Seq(NdData.of(tensor), mapped(tensor), Tensors.toData(tensor)))
        assertEquals((data.dtype, data.binaries().getObject(0).toSeq), ("text", bytes.toSeq))
    }
  }

  test("an unsigned tensor is cast by its values") {
    Using.resource(TUint8.vectorOf(200.toByte)) { tensor =>
      assertEquals(NdData.of(tensor, "int32").ints().getInt(0), 200)
    }
  }

  test("widening keeps the sign and the high bit, and refuses what cannot fit") {
    Using.resource(Tensors.dense(NdArrays.vectorOf(Array[Byte](-3): _*)))(t =>
      assertEquals(t.asInstanceOf[TInt32].getInt(0), -3)
    )
    Using.resource(Tensors.dense(NdData.of(NdArrays.vectorOf(Array(-1): _*), "uint32"))) { tensor =>
      assertEquals(tensor.asInstanceOf[TInt64].getLong(0), 4294967295L)
    }
    intercept[NdbridgeException](
      Tensors.dense(NdData.of(NdArrays.vectorOf(Array(-1L): _*), "uint64"))
    )
  }

  test("a large mapped array, booleans, a scalar and an empty array") {
    val values = Array.tabulate(300, 500)((i, j) => i * 500f + j)
    Using.resource(Tensors.dense(mapped(StdArrays.ndCopyOf(values))).asInstanceOf[TFloat32]) {
      tensor =>
        assertEquals(StdArrays.array2dCopyOf(tensor).flatten.toSeq, values.flatten.toSeq)
    }
    Using.resource(Tensors.dense(NdArrays.vectorOf(true, false)).asInstanceOf[TBool]) { tensor =>
      assertEquals(
        StdArrays.array1dCopyOf(Tensors.toData(tensor).booleans()).toSeq,
        Seq(true, false)
      )
    }
    Using.resource(Tensors.dense(NdArrays.scalarOf(7L)))(t =>
      assertEquals(Tensors.toData(t).longs().getLong(), 7L)
    )
    Using.resource(Tensors.dense(NdArrays.ofFloats(Shape.of(0, 3)))) { tensor =>
      assertEquals(Tensors.toData(tensor).shape.asArray.toSeq, Seq(0L, 3L))
    }
  }

  test("strings keep their bytes") {
    for (texts <- Seq(Seq("", "a\u0000b", "🙂" * 40), Nil))
      Using.resource(
        Tensors.dense(
          NdArrays
            .ofObjects(classOf[String], Shape.of(texts.size.toLong))
            .copyFrom(buffer.DataBuffers.ofObjects(texts: _*))
        )
      ) { tensor =>
        for (data <- Seq(Tensors.toData(tensor), mapped(tensor)))
          assertEquals(
            texts.indices.map(i => data.strings().getObject(i.toLong)): Seq[String],
            texts
          )
      }
  }

  test("sparse rows become the three parts of a SparseTensor, and come back") {
    val rows = NdData.sparse(
      NdArrays.vectorOf(0L, 0L, 2L),
      NdArrays.vectorOf(1L, 4L),
      NdArrays.vectorOf(2f, 3f),
      5
    )
    Using.resource(Tensors.sparse(rows)) { tensor =>
      assertEquals(
        StdArrays.array2dCopyOf(tensor.indices).map(_.toSeq).toSeq,
        Seq(Seq(1L, 1L), Seq(1L, 4L))
      )
      assertEquals(StdArrays.array1dCopyOf(tensor.denseShape).toSeq, Seq(2L, 5L))
      assertEquals(Tensors.toData(tensor).sparseFloats().getFloat(1, 4), 3f)
    }
  }

  test("the package holds only the API") {
    assertEquals(Classes.beside(Tensors.getClass), Set("BatchTensors", "Tensors", "TfRecordFile"))
  }

  test("several columns are no tensor, but their stack is") {
    val table = Map("a" -> Array(1f, 2f), "b" -> Array(3f, 4f))
    assert(
      intercept[NdbridgeException](Tensors.dense(table)).getMessage.contains("OpenOptions.stack")
    )
    val path = NdDataset.write(java.nio.file.Files.createTempDirectory("stack"), table).path
    val dataset = NdDataset.open(path, new OpenOptions().stack("x", java.util.List.of("b", "a")))
    val tensor = Tensors.dense(dataset.batches(2).iterator().next()("x"))
    assertEquals(Tensors.toData(tensor).toFloatArray().toSeq, Seq(3f, 1f, 4f, 2f))
    tensor.close()
  }
}
