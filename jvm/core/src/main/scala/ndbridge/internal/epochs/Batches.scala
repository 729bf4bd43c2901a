package ndbridge.internal.epochs

import java.util.Arrays
import java.util.concurrent.Future

import ndbridge.internal.read.{Loaded, RowRanges, Rows}
import ndbridge.internal.{Errors, Threads}
import ndbridge.internal.arrays.{Bytes, Concat, Struct}
import ndbridge.internal.read.Hashes.hash

/** One rank's share of an epoch. */
final class BatchPlan(source: Rows, val settings: BatchSettings) {
  import settings.{dropLast, rank, size, start, streams, worldSize}
  import source.rows
  Errors.checkRange("start", start, 0, rows)

  private val ReadAheadBytes = 16L << 20
  private val stride = size.toLong * worldSize
  val steps: Long = (rows - start + (if (dropLast) 0 else stride - 1)) / stride

  /** The rows that all ranks have taken after this many steps. */
  def reached(step: Long): Long = math.min(rows, start + step * stride)

  /** The positions in `order` that a step takes. */
  def span(step: Long): (Long, Long) =
    if (streams.isEmpty) {
      val first = start + step * stride + rank.toLong * size
      (math.min(first, rows), math.min(first + size, rows))
    } else (ownPositionsBefore(reached(step)), ownPositionsBefore(reached(step + 1)))

  /** Counts this rank's positions before this one. Only differences of the result have meaning. */
  def takenBefore(position: Long): Long =
    if (streams.nonEmpty) position
    else {
      val within = (position - start) % stride - rank.toLong * size
      (position - start) / stride * size + math.max(0, math.min(within, size.toLong))
    }

  /** The window's picks that belong to this rank, from one of its positions on. */
  def picks(window: Window, position: Long): Array[Long] = {
    val count = (takenBefore(window.end) - takenBefore(position)).toInt
    if (count == window.picks.length) window.picks
    else {
      val own = new Array[Long](count)
      var from = position - window.first
      var at = 0
      while (at < count) {
        val left =
          if (streams.nonEmpty) count.toLong else size - (takenBefore(position) + at) % size
        val length = math.min(left, (count - at).toLong).toInt
        System.arraycopy(window.picks, from.toInt, own, at, length)
        from += length + stride - size
        at += length
      }
      own
    }
  }

  def order: Order = {
    def readAhead = math.max(size.toLong, ReadAheadBytes / source.rowBytes)
    (settings.seed.map(seed => hash(hash(0, seed), settings.epoch)), streams) match {
      case (None, None) => new StoredOrder(rows, readAhead)
      case (None, Some(count)) => new StoredStreams(rows, count, settings, readAhead)
      case (Some(key), Some(count)) => new ShuffledStreams(rows, count, settings, key, source.bytes)
      case (Some(key), None) =>
        if (settings.window.isEmpty) warnOfLargeWindow()
        new ShuffledOrder(rows, key, settings.window.getOrElse(Order.DefaultWindow))
    }
  }

  private def ownPositionsBefore(position: Long) = (position - rank + worldSize - 1) / worldSize

  private def warnOfLargeWindow(): Unit = for (fitting <- source.cachedRows)
    if (fitting < math.min(rows, Order.DefaultWindow.toLong))
      Errors.warn(
        "the default window is larger than cacheBytes, and is fetched whole before its first " +
          s"batch; use streams, or window(${math.max(fitting, 1)})"
      )
}

/** The steps of one or more epochs, counted through. Only the first epoch begins at `start`. */
final class Run(source: Rows, val settings: BatchSettings) {
  private val first = new BatchPlan(source, settings)
  private val whole = planOfLaterEpoch(1).steps
  private val epochs = settings.epochs.fold(1L)(_ - settings.epoch)
  val steps: Long = if (epochs < 1) 0 else first.steps + Math.multiplyExact(epochs - 1, whole)

  /** The epoch that a step is in, and its number there. */
  def locate(step: Long): (BatchPlan, Long) =
    if (step < first.steps) (first, step)
    else (planOfLaterEpoch(1 + (step - first.steps) / whole), (step - first.steps) % whole)

