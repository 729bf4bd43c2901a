package ndbridge

import java.io._
import java.nio.{ByteBuffer, FloatBuffer, ReadOnlyBufferException}
import java.nio.file.Files

import org.tensorflow.ndarray._
import org.tensorflow.ndarray.buffer.DataBuffers
import org.tensorflow.ndarray.index.Indices

class NdFileSuite extends munit.FunSuite {
  private def again(value: AnyRef): NdData = {
    val out = new ByteArrayOutputStream
    NdFile.save(out, value)
    NdFile.load(new ByteArrayInputStream(out.toByteArray))
  }

  private def rows(array: FloatNdArray) = StdArrays.array2dCopyOf(array).map(_.toSeq).toSeq
  private def grid = StdArrays.ndCopyOf(Array.tabulate(3, 4)((i, j) => 4f * i + j))
  private def refused(text: String)(body: => Any) = {
    val message = intercept[NdbridgeException](body).getMessage
    assert(message.contains(text), message)
  }
  private def sparse(at: Seq[(Long, Long)], values: Float*) = NdArrays.sparseOf(
    StdArrays.ndCopyOf(at.map { case (row, column) => Array(row, column) }.toArray),
    NdArrays.vectorOf(values: _*),
    Shape.of(2, 3)
  )

  test("a saved array loads as a read-only view that outlives an overwrite") {
    val path = Files.createTempDirectory("ndbridge").resolve("x.safetensors")
    NdFile.save(path, grid)
    val view = NdFile.load(path).floats()
    NdFile.save(path.toString, NdArrays.scalarOf(1L))
    assertEquals(rows(view)(2), Seq(8f, 9f, 10f, 11f))
    intercept[ReadOnlyBufferException](view.setFloat(0f, 0, 0))
    assertEquals(NdFile.load(path).longs().getLong(), 1L)
  }

  test("a name that suggests another format is refused") {
    val folder = Files.createTempDirectory("ndbridge")
    val names = Seq("w.npy" -> "NpyFile", "W.NPZ" -> "NpzFile", "w.Csv" -> "CsvFile") ++
      Seq("w.tsv.gz" -> "CsvFile", "w.tfrecords" -> "TfRecordFile", "w.idx" -> "IdxFile") ++
      Seq("t10k-images-idx3-ubyte" -> "IdxFile", "w.parquet" -> "convert")
    for ((name, writer) <- names; path = folder.resolve(name)) {
      val error = intercept[NdbridgeException](NdFile.save(path, grid))
      assert(error.getMessage.contains(writer) && !java.nio.file.Files.exists(path), name)
    }
    for (name <- Seq("w.safetensors", "npy", "w.npy.safetensors"))
      NdFile.save(folder.resolve(name), grid)
    intercept[NdbridgeException](NpyFile.save(folder.resolve("w.csv"), grid))
  }

  test("an option that a call cannot obey is refused, and so is a bucket's URL as a Path") {
    val path = Files.createTempDirectory("ndbridge").resolve("x").toString
    val (writing, reading, day) = (new WriteOptions, new OpenOptions, java.time.Duration.ofDays(1))
    refused("takes only")(NdFile.save(path, grid, writing.mode("append")))
    refused("takes only")(NdDataset.vacuum(path, day, true, writing.compression("zstd")))
    refused("takes only")(NdDataset.delete(path, writing.ifVersion(1), "day", "=", 1))
    for (options <- Seq(reading.version(1), reading.version("v"), reading.dtype("x", "int8")))
      refused("takes only")(NdFile.load(path, options))
    refused("no effect")(NdFile.save(path, grid, writing.storageOption("region", "here")))
    refused("no effect")(NdFile.load(path, reading.storageOption("region", "here")))
    refused("no effect")(NdDataset.write(path, Map("x" -> grid), writing.storageOption("a", "b")))
    val url = java.nio.file.Paths.get("s3://bucket/x")
    refused("as a String")(NdFile.save(url, grid))
    refused("as a String")(NdDataset.write(url, Map("x" -> grid)))
    refused("ndbridge-s3 on the classpath")(NdFile.save("s3://bucket/x", grid))
  }

  test("slices of every kind save what they show") {
    val mapped = again(grid).floats()
    for (array <- Seq(grid, mapped)) {
      def saved(indices: index.Index*) = rows(again(array.slice(indices: _*)).floats())
      assertEquals(saved(Indices.range(1, 3), Indices.range(1, 3)), Seq(Seq(5f, 6f), Seq(9f, 10f)))
      assertEquals(saved(Indices.sliceFrom(2)), Seq(Seq(8f, 9f, 10f, 11f)))
      assertEquals(
        saved(Indices.flip, Indices.seq(3, 0)),
        Seq(Seq(11f, 8f), Seq(7f, 4f), Seq(3f, 0f))
      )
      assertEquals(saved(Indices.at(1), Indices.newAxis), Seq(Seq(4f, 5f, 6f, 7f)))
      assertEquals(StdArrays.array1dCopyOf(again(array.get(1)).floats()).toSeq, Seq(4f, 5f, 6f, 7f))
      val column = again(array.slice(Indices.all, Indices.at(2))).floats()
      assertEquals(StdArrays.array1dCopyOf(column).toSeq, Seq(2f, 6f, 10f))
    }
  }

  test("a read-only buffer that is larger than the shape, and has a position") {
    val buffer = FloatBuffer.wrap(Array(1f, 2f, 3f, 4f, 5f)).position(2).asReadOnlyBuffer
    val array = NdArrays.wrap(Shape.of(2, 2), DataBuffers.of(buffer))
    assertEquals(rows(again(array).floats()), Seq(Seq(1f, 2f), Seq(3f, 4f)))
  }

