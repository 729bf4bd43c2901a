package ndbridge

import java.nio.file.Files
import java.util.concurrent.ConcurrentLinkedQueue

import scala.jdk.CollectionConverters._

import org.tensorflow.ndarray.{NdArrays, StdArrays}

/** Calls that could give a wrong result without a word. */
class MisuseSuite extends munit.FunSuite {
  for (prefetch <- Seq(0, 2)) test(s"threads share one iterator, with prefetch $prefetch") {
    val rows = 0L until 20000
    val table = Map("n" -> NdArrays.vectorOf(rows: _*))
    val dataset = NdDataset.write(Files.createTempDirectory("ndbridge"), table)
    val batches = dataset.batches(2).shuffled(1).window(500).prefetch(prefetch).iterator()
    val seen = new ConcurrentLinkedQueue[Long]
    val threads = Seq.fill(4)(
      new Thread(() =>
        batches.foreach(b => StdArrays.array1dCopyOf(b.longs("n")).foreach(seen.add))
      )
    )
    threads.foreach(_.start())
    threads.foreach(_.join())
    assertEquals(seen.asScala.toVector.sorted, rows.toVector)
  }

  test("a decimal is never taken for an integer, nor an integer for a decimal") {
    for (dtype <- Seq("decimal(18,2)", "decimal(20,2)")) {
      val five = NdData.of(NdArrays.vectorOf(5L), dtype)
      assertEquals(five.decimals().getObject(0).toString, "5.00")
      assert(intercept[NdbridgeException](five.longs()).getMessage.contains("decimals"))
      assertEquals(five.cast("int64").longs().getLong(0), 5L)
    }
  }

  test("a bucket needs its module, and a folder takes no storage options") {
    val options = new OpenOptions().storageOption("region", "here")
    for (path <- Seq("s3://bucket/train", "s3a://bucket/train", "train")) {
      val message = intercept[NdbridgeException](NdDataset.open(path, options)).getMessage
      assert(message.contains("ndbridge-s3"), message)
    }
  }

  test("a path with an unknown scheme is no local folder") {
    val table = Map("n" -> NdArrays.vectorOf(1L))
    assert(
      intercept[NdbridgeException](NdDataset.write("dbfs:/x", table)).getMessage.contains("dbfs")
    )
    val missing = intercept[NdbridgeException](NdDataset.open("~/no such dataset")).getMessage
    assert(missing.contains(sys.props("user.home") + "/no such dataset"), missing)
  }
}
