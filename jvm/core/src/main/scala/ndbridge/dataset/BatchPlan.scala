package ndbridge.dataset

import java.util.Arrays

import ndbridge.NdbridgeException.invalid
import ndbridge.arrays.{Bytes, BytesBuilder, Concat, Selection, Struct}

/** One rank's share of an epoch. */
private[ndbridge] final case class BatchPlan(
    rows: Long,
    size: Int,
    columns: Seq[String],
    seed: Option[Long] = None,
    epoch: Long = 0,
    rank: Int = 0,
    worldSize: Int = 1,
    start: Long = 0,
    dropLast: Boolean = false,
    window: Int = 1 << 20,
    prefetch: Int = 2
) {
  check("the batch size", size.toLong, 1)
  check("epoch", epoch, 0)
  check("the world size", worldSize.toLong, 1)
  check("rank", rank.toLong, 0, worldSize - 1L)
  check("start", start, 0, rows)
  check("window", window.toLong, 1, 1L << 30)
  check("prefetch", prefetch.toLong, 0)

  private val stride = size.toLong * worldSize
  val steps: Long = (rows - start + (if (dropLast) 0 else stride - 1)) / stride

  /** The positions in the order that a step takes. */
  def span(step: Long): (Long, Long) = {
    val first = start + step * stride + rank.toLong * size
    (first, math.min(first + size, rows))
  }

  private def check(what: String, value: Long, low: Long, high: Long = Long.MaxValue): Unit =
    if (value < low || value > high)
      invalid(
        s"$what must be ${if (high == Long.MaxValue) s"at least $low" else s"from $low to $high"}, found $value"
      )
}

/** Takes a plan's steps in rising order, with one window in hand at a time. */
private[ndbridge] final class Cursor(reader: Reader, plan: BatchPlan) {
  private val ReadAheadBytes = 16L << 20
  private lazy val order = plan.seed match {
    case Some(seed) => new ShuffledOrder(reader.rows, seed, plan.epoch, plan.window)
    case None =>
      new StoredOrder(reader.rows, math.max(plan.size.toLong, ReadAheadBytes / reader.rowBytes))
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
      val picks = Arrays.copyOfRange(
        window.picks,
        (position - window.first).toInt,
        (until - window.first).toInt
      )
      tables :+= table.take(Selection.of(picks))
      Bytes.times(picks.length.toLong)(i => numbers.long(window.rows.rowAt(picks(i.toInt))))
      position = until
    }
    (
      if (tables.isEmpty) reader.read(Nil, plan.columns) else Concat.tables(tables),
      numbers.result()
    )
  }

  private def at(position: Long): (Window, Struct) = {
    if (!loaded.exists(position < _._1.end)) {
      loaded = None // lets go of the last window before fetching the next
      val window = order.windowAt(position)
      loaded = Some(window -> reader.read(window.rows.ranges, plan.columns))
    }
    loaded.get
  }
}
