package ndbridge.internal.arrays

/** Runs of rows to gather, in order. Their copies go into `room`. */
final class Selection(
    val starts: Array[Long],
    val lengths: Array[Long],
    val room: Room = Heap,
    val areSingle: Boolean = false // whether each run is known to be one row
) {
  val rows: Long = if (areSingle) starts.length.toLong else total

  private def total = {
    var sum = 0L
    var i = 0
    while (i < lengths.length) { sum += lengths(i); i += 1 }
    sum
  }

  def foreachRun(body: (Long, Long) => Unit): Unit = {
    var i = 0
    while (i < starts.length) {
      body(starts(i), lengths(i))
      i += 1
    }
  }

  /** Copies the selected rows of `rowBytes` each, still packed if they can be. */
  def copy(data: Bytes, rowBytes: Long): Bytes =
    data.packed.flatMap(words => words.take(this, (rowBytes / words.size).toInt)).getOrElse {
      val out = new BytesBuilder(rows * rowBytes, room)
      foreachRun((start, length) => out.append(data, start * rowBytes, length * rowBytes))
      out.result()
    }

  /** The selected rows' new offsets, and the selection of the items under them. */
  def through(offsets: Bytes): (Bytes, Selection) =
    through(Array(offsets), new Array(starts.length))

  /** New offsets and the items under them, where each run uses the offsets that `parts` names. */
  def through(offsets: Array[Bytes], parts: Array[Int]): (Bytes, Selection) = {
    val out = new BytesBuilder(8 * (rows + 1))
    val (itemStarts, itemLengths) = (new Array[Long](starts.length), new Array[Long](starts.length))
    var run = 0
    while (run < starts.length) { // a loop of its own, so that the CPU overlaps the cache misses
      itemStarts(run) = offsets(parts(run)).long(starts(run))
      run += 1
    }
    var total = 0L
    out.long(0)
    run = 0
    while (run < starts.length) {
      var row = starts(run)
      while (row < starts(run) + lengths(run)) {
        row += 1
        itemLengths(run) = offsets(parts(run)).long(row) - itemStarts(run)
        out.long(total + itemLengths(run))
      }
      total += itemLengths(run)
      run += 1
    }
    (out.result(), new Selection(itemStarts, itemLengths, room))
  }
}

object Selection {
  def of(rows: Array[Long], room: Room = Heap): Selection = {
    val ones = new Array[Long](rows.length)
    java.util.Arrays.fill(ones, 1L)
    new Selection(rows, ones, room, areSingle = true)
  }

  def where(flags: Bytes): Selection = {
    val rows = java.util.stream.LongStream.range(0, flags.size).filter(flags.byte(_) != 0)
    of(rows.toArray)
  }
}
