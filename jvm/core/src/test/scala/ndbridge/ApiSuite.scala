package ndbridge

import java.nio.charset.StandardCharsets.ISO_8859_1
import java.nio.file.{Files, Paths}

import ndbridge.internal.{RoundTrip, TaskErrors}
import org.tensorflow.ndarray.{NdArrays, StdArrays}

class ApiSuite extends munit.FunSuite {
  private def folder() = Files.createTempDirectory("ndbridge")
  private val table = NdData.of(Map("n" -> NdData.of(NdArrays.vectorOf(5L, 6L, 7L))))
  private val append = new WriteOptions().mode(WriteMode.APPEND)

  test("the package holds only the API") {
    val api = "Batch BatchIterator Batches ElementType Layout NdData NdDataset NdFile NpyFile " +
      "ColumnSchema Compression OpenOptions Revision SchemaMode Statistics Truncate WriteMode " +
      "WriteOptions CsvFile CsvOptions IdxFile NpzFile"
    val errors =
      "Conflict Damaged Ndbridge NewerFormat Schema Store".split(" ").map(_ + "Exception")
    assertEquals(
      Classes.beside(classOf[NdData]),
      (api.split(" ") ++ errors).toSet + "SerializedData"
    )
  }

  test("no public class mentions Kryo, which a user's compiler does not have") {
    val classes = Paths.get(classOf[NdData].getResource("NdData.class").toURI).getParent
    for (file <- classes.toFile.listFiles if file.isFile)
      assert(!Files.readString(file.toPath, ISO_8859_1).contains("esotericsoftware"), file)
  }

  test("negative row numbers count from the end") {
    val dataset = NdDataset.write(folder(), table)
    assertEquals(
      StdArrays.array1dCopyOf(dataset.take(Array(-1L, 1L, -3L)).longs("n")).toSeq,
      Seq(7L, 6L, 5L)
    )
    assertEquals(dataset("n").item(-1).longs().getLong(), 7L)
    intercept[NdbridgeException](dataset.take(Array(-4L)))
    intercept[NdbridgeException](dataset("n").item(-4))
  }

  test("errors have kinds") {
    val path = folder()
    intercept[StoreException](NdDataset.open(path))
    val dataset = NdDataset.write(path, table, append.commitId("first"))
    intercept[StoreException](NdDataset.write(path, table))
    intercept[SchemaException](dataset("absent"))
    intercept[SchemaException](
      NdDataset.write(path, Map("n" -> NdArrays.vectorOfObjects("a")), append)
    )
    intercept[SchemaException](NdDataset.write(path, Map("other" -> table("n")), append))
    NdDataset.write(path, Seq(table, table), new WriteOptions().mode(WriteMode.OVERWRITE))
    intercept[ConflictException](NdDataset.write(path, table, append.commitId("first")))
    intercept[DamagedException](NdFile.load(Files.write(path.resolve("short"), Array[Byte](1))))
  }

  test("an error keeps its kind on the way to Python or to the driver") {
    val sent = intercept[RuntimeException](RoundTrip.copy(folder().toString, folder().toString))
    assert(
      sent.getMessage.startsWith("""ndbridge error {"kind":"NotFound","message":"there is no""")
    )
    intercept[StoreException](TaskErrors.receive(throw new Exception(sent)))
  }
}
