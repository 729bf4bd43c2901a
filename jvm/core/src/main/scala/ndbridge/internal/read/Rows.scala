package ndbridge.internal.read

import java.util.Arrays
import java.util.stream.{IntStream, LongStream}

import ndbridge.internal.Errors._
import ndbridge.internal.arrays._
import ndbridge.internal.dataset.{Condition, ReadSettings}
import ndbridge.internal.stores.Store
import ndbridge.internal.table.{Filter, Versions}

/** The rows of a dataset or of a subset: some or all of those of `readers`, laid end to end. */
abstract class Rows {
  private val StreamBytes = 16L << 20
  // Reading past this many unwanted bytes costs less than starting another read.
  private val GapBytes = 256L << 10

  def readers: Vector[Reader]

  /** Each row's number among the readers' rows. None stands for all of them, in order. */
  def numbers: Option[Array[Long]]
  def rows: Long
  def schema: ColumnType

  /** The schema with Spark's fields, which may have to be read. */
  def described: ColumnType

  /** The decoded size of the shards that hold any of the rows. */
  def bytes: Long

  /** Only the rows for which the condition holds. */
  def filter(condition: Condition): Rows

  /** Ranges of the readers' rows, end to end. Elements are decoded if need be, but not copied. */
  protected def stored(ranges: RowRanges, columns: Seq[String]): Struct

  private lazy val storedRowBytes =
    1 + readers.map(_.bytes).sum / math.max(readers.map(_.rows).sum, 1)

  /** What reading one of many consecutive rows costs, with the unwanted rows between. */
  lazy val rowBytes: Long = math.max(storedRowBytes, bytes / math.max(rows, 1))

  /** About how many rows the cache of a remote store has room for. None if all are local. */
  lazy val cachedRows: Option[Long] =
    readers.filter(_.store.isRemote).map(_.settings.cacheBytes / rowBytes).reduceOption(_ min _)

  def load(ranges: RowRanges, columns: Seq[String]): Loaded = numbers match {
    case None => new Loaded(stored(ranges, columns), None, schema.select(columns))
    case Some(all) =>
      val wanted = new Array[Long](Math.toIntExact(ranges.rows))
      for ((start, stop) <- ranges.ranges)
        System.arraycopy(
          all,
          start.toInt,
          wanted,
          ranges.placeOf(start).toInt,
          (stop - start).toInt
        )
      scattered(wanted, columns)
  }

  def read(start: Long, stop: Long, columns: Seq[String]): Struct =
    load(RowRanges(start, stop), columns).whole

  /** A copy of these rows. */
  def take(wanted: Array[Long], columns: Seq[String]): Struct =
    scattered(inReaders(wanted), columns).take(LongStream.range(0, wanted.length.toLong).toArray)

  /** Shows a whole column in parts of bounded size, each with the number of its first row. */
  def scan(column: String)(body: (Node, Long) => Unit): Unit = {
    val perRow = schema(column).logical match {
      case DenseOf(dtype, shape) => (shape.product * dtype.size + 8) * (rowBytes / storedRowBytes)
      case VectorOf(dtype, Known(width)) if schema(column).view == DenseView =>
        math.max(rowBytes, math.min(width, StreamBytes) * dtype.size)
      case _ => rowBytes
    }
    val step = math.max(1, StreamBytes / perRow)
    for (start <- 0L until rows by step)
      body(read(start, math.min(start + step, rows), Seq(column))(column), start)
  }

  def subset(wanted: Array[Long]): Rows = new Subset(readers, Some(inReaders(wanted)), schema)

  /** Filters by reading the column. */
  protected def matching(filter: Filter): Rows = {
    val found = LongStream.builder
    scan(filter.column) { (node, first) =>
      LongStream.range(0, node.rows).filter(filter.rows(node)).map(_ + first).forEach(found)
    }
    new Subset(readers, Some(inReaders(found.build.toArray)), filter.narrowed(schema))
  }

  private def inReaders(wanted: Array[Long]) = numbers.fold(wanted)(Rows.picked(_, wanted))

  private def scattered(wanted: Array[Long], columns: Seq[String]): Loaded = {
    val ranges = RowRanges.covering(wanted, 1 + GapBytes / storedRowBytes)
    val places = Arrays.stream(wanted).map(ranges.placeOf(_)).toArray
    val isAll =
      ranges.rows == places.length && IntStream
        .range(0, places.length)
        .allMatch(i => places(i) == i)
    new Loaded(stored(ranges, columns), if (isAll) None else Some(places), schema.select(columns))
  }
}

object Rows {
  def open(store: Store, settings: ReadSettings, seal: Option[String] = None): Rows = {
    val manifest = Versions.find(store, settings.version, seal)
    settings.conditions.foreach(
      Filter.of(_, manifest.schema)
    ) // refuses a bad one before any is applied
    val (whole, rest) = settings.conditions.partition(c => manifest.partitionBy.contains(c.column))
    rest.foldLeft[Rows](new Reader(store, manifest, settings.copy(conditions = whole)))(_ filter _)
  }

  /** The numbers from `start` until `stop`. */
  def range(start: Long, stop: Long): LongStream = {
    if (stop - start > Int.MaxValue - 8)
      unsupported(s"a subset must have fewer than 2^31 rows, found ${stop - start}")
    LongStream.range(start, stop)
  }

  def picked(from: Array[Long], places: Array[Long]): Array[Long] = {
    val found = new Array[Long](places.length)
    Bytes.times(places.length.toLong)(i => found(i.toInt) = from(places(i.toInt).toInt))
    found
  }
}

/** Rows that were read: those at `places` in a table, or else all of it. The others may hold nulls
  * that a filter has ruled out, so only what is taken is given the `schema`.
  */
final class Loaded(table: Struct, places: Option[Array[Long]], schema: ColumnType) {
  def whole: Struct = schema.conformTable(places.fold(table)(all => table.take(Selection.of(all))))

  def take(picks: Array[Long]): Struct = schema.conformTable(table.take(Selection.of(at(picks))))

  /** The same for a batch, whose wide columns may be copied later. */
  def gather(picks: Array[Long]): Struct = schema.conformTable(Gather(table, at(picks)))

  private def at(picks: Array[Long]) = places.fold(picks)(Rows.picked(_, picks))
}
