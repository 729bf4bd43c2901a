package ndbridge

import java.nio.file.Files

import ndbridge.internal.epochs.{BatchSettings, ShuffledStreams}
import ndbridge.internal.read.Hashes
import org.tensorflow.ndarray.{NdArrays, StdArrays}

class StreamsSuite extends munit.FunSuite {
  private def dataset(rows: Long) = NdDataset.write(
    Files.createTempDirectory("ndbridge"),
    Map("n" -> NdArrays.vectorOf(0L until rows: _*))
  )
  private def rows(batches: Iterator[Batch]) =
    batches.flatMap(batch => (0L until batch.rows).map(batch.longs("n").getLong(_))).toVector
  private def start(batches: Batches) =
    StdArrays.array1dCopyOf(batches.iterator().next().longs("n")).mkString(" ")

  test("the orders are those that the format gives") {
    assertEquals(start(dataset(10).batches(10).streams(3)), "0 4 7 1 5 8 2 6 9 3")
    assertEquals(start(dataset(10).batches(10).streams(3).shuffled(0)), "0 7 4 9 1 8 6 3 2 5")
    assertEquals(
      start(dataset(1003).batches(10).streams(4).shuffled(7).epoch(3).window(300)),
      "988 472 639 627 835 940 309 22 77 98"
    )
    val (settings, key) =
      (BatchSettings(1, Nil, window = Some(4096)), Hashes.hash(Hashes.hash(0, -1), 1))
    val window = new ShuffledStreams(10000, 8, settings, key, 40100000).windowAt(0)
    assertEquals(
      window.picks.take(10).map(window.rows.rowAt).mkString(" "),
      "4912 7898 8133 4301 3436 3513 8981 963 6251 7902"
    )
  }

  for (count <- Seq(5L, 204L)) test(s"a run over $count rows resumes under another world size") {
    val plain = dataset(count).batches(3).streams(12)
    for (batches <- Seq(plain, plain.shuffled(1).window(50).epoch(2)); steps <- Seq(0, 1, 7)) {
      val stopped = (0 until 4).map(batches.rank(_, 4).start(1).iterator())
      val before =
        rows(batches.iterator()).take(1) ++ stopped.flatMap(rank => rows(rank.take(steps)))
      assertEquals(stopped.map(_.start).toSet, Set(math.min(count, 1L + 12 * steps)))
      val resumed = batches.epoch(stopped.head.epoch).start(stopped.head.start)
      val after = (0 until 3).flatMap(rank => rows(resumed.rank(rank, 3).iterator()))
      assertEquals((before ++ after).sorted, (0L until count).toVector)
    }
  }

  test("streams are from 1 to 65,536") {
    val batches = dataset(1).batches(1)
    for (count <- Seq(0, 65537)) intercept[NdbridgeException](batches.streams(count))
  }
}
