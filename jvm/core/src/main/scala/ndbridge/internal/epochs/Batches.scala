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
  private val dealsStreams = streams.exists(_ % worldSize == 0)
  private val rest = if (dropLast) 0 else (rows - start) % stride
  // Where a rank would get none of the last step, all share it, and borrow of the step before.
  private val isEven = 0 < rest && rest <= (worldSize - 1L) * (if (dealsStreams) 1 else size)
  private val borrows = isEven && rows - start > stride && rest < worldSize
  val steps: Long = (rows - start) / stride + (if (rest == 0 || borrows && size == 1) 0 else 1)
  private val regularSteps = if (isEven) math.max(steps - 2, 0) else steps

  def checkEachRankGetsRows(): Unit = if (isEven && rows - start < worldSize)
    Errors.invalid(
      s"the epoch has $rest row(s) left for $worldSize ranks, so a rank would get no batch; use " +
        "fewer ranks, or call dropLast() to leave those rows out"
    )

  /** Whether this epoch leaves out rows that another would have. */
  def missesRows: Boolean = start > 0 ||
    dropLast && settings.seed.nonEmpty && !settings.isEpochGiven && rows % stride != 0

  /** The rows that all ranks have taken after this many steps. */
  def reached(step: Long): Long =
    if (step >= steps && !dropLast) rows
    else start + step * stride - (if (borrows && size > 1 && step == steps - 1) worldSize else 0)

  /** The positions in `order` that a step takes. */
  def span(step: Long): (Long, Long) = {
    val (first, stop) = (reached(step), reached(step + 1))
    def bound(rank: Long) =
      if (isEven) first + ((stop - first) * rank + worldSize - 1) / worldSize
      else math.min(first + rank * size, stop)
    if (dealsStreams) (ownPositionsBefore(first), ownPositionsBefore(stop))
    else (bound(rank.toLong), bound(rank + 1L))
  }

  /** Counts this rank's positions before this one. Only differences of the result have meaning. */
  def takenBefore(position: Long): Long =
    if (dealsStreams) position
    else {
      val regular = math.min(position - start, regularSteps * stride)
      val within = math.max(0, math.min(regular % stride - rank.toLong * size, size.toLong))
      (regularSteps until steps).map(span).foldLeft(regular / stride * size + within) {
        case (sum, (first, stop)) => sum + math.max(0, math.min(position, stop) - first)
      }
    }

  /** The window's picks that belong to this rank, from one of its positions on. */
  def picks(window: Window, position: Long): Array[Long] = {
    val count = (takenBefore(window.end) - takenBefore(position)).toInt
    val from = (position - window.first).toInt
    if (count == window.picks.length) window.picks
    else if (dealsStreams) Arrays.copyOfRange(window.picks, from, from + count)
    else {
      val own = new Array[Long](count)
      var (step, at) = (math.max((position - start) / stride - 1, 0), 0)
      while (at < count) {
        val (first, stop) = span(step)
        val begin = math.max(first, position)
        val length = math.max(math.min(stop - begin, (count - at).toLong), 0).toInt
        if (length > 0)
          System.arraycopy(window.picks, (begin - window.first).toInt, own, at, length)
        at += length
        step += 1
      }
      own
    }
  }

  def order: Order = {
    def readAhead = math.max(size.toLong, ReadAheadBytes / source.rowBytes)
    val share = if (dealsStreams) settings else settings.copy(rank = 0, worldSize = 1)
    (settings.seed.map(seed => hash(hash(0, seed), settings.epoch)), streams) match {
      case (None, None) => new StoredOrder(rows, readAhead)
      case (None, Some(count)) => new StoredStreams(rows, count, share, readAhead)
      case (Some(key), Some(count)) =>
        new ShuffledStreams(rows, count, share, key, settings.streamBytes.getOrElse(source.bytes))
      case (Some(key), None) =>
        new ShuffledOrder(rows, key, settings.window.getOrElse(Order.MostWindowRows))
    }
  }

  private def ownPositionsBefore(position: Long) = (position - rank + worldSize - 1) / worldSize
}

/** The steps of one or more epochs, counted through. Only the first epoch begins at `start`. */
final class Run(source: Rows, val settings: BatchSettings) {
  private val first = new BatchPlan(source, settings)
  private val whole = planOfLaterEpoch(1).steps
  private val epochs = settings.epochs.fold(1L)(_ - settings.epoch)
  val steps: Long = if (epochs < 1) 0 else first.steps + Math.multiplyExact(epochs - 1, whole)
  def missesRows: Boolean = epochs == 1 && first.missesRows

  def checkEachRankGetsRows(): Unit =
    Seq(first, planOfLaterEpoch(1))
      .take(math.min(epochs, 2).toInt)
      .foreach(_.checkEachRankGetsRows())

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
    if (!held.exists(start < _.end)) moveToNextWindow(step, start)
    if (stop <= held.get.end) {
      val rows = math.min(GroupRows, GroupBytes / held.get.loaded.rowBytes)
      val count = math.min(math.max(1, rows / (stop - start)), most.toLong)
      val spans = (step until math.min(step + count, plan.steps)).iterator.map(plan.span)
      held.get.steps(spans.takeWhile(_._2 <= held.get.end).toVector)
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
