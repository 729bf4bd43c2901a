package ndbridge.internal.epochs

import java.util.Arrays
import java.util.concurrent.Future

import ndbridge.internal.read.{Loaded, Rows}
import ndbridge.internal.{Errors, Threads}
import ndbridge.internal.arrays.{Bytes, BytesBuilder, Concat, Struct}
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
    } else (ownBefore(reached(step)), ownBefore(reached(step + 1)))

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

  private def ownBefore(position: Long) = (position - rank + worldSize - 1) / worldSize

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
  private val whole = later(1).steps
  private val epochs = settings.epochs.fold(1L)(_ - settings.epoch)
  val steps: Long = if (epochs < 1) 0 else first.steps + Math.multiplyExact(epochs - 1, whole)

  /** The epoch that a step is in, and its number there. */
  def locate(step: Long): (BatchPlan, Long) =
    if (step < first.steps) (first, step)
    else (later(1 + (step - first.steps) / whole), (step - first.steps) % whole)

  /** The epoch and start from which a run goes on after this many steps. */
  def reached(steps: Long): (Long, Long) =
    if (steps == 0) (settings.epoch, settings.start)
    else {
      val (plan, last) = locate(steps - 1)
      (plan.settings.epoch, plan.reached(last + 1))
    }

  private def later(epochs: Long) =
    new BatchPlan(
      source,
      settings.copy(epoch = (settings.epoch + epochs) & Long.MaxValue, start = 0)
    )
}

/** Takes a plan's steps in rising order. It keeps one window of rows at a time, and from a remote
  * store fetches the next meanwhile, if the cache has room for it.
  */
final class Cursor(source: Rows, val plan: BatchPlan) {
  private type Held = (Window, Loaded)
  private val columns = plan.settings.columns
  private lazy val order = plan.order
  private lazy val fetcher = new Threads("window", 1)
  private var held = Option.empty[Held]
  private var ahead = Option.empty[Future[Held]]

  /** The step's rows, and their numbers. */
  def take(step: Long): (Struct, Bytes) = {
    val (start, stop) = plan.span(step)
    val numbers = new BytesBuilder(8 * (stop - start))
    var tables = Vector.empty[Struct]
    var position = start
    while (position < stop) {
      val (table, until) = takeFromWindow(step, position, stop, numbers)
      tables :+= table
      position = until
    }
    val rows = if (tables.isEmpty) source.read(0, 0, columns) else Concat.tables(tables)
    (rows, numbers.result())
  }

  // A method of its own, so that no local variable keeps a window alive while the next is read.
  private def takeFromWindow(step: Long, start: Long, stop: Long, numbers: BytesBuilder) = {
    if (!held.exists(start < _._1.end)) advance(step, start)
    val (window, loaded) = held.get
    val until = math.min(stop, window.end)
    val picks =
      Arrays.copyOfRange(window.picks, (start - window.first).toInt, (until - window.first).toInt)
    Bytes.times(picks.length.toLong)(i => numbers.long(window.rows.rowAt(picks(i.toInt))))
    (loaded.gather(picks), until)
  }

  private def advance(step: Long, position: Long): Unit = {
    val fetched = ahead
    held = None
    ahead = None
    val next = fetched.map(Threads.await(_)).filter(position < _._1.end).getOrElse(load(position))
    held = Some(next)
    val end = next._1.end
    if (plan.settings.prefetch > 0 && source.cachedRows.exists(_ >= next._1.picks.length))
      ahead = (step until plan.steps).iterator.map(plan.span).collectFirst {
        case (start, stop) if math.max(start, end) < stop =>
          fetcher.start(load(math.max(start, end)))
      }
  }

  private def load(position: Long): Held = {
    val window = order.windowAt(position)
    window -> source.load(window.rows, columns)
  }
}