  test("an array longer than one copying step") {
    val values = Array.tabulate(100003)(_.toLong * 3)
    assertEquals(
      StdArrays.array1dCopyOf(again(NdArrays.vectorOf(values: _*)).longs()).toSeq,
      values.toSeq
    )
  }

  test("a sparse array is sorted, and stays sparse") {
    val data = again(sparse(Seq(1L -> 2L, 0L -> 1L), 7f, -0f))
    assertEquals(data.kind, "sparse")
    assertEquals(data.sparseFloats().getFloat(1, 2), 7f)
    assertEquals(1 / data.floats().getFloat(0, 1), Float.NegativeInfinity)
    assertEquals(StdArrays.array1dCopyOf(data.offsets()).toSeq, Seq(0L, 1L, 2L))
    assertEquals(StdArrays.array1dCopyOf(data.indices()).toSeq, Seq(1L, 2L))
  }

  test("a slice of a sparse array, and one whose default is not zero") {
    val array = sparse(Seq(0L -> 1L, 1L -> 2L), 5f, 7f)
    assertEquals(StdArrays.array1dCopyOf(again(array.get(1)).floats()).toSeq, Seq(0f, 0f, 7f))
    val ones = NdArrays.sparseOf(array.getIndices, array.getValues, 1f, array.shape)
    assertEquals(rows(again(ones).floats()), Seq(Seq(1f, 5f, 1f), Seq(1f, 1f, 7f)))
  }

  test("a sparse array with no clear meaning is refused") {
    refused("two values at one position")(again(sparse(Seq(0L -> 1L, 0L -> 1L), 1f, 2f)))
    refused("outside the shape")(again(sparse(Seq(0L -> 3L), 1f)))
  }

  test("a width past 2^31 is read by its parts, and never densified") {
    val offsets = NdArrays.vectorOf(0L, 1L)
    val data = again(
      NdData.sparse(
        offsets,
        NdArrays.vectorOf(Array(1L << 39): _*),
        NdArrays.vectorOf(2.5),
        1L << 40
      )
    )
    assertEquals(data.indices().getLong(0), 1L << 39)
    assertEquals(data.values().doubles().getDouble(0), 2.5)
    refused("8796093022208 bytes")(data.doubles())
    refused("2^31")(data.sparseDoubles())
  }

  test("the wrong accessor says how to cast") {
    val data = again(Map("x" -> NdArrays.vectorOf(0.1)))
    refused(
      """column 'x': expected float32, found float64; read it with doubles, or convert it first with cast("float32")"""
    )(data.floats("x"))
    assertEquals(data("x").cast("float32").floats().getFloat(0), 0.1f)
    refused("there is no column 'y'; the columns are ['x']")(data.floats("y"))
  }

  test("half floats widen exactly, and round to nearest") {
    val data = NdData.of(NdArrays.vectorOf(0.1f), "bfloat16")
    assertEquals(again(data).floats().getFloat(0), 0.10009765625f)
    assertEquals(again(data.cast("float16")).floats().getFloat(0), 0.10009765625f)
  }

  test("nulls must be asked for, and text is never altered") {
    val data = again(NdArrays.vectorOfObjects("a", null))
    refused("valid and unmasked")(data.strings())
    assertEquals(StdArrays.array1dCopyOf(data.valid()).toSeq, Seq(true, false))
    assertEquals(data.unmasked().strings().getObject(0), "a")
    refused("lone surrogate")(again(NdArrays.vectorOfObjects(0xd800.toChar.toString)))
    val invalid = NdData.of(NdArrays.scalarOfObject(Array[Byte](-1)), "text")
    refused("not UTF-8")(invalid.strings())
    refused("nothing is serialized")(again(NdArrays.vectorOfObjects(new java.util.Date)))
  }

  test("NdData survives Java serialization") {
    val out = new ByteArrayOutputStream
    new ObjectOutputStream(out).writeObject(NdData.of(Map("grid" -> grid)))
    val read = new ObjectInputStream(new ByteArrayInputStream(out.toByteArray)).readObject
    assertEquals(rows(read.asInstanceOf[NdData].floats("grid")), rows(grid))
  }

  test("a buffer loads from its position, at any alignment") {
    val out = new ByteArrayOutputStream
    out.write(Array[Byte](9, 9, 9))
    NdFile.save(out, grid)
    assertEquals(
      rows(NdFile.load(ByteBuffer.wrap(out.toByteArray).position(3)).floats()),
      rows(grid)
    )
  }

  test("a whole column is one view over its shards") {
    val folder = Files.createTempDirectory("ndbridge")
    val dataset = NdDataset.write(
      folder,
      Seq(Map("x" -> grid), Map("x" -> grid)),
      new WriteOptions().shardBytes(40)
    )
    assertEquals(folder.resolve("shards").toFile.list.length, 3)
    assertEquals(rows(dataset("x").floats()), rows(grid) ++ rows(grid))
    assertEquals(rows(again(dataset("x").floats()).floats()), rows(grid) ++ rows(grid))
    refused("row 6 is outside")(dataset.take(Array(6L)))
  }

  test("core runs with neither Spark nor TensorFlow's native library") {
    intercept[ClassNotFoundException](Class.forName("org.tensorflow.Tensor"))
    intercept[ClassNotFoundException](Class.forName("org.apache.spark.SparkConf"))
  }
}
