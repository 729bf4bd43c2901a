package ndbridge.internal.read

import java.util.stream.IntStream

import ndbridge.internal.Errors.unsupported
import ndbridge.internal.arrays.Bytes

/** Rising ranges of row numbers, laid end to end. */
final class RowRanges(val ranges: Seq[(Long, Long)]) {
  private val starts = ranges.map(_._1).toArray
  private val before =
    ranges.scanLeft(0L) { case (rows, (start, stop)) => rows + stop - start }.toArray

  def rows: Long = before.last

  def placeOf(row: Long): Long = {
    val range = Bytes.floor(starts, row)
    before(range) + row - starts(range)
  }

  def rowAt(place: Long): Long = {
    val range = Bytes.floor(before, place)
    starts(range) + place - before(range)
  }

  def numbers: Array[Long] = {
    if (rows > Int.MaxValue - 8)
      unsupported(s"one read copies fewer than 2^31 rows, found $rows; use slice or batches")
    val all = new Array[Long](rows.toInt)
    for (((start, stop), at) <- ranges.zip(before))
      Bytes.times(stop - start)(i => all((at + i).toInt) = start + i)
    all
  }

  /** Cuts the ranges at the parts' `bounds`, and gives each part's number and a range within it. */
  def within(bounds: Array[Long]): Vector[(Int, (Long, Long))] = for {
    (start, stop) <- ranges.toVector if start < stop
    part <- Bytes.floor(bounds, start) to Bytes.floor(bounds, stop - 1)
    first = bounds(part)
    end = math.min(stop, bounds(part + 1)) if first < end
  } yield part -> (math.max(start, first) - first -> (end - first))
}

object RowRanges {
  def apply(start: Long, stop: Long): RowRanges = new RowRanges(Seq(start -> stop))

  /** Sorts blocks of rows into ranges, and merges those that touch. */
  def joined(blocks: Seq[(Long, Long)]): RowRanges = new RowRanges(
    blocks.filter(b => b._1 < b._2).sortBy(-_._1).foldLeft(List.empty[(Long, Long)]) {
      case ((next, end) :: rest, (start, stop)) if stop == next => (start, end) :: rest
      case (rest, block) => block :: rest
    }
  )

  /** Ranges that hold these rows, and the rows between any two that are at most `gap` apart. */
  def covering(sorted: Array[Long], gap: Long): RowRanges = {
    val breaks = IntStream
      .rangeClosed(0, sorted.length)
      .filter(i => i == 0 || i == sorted.length || sorted(i) - sorted(i - 1) > gap)
      .toArray
    new RowRanges(
      breaks.indices.drop(1).map(i => (sorted(breaks(i - 1)), sorted(breaks(i) - 1) + 1))
    )
  }
}
