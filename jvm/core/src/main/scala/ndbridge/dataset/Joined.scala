package ndbridge.dataset

import ndbridge.arrays.Bytes.floor

/** Rising ranges of row numbers, laid end to end. */
private[ndbridge] final class Joined(val ranges: Seq[(Long, Long)]) {
  private val starts = ranges.map(_._1).toArray
  private val before =
    ranges.scanLeft(0L) { case (rows, (start, stop)) => rows + stop - start }.toArray

  def placeOf(row: Long): Long = {
    val range = floor(starts, row)
    before(range) + row - starts(range)
  }

  def rowAt(place: Long): Long = {
    val range = floor(before, place)
    starts(range) + place - before(range)
  }
}
