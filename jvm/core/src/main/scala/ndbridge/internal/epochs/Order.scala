package ndbridge.internal.epochs

import java.util.stream.LongStream

import ndbridge.internal.arrays.Bytes
import ndbridge.internal.read.Hashes.{hash, permutation}
import ndbridge.internal.read.{RowRanges, Rows}

/** Part of an epoch, from position `first` until `end`. Each pick is an index into `rows`. */
final class Window(val first: Long, val rows: RowRanges, val picks: Array[Long]) {
  val end: Long = first + picks.length
}

/** The order of rows in an epoch: see "Batch order" in FORMAT.md. */
trait Order {
  def windowAt(position: Long): Window
}

object Order {
  val MostWindowRows: Int = 1 << 20
  val Stripes = 128
  private val MostWindowBytes = BigInt(512) << 20

  def defaultWindow(source: Rows): Int = {
    val fitting = MostWindowBytes * source.rowsOfShards / math.max(source.bytes, 1)
    if (fitting >= math.min(source.rows, MostWindowRows.toLong)) MostWindowRows
    else fitting.max(1).toInt
  }
}

final class StoredOrder(rows: Long, readAhead: Long) extends Order {
  def windowAt(position: Long): Window = {
    val stop = math.min(rows, position + readAhead)
    new Window(position, RowRanges(position, stop), LongStream.range(0, stop - position).toArray)
  }
}

final class ShuffledOrder(rows: Long, key: Long, window: Int) extends Order {
  private val blocks = new Blocks(rows, key, window.toLong, math.min(Order.Stripes, window))

  def windowAt(position: Long): Window = {
    val number = blocks.windowAt(position)
    val ranges = RowRanges.joined(blocks.of(number))
    val picks = permutation(hash(hash(key, 1), number.toLong), ranges.rows.toInt)
    new Window(blocks.before(number), ranges, picks)
  }
}

/** Cuts the numbers below `count` into stripes of blocks, and deals each window one of each. */
final class Blocks(count: Long, key: Long, window: Long, stripes: Int) {
  val windows: Int = Math.toIntExact(math.max(1, (count + window - 1) / window))
  private val dealt =
    Vector.tabulate(stripes)(s => permutation(hash(hash(key, 0), s.toLong), windows))

  /** How many numbers the windows before each hold. */
  val before: Array[Long] =
    (0 until windows).scanLeft(0L)(_ + of(_).map(b => b._2 - b._1).sum).toArray

  def windowAt(position: Long): Int = math.min(Bytes.floor(before, position), windows - 1)

  def of(window: Int): Vector[(Long, Long)] = Vector.tabulate(stripes) { stripe =>
    val block = stripe.toLong * windows + dealt(stripe)(window)
    (blockStart(block), blockStart(block + 1))
  }

  def stripeStart(stripe: Int): Long = blockStart(stripe.toLong * windows)

  private def blockStart(block: Long) = {
    val all = windows.toLong * stripes
    block * (count / all) + math.min(block, count % all)
  }
}