  /** The epoch and start from which a run goes on after this many steps. */
  def reached(steps: Long): (Long, Long) =
    if (steps == 0) (settings.epoch, settings.start)
    else {
      val (plan, last) = locate(steps - 1)
      (plan.settings.epoch, plan.reached(last + 1))
    }

  private def planOfLaterEpoch(epochs: Long) =
    new BatchPlan(
      source,
      settings.copy(epoch = (settings.epoch + epochs) & Long.MaxValue, start = 0)
    )
}

/** A step's rows. Their numbers are worked out only if they are asked for. */
final class Step(val table: Struct, val picked: Vector[(RowRanges, Array[Long])]) {
  def numbers: () => Bytes = {
    val all = picked
    () =>
      Bytes.concat(all.map { case (rows, picks) =>
        Bytes.tabulate(picks.length.toLong, 8)(i => rows.rowAt(picks(i.toInt)))
      })
  }
}

/** Takes a plan's steps in rising order. It keeps one window of rows at a time, and from a remote
  * store fetches the next meanwhile, if the cache has room for it.
  */
final class Cursor(source: Rows, val plan: BatchPlan) {
  private val columns = plan.settings.columns
  // A column is gathered for a whole group of steps at once, so a wide table has larger groups.
  private val GroupBytes = math.min(32L << 20, (4L << 20) + columns.size * (128L << 10))
  private val GroupRows = 1L << 15
  private lazy val order = plan.order
  private lazy val fetcher = new Threads("window", 1)
  private var held = Option.empty[Held]
  private var ahead = Option.empty[Future[Held]]

  /** The rows of a window that the plan takes, from a position on. */
  private final class Held(position: Long) {
    val (end: Long, rows: RowRanges, picks: Array[Long]) = {
      val window = order.windowAt(position)
      (window.end, window.rows, plan.picks(window, position))
    }
    val loaded: Loaded = source.load(rows, picks, columns)

    def steps(spans: Vector[(Long, Long)]): Vector[Step] = {
      def place(at: Long) = (plan.takenBefore(at) - plan.takenBefore(position)).toInt
      val ranges = spans.map(span => (place(span._1), place(span._2)))
      loaded.batches(ranges).zip(ranges).map { case (table, (from, until)) =>
        new Step(table, Vector(rows -> Arrays.copyOfRange(picks, from, until)))
      }
    }
  }

  /** Reads this step, and the next ones of its window that fit a group, up to `most` in all. */
  def take(step: Long, most: Int): Vector[Step] = {
    val (start, stop) = plan.span(step)
    if (start < stop && !held.exists(start < _.end)) moveToNextWindow(step, start)
    if (start == stop) Vector(new Step(source.read(0, 0, columns), Vector.empty))
    else if (stop <= held.get.end) {
      val rows = math.min(GroupRows, GroupBytes / held.get.loaded.rowBytes)
      val count = math.min(math.max(1, rows / (stop - start)), most.toLong)
      val spans = (step until math.min(step + count, plan.steps)).iterator.map(plan.span)
      held.get.steps(spans.takeWhile(s => s._1 < s._2 && s._2 <= held.get.end).toVector)
    } else {
      // No local variable may keep a window alive while the next is read.
      var parts = Vector.empty[Step]
      var position = start
      while (position < stop) {
        if (position >= held.get.end) moveToNextWindow(step, position)
        val until = math.min(stop, held.get.end)
        parts ++= held.get.steps(Vector(position -> until))
        position = until
      }
      Vector(new Step(Concat.tables(parts.map(_.table)), parts.flatMap(_.picked)))
    }
  }

  private def moveToNextWindow(step: Long, position: Long): Unit = {
    val fetched = ahead
    held = None
    ahead = None
    val next = fetched.map(Threads.await(_)).filter(position < _.end).getOrElse(new Held(position))
    held = Some(next)
    val end = next.end
    if (plan.settings.prefetch > 0 && source.cachedRows.exists(_ >= next.rows.rows))
      ahead = (step until plan.steps).iterator.map(plan.span).collectFirst {
        case (start, stop) if math.max(start, end) < stop =>
          fetcher.start(new Held(math.max(start, end)))
      }
  }
}
