package benchmarks

import java.nio.{ByteBuffer, ByteOrder}
import java.nio.channels.FileChannel
import java.nio.file.{Path, Paths}

import scala.util.Using

import ndbridge.NdDataset
import ndbridge.tensorflow.BatchTensors

/** The Scala part of `./dev bench load`, which prepares the folder. Prints median seconds as JSON. */
object Load {
  val Rows = 400000
  val Width = 256
  val BatchSize = 1024

  def main(arguments: Array[String]): Unit = {
    val (folder, repeats) = (Paths.get(arguments(0)), arguments(1).toInt)
    val mapped = mapValues(folder.resolve("dense.npy"))
    val ours = Seq(8, 400).map { shards =>
      val batches = NdDataset.open(folder.resolve(s"dense-$shards")).batches(BatchSize).shuffled(0)
      s"$shards shards" -> { () =>
        for (batch <- batches) Using.resource(new BatchTensors(batch))(_.dense("x"))
      }
    }
    val records = new TfRecords(folder.resolve("dense.tfrecord"), mapped)
    Timing.race(("bare loop" -> (() => copyRows(mapped))) +: ours, repeats)
    // These take seconds, and would keep the others too far apart for a fair ratio.
    val slow = Seq[(String, () => Unit)](
      "TFRecord, unshuffled" -> (() => records.read()),
      "parquet-java, unshuffled" -> (() => ParquetColumn.read(folder.resolve("dense.parquet")))
    )
    Timing.race(slow, math.min(repeats, 3))
  }

  private def mapValues(npy: Path): ByteBuffer = Using.resource(FileChannel.open(npy)) { channel =>
    val size = 4L * Rows * Width
    channel
      .map(FileChannel.MapMode.READ_ONLY, channel.size - size, size)
      .order(ByteOrder.LITTLE_ENDIAN)
  }

  /** Shuffles, and copies each row into one reused array. It makes no Tensor. */
  private def copyRows(values: ByteBuffer): Unit = {
    val (order, random, batch) = (
      Array.range(0, Rows),
      new java.util.SplittableRandom(0),
      new Array[Byte](4 * BatchSize * Width)
    )
    for (i <- 0 until Rows) {
      val other = random.nextInt(i + 1)
      order(i) = order(other)
      order(other) = i
    }
    for (i <- 0 until Rows)
      values.get(4 * Width * order(i), batch, 4 * Width * (i % BatchSize), 4 * Width)
  }
}
