package ndbridge.internal.dataset

import java.util.Arrays

import ndbridge.internal.arrays.{Bytes, BytesBuilder, Concat, Selection, Struct}

/** One rank's share of an epoch. */
final class BatchPlan(rows: Long, val settings: BatchSettings) {
  import settings.{dropLast, rank, size, start, worldSize}
  Settings.checkRange("start", start, 0, rows)

  private val stride = size.toLong * worldSize
  val steps: Long = (rows - start + (if (dropLast) 0 else stride - 1)) / stride

  /** The positions in the order that a step takes. */
  def span(step: Long): (Long, Long) = {
    val first = start + step * stride + rank.toLong * size
    (first, math.min(first + size, rows))
  }

}

/** Takes a plan's steps in rising order, and keeps one window of rows in memory at a time. */
final class Cursor(reader: Reader, plan: BatchPlan) {
  import plan.settings
  private val ReadAheadBytes = 16L << 20
  private lazy val order = settings.seed match {
    case Some(seed) => new ShuffledOrder(reader.rows, seed, settings.epoch, settings.window)
    case None =>
      new StoredOrder(reader.rows, math.max(settings.size.toLong, ReadAheadBytes / reader.rowBytes))
  }
  private var loaded = Option.empty[(Window, Struct)]

  /** The step's rows, and their numbers. */
  def take(step: Long): (Struct, Bytes) = {
    val (start, stop) = plan.span(step)
    val numbers = new BytesBuilder(8 * (stop - start))
    var tables = Vector.empty[Struct]
    var position = start
    while (position < stop) {
      val (window, table) = at(position)
      val until = math.min(stop, window.end)
      val from = (position - window.first).toInt
      val picks = Arrays.copyOfRange(window.picks, from, (until - window.first).toInt)
      tables :+= table.take(Selection.of(picks))
      Bytes.times(picks.length.toLong)(i => numbers.long(window.rows.rowAt(picks(i.toInt))))
      position = until
    }
    val rows = if (tables.isEmpty) reader.read(Nil, settings.columns) else Concat.tables(tables)
    (rows, numbers.result())
  }

  private def at(position: Long): (Window, Struct) = loaded.filter(position < _._1.end).getOrElse {
    loaded = None // lets go of the last window before fetching the next
    val window = order.windowAt(position)
    val next = window -> reader.read(window.rows.ranges, settings.columns)
    loaded = Some(next)
    next
  }
}
