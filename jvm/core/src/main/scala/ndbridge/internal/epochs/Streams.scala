package ndbridge.internal.epochs

import ndbridge.internal.arrays.Bytes
import ndbridge.internal.read.Hashes.{hash, permutation}
import ndbridge.internal.read.RowRanges

/** One rank's part of the order in "Streams" of FORMAT.md. Its positions count only that rank's
  * rows, and its windows hold the same stretch of each of that rank's streams.
  */
sealed abstract class StreamOrder(rows: Long, streams: Int, settings: BatchSettings) extends Order {
  protected val own: Vector[Int] = (settings.rank until streams by settings.worldSize).toVector
  protected val shortest: Long = rows / streams
  protected val longer: Long = rows % streams

  /** Takes from the streams in turn, from their item `item` on. Each lists the rows of its blocks,
    * and gives them in the order that `shuffle` makes of its number and their count.
    */
  protected def woven(item: Long, blocks: Vector[Seq[(Long, Long)]])(
      shuffle: (Int, Int) => Array[Long]
  ): Window = {
    val ranges = RowRanges.joined(blocks.flatten)
    val (picks, turns) = (new Array[Long](Math.toIntExact(ranges.rows)), own.size)
    for (turn <- own.indices) {
      val listed = new RowRanges(blocks(turn))
      val order = shuffle(own(turn), listed.rows.toInt)
      Bytes.times(listed.rows) { i =>
        picks(i.toInt * turns + turn) = ranges.placeOf(listed.rowAt(order(i.toInt)))
      }
    }
    new Window(item * turns, ranges, picks)
  }
}

final class StoredStreams(rows: Long, streams: Int, settings: BatchSettings, readAhead: Long)
    extends StreamOrder(rows, streams, settings) {
  def windowAt(position: Long): Window = {
    val (item, items) = (position / own.size, math.max(1, readAhead / own.size))
    def start(stream: Int) = stream * shortest + math.min(stream.toLong, longer)
    val runs = own.map(i => Seq((start(i) + item, math.min(start(i) + item + items, start(i + 1)))))
    woven(item, runs)((_, count) => java.util.stream.LongStream.range(0, count.toLong).toArray)
  }
}

/** The shuffled order of a rank's streams. `bytes` is the size of the rows' shards. */
final class ShuffledStreams(
    rows: Long,
    streams: Int,
    settings: BatchSettings,
    key: Long,
    bytes: Long
) extends StreamOrder(rows, streams, settings) {
  private val blocks = {
    val rowBytes = Iterator.iterate(BigInt(1))(_ * 2).find(_ * math.max(rows, 1) >= bytes).get
    val fitting = ((1 << 28) / rowBytes).max(128).min(Order.MostWindowRows).toInt
    val window = (settings.window.getOrElse(fitting) + streams - 1L) / streams
    val worthRequests = (rowBytes * math.min(window, shortest)) >> 20
    val stripes =
      if (bytes <= (1L << 25)) Order.Stripes
      else worthRequests.max((Order.Stripes + streams - 1) / streams).min(Order.Stripes).toInt
    new Blocks(shortest, key, window, math.min(stripes.toLong, window).toInt)
  }

  def windowAt(position: Long): Window = {
    val number = blocks.windowAt(position / own.size)
    val numbers = blocks.of(number).zipWithIndex.filter { case ((start, stop), _) => start < stop }
    def listed(stream: Int) = {
      val dealt = numbers.map { case ((start, stop), stripe) =>
        val first = blocks.stripeStart(stripe)
        val turn = (stream + (hash(hash(key, 2), stripe.toLong) >>> 33)) % streams
        val shift = streams * first + turn * (blocks.stripeStart(stripe + 1) - first) - first
        (start + shift, stop + shift)
      }
      val extra = streams * shortest + stream
      if (number == blocks.windows - 1 && stream < longer) dealt :+ (extra -> (extra + 1))
      else dealt
    }
    woven(blocks.before(number), own.map(listed)) { (stream, count) =>
      permutation(hash(hash(key, 1), number.toLong * streams + stream), count)
    }
  }
}
