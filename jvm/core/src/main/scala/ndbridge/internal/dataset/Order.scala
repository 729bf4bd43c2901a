package ndbridge.internal.dataset

import java.util.Arrays

import ndbridge.internal.arrays.Bytes

/** Part of an epoch, from position `first` until `end`. Each pick is an index into `rows`. */
final class Window(val first: Long, val rows: RowRanges, val picks: Array[Long]) {
  val end: Long = first + picks.length
}

/** The order of rows in an epoch: see "Batch order" in FORMAT.md. */
trait Order {
  def windowAt(position: Long): Window
}

final class StoredOrder(rows: Long, readAhead: Long) extends Order {
  def windowAt(position: Long): Window = {
    val stop = math.min(rows, position + readAhead)
    val picks = java.util.stream.LongStream.range(0, stop - position).toArray
    new Window(position, new RowRanges(Seq(position -> stop)), picks)
  }
}

final class ShuffledOrder(rows: Long, seed: Long, epoch: Long, window: Int) extends Order {
  private val key = hash(hash(0, seed), epoch)
  private val windows = Math.toIntExact(math.max(1, (rows + window - 1) / window))
  private val stripes = math.min(128, window)
  private val dealt =
    Vector.tabulate(stripes)(s => permutation(hash(hash(key, 0), s.toLong), windows))
  private val firsts =
    (0 until windows).scanLeft(0L)(_ + blocks(_).map(b => b._2 - b._1).sum).toArray

  def windowAt(position: Long): Window = {
    val number = Bytes.floor(firsts, position)
    val ranges = blocks(number).foldRight(List.empty[(Long, Long)]) {
      case ((start, stop), (next, end) :: rest) if stop == next =>
        (start, end) :: rest // read as one
      case (block, rest) => block :: rest
    }
    val picks =
      permutation(hash(hash(key, 1), number.toLong), (firsts(number + 1) - firsts(number)).toInt)
    new Window(firsts(number), new RowRanges(ranges), picks)
  }

  private def blocks(number: Int): Seq[(Long, Long)] = {
    val count = windows.toLong * stripes
    def start(block: Long) = block * (rows / count) + math.min(block, rows % count)
    (0 until stripes)
      .map(s => s.toLong * windows + dealt(s)(number))
      .map(b => (start(b), start(b + 1)))
  }

  /** SplitMix64. */
  private def hash(key: Long, number: Long): Long = {
    var z = key + (number + 1) * 0x9e3779b97f4a7c15L
    z = (z ^ (z >>> 30)) * 0xbf58476d1ce4e5b9L
    z = (z ^ (z >>> 27)) * 0x94d049bb133111ebL
    z ^ (z >>> 31)
  }

  // Each number is packed into the low bits of its hash, so that one array of longs is sorted.
  private def permutation(key: Long, count: Int): Array[Long] = {
    // Hashes are spread evenly, so dealing them into buckets leaves little to sort.
    val buckets = count / 16 + 1
    def bucketOf(hashed: Long) = ((hashed >>> 33) * buckets >>> 31).toInt
    val bounds = new Array[Int](buckets + 1)
    Bytes.times(count.toLong)(i => bounds(bucketOf(hash(key, i))) += 1)
    for (bucket <- 1 to buckets) bounds(bucket) += bounds(bucket - 1)
    val packed = new Array[Long](count)
    Bytes.times(count.toLong) { i =>
      val hashed = hash(key, i)
      bounds(bucketOf(hashed)) -= 1
      packed(bounds(bucketOf(hashed))) = (hashed >>> 33 << 32) | i
    }
    for (bucket <- 0 until buckets) Arrays.sort(packed, bounds(bucket), bounds(bucket + 1))
    Arrays.setAll(packed, (i: Int) => packed(i) & 0xffffffffL)
    packed
  }
}

/** Rising ranges of row numbers, laid end to end. */
final class RowRanges(val ranges: Seq[(Long, Long)]) {
  private val starts = ranges.map(_._1).toArray
  private val before =
    ranges.scanLeft(0L) { case (rows, (start, stop)) => rows + stop - start }.toArray

  def placeOf(row: Long): Long = {
    val range = Bytes.floor(starts, row)
    before(range) + row - starts(range)
  }

  def rowAt(place: Long): Long = {
    val range = Bytes.floor(before, place)
    starts(range) + place - before(range)
  }
}
