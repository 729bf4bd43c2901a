package ndbridge.internal.read

import java.util.{Arrays, BitSet}
import java.util.stream.IntStream

import ndbridge.internal.arrays.Bytes
import ndbridge.internal.read.RowMap.{Runs, mapped, tabulate}

/** A choice of a parent's rows. Its own rows count from 0. */
abstract class RowMap {
  def rows: Long

  /** Whether it keeps its parent's order, and repeats no row. */
  def rises: Boolean

  /** The parent's numbers for these rows. */
  def take(wanted: Array[Long]): Array[Long]

  /** How many of the rows lie before this row of the parent. The map must rise. */
  def before(bound: Long): Long

  /** The parent's rising ranges for a range of rows, if they are known without a walk. */
  def runs(start: Long, stop: Long): Runs = None

  /** Calls `body` with each row and the parent's number for it. */
  def walk(body: (Long, Long) => Unit): Unit = for (start <- 0L until rows by 1L << 16) {
    val numbers = take(tabulate(math.min(rows - start, 1L << 16).toInt)(start + _))
    Bytes.times(numbers.length.toLong)(i => body(start + i, numbers(i.toInt)))
  }

  /** Marks each part of the parent, from one bound until the next, that holds any of the rows. */
  def mark(bounds: Array[Long], used: BitSet): Unit =
    if (!rises) walk((_, number) => used.set(Bytes.floor(bounds, number)))
    else {
      val ends = mapped(bounds)(before)
      for (part <- 1 until ends.length if ends(part - 1) < ends(part)) used.set(part - 1)
    }
}

object RowMap {
  type Runs = Option[Seq[(Long, Long)]]

  /** Composes two maps, of which `outer` chooses among the rows of `inner`. */
  def through(outer: RowMap, inner: RowMap): RowMap = (outer, inner) match {
    case (Numbers(numbers), _) => Numbers(inner.take(numbers))
    case (Span(start, rows), Span(first, _)) => Span(first + start, rows)
    case (_: Span, Through(slice: Span, rest)) => Through(through(outer, slice), rest)
    case _ => Through(outer, inner)
  }

  /** Joins maps end to end. Each chooses from the parent's rows from the number beside it on. */
  def joined(parts: Vector[(RowMap, Long)]): RowMap = Joined(parts.flatMap {
    case (Joined(inner), first) => inner.map(part => part._1 -> (first + part._2))
    case part => Vector(part)
  })

  def allRuns[A](items: Seq[A])(runs: A => Runs): Runs =
    Some(items.map(runs)).filter(_.forall(_.nonEmpty)).map(_.flatMap(_.get))

  // Scala's own `tabulate` and `map` box each element.
  def tabulate(count: Int)(value: Int => Long): Array[Long] = {
    val found = new Array[Long](count)
    var i = 0
    while (i < count) {
      found(i) = value(i)
      i += 1
    }
    found
  }
  def mapped(all: Array[Long])(f: Long => Long): Array[Long] = tabulate(all.length)(i => f(all(i)))
}

final case class Span(first: Long, rows: Long) extends RowMap {
  def rises: Boolean = true
  def take(wanted: Array[Long]): Array[Long] = mapped(wanted)(_ + first)
  def before(bound: Long): Long = math.max(0, math.min(rows, bound - first))
  override def runs(start: Long, stop: Long): Runs = Some(Seq((first + start, first + stop)))
}

final case class Numbers(numbers: Array[Long]) extends RowMap {
  def rows: Long = numbers.length.toLong
  lazy val rises: Boolean =
    IntStream.range(1, numbers.length).allMatch(i => numbers(i - 1) < numbers(i))
  def take(wanted: Array[Long]): Array[Long] =
    tabulate(wanted.length)(i => numbers(wanted(i).toInt))
  def before(bound: Long): Long = {
    val place = Arrays.binarySearch(numbers, bound).toLong
    if (place < 0) ~place else place
  }
}

final case class Through(outer: RowMap, inner: RowMap) extends RowMap {
  def rows: Long = outer.rows
  lazy val rises: Boolean = outer.rises && inner.rises
  def take(wanted: Array[Long]): Array[Long] = inner.take(outer.take(wanted))
  def before(bound: Long): Long = outer.before(inner.before(bound))
  override def runs(start: Long, stop: Long): Runs =
    outer.runs(start, stop).flatMap(RowMap.allRuns(_)(run => inner.runs(run._1, run._2)))
}

/** A map in pieces, whose rows begin at `starts`. A `take` asks each piece at most once. */
abstract class Pieced(protected val starts: Array[Long]) extends RowMap {

  /** The parent's numbers for sorted rows of one piece, which count from its start. */
  protected def takeFrom(piece: Int, wanted: Array[Long]): Array[Long]

  def rows: Long = starts.last

  def take(wanted: Array[Long]): Array[Long] = {
    val (sorted, found) = (wanted.clone, new Array[Long](wanted.length))
    Arrays.sort(sorted)
    var end = 0
    while (end < sorted.length) {
      val (at, piece) = (end, Bytes.floor(starts, sorted(end)))
      while (end < sorted.length && sorted(end) < starts(piece + 1)) end += 1
      val own = tabulate(end - at)(i => sorted(at + i) - starts(piece))
      System.arraycopy(takeFrom(piece, own), 0, found, at, own.length)
    }
    if (Arrays.equals(sorted, wanted)) found
    else mapped(wanted)(row => found(Bytes.floor(sorted, row)))
  }
}

final case class Joined(parts: Vector[(RowMap, Long)])
    extends Pieced(parts.scanLeft(0L)(_ + _._1.rows).toArray) {
  private val (maps, firsts) = (parts.map(_._1), parts.map(_._2).toArray)

  lazy val rises: Boolean = maps.forall(_.rises)

  protected def takeFrom(part: Int, wanted: Array[Long]): Array[Long] =
    mapped(maps(part).take(wanted))(_ + firsts(part))

  def before(bound: Long): Long = {
    val part = Bytes.floor(firsts, bound)
    starts(part) + maps(part).before(bound - firsts(part))
  }

  override def runs(start: Long, stop: Long): Runs =
    RowMap.allRuns(RowRanges(start, stop).within(starts)) { case (part, (from, until)) =>
      maps(part).runs(from, until).map(_.map(r => (r._1 + firsts(part), r._2 + firsts(part))))
    }

  /** Marks part by part, so that one that does not rise costs no walk through the others. */
  override def mark(bounds: Array[Long], used: BitSet): Unit =
    if (rises) super.mark(bounds, used)
    else for ((map, first) <- parts) map.mark(mapped(bounds)(_ - first), used)
}
