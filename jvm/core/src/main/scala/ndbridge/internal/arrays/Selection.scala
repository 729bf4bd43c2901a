package ndbridge.internal.arrays

/** Runs of rows to gather, in order. */
final class Selection(val starts: Array[Long], val lengths: Array[Long]) {
  val rows: Long = {
    var sum = 0L
    foreachRun((_, length) => sum += length)
    sum
  }

  def foreachRun(body: (Long, Long) => Unit): Unit = {
    var i = 0
    while (i < starts.length) {
      body(starts(i), lengths(i))
      i += 1
    }
  }

  def copy(data: Bytes, rowBytes: Long): Bytes = {
    val out = new BytesBuilder(rows * rowBytes)
    foreachRun((start, length) => out.append(data, start * rowBytes, length * rowBytes))
    out.result()
  }

  /** The selected rows' new offsets, and the selection of the items under them. */
  def through(offsets: Bytes): (Bytes, Selection) = {
    val out = new BytesBuilder(8 * (rows + 1))
    val (itemStarts, itemLengths) = (new Array[Long](starts.length), new Array[Long](starts.length))
    var run = 0
    var total = 0L
    out.long(0)
    foreachRun { (start, length) =>
      val first = offsets.long(start)
      var row = start
      var end = first
      while (row < start + length) {
        row += 1
        end = offsets.long(row)
        out.long(total + end - first)
      }
      itemStarts(run) = first
      itemLengths(run) = end - first
      total += end - first
      run += 1
    }
    (out.result(), new Selection(itemStarts, itemLengths))
  }
}

object Selection {
  def of(rows: Array[Long]): Selection = {
    val ones = new Array[Long](rows.length)
    java.util.Arrays.fill(ones, 1L)
    new Selection(rows, ones)
  }

  /** The rows whose flag is true. */
  def where(flags: Bytes): Selection = {
    val rows = java.util.stream.LongStream.range(0, flags.size).filter(flags.byte(_) != 0)
    of(rows.toArray)
  }
}
