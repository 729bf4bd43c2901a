package ndbridge.internal.read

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

  /** Chooses among the readers' rows. None stands for all of them, in order. */
  def chosen: Option[RowMap]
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

  def load(ranges: RowRanges, columns: Seq[String]): Loaded =
    RowMap.allRuns(ranges.ranges)(range => map.runs(range._1, range._2)) match {
      case Some(runs) =>
        new Loaded(stored(RowRanges.joined(runs), columns), None, schema.select(columns))
      case None => scattered(map.take(ranges.numbers), columns)
    }

  def read(start: Long, stop: Long, columns: Seq[String]): Struct =
    load(RowRanges(start, stop), columns).whole

  /** A copy of these rows. */
  def take(wanted: Array[Long], columns: Seq[String]): Struct =
    scattered(map.take(wanted), columns).take(RowMap.tabulate(wanted.length)(_.toLong))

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

  def map: RowMap = chosen.getOrElse(Span(0, rows))

  def subset(choice: RowMap, narrowed: ColumnType = schema): Rows =
    new Subset(readers, Some(chosen.fold(choice)(RowMap.through(choice, _))), narrowed)

  /** Filters by reading the column. */
  protected def matching(filter: Filter): Rows = {
    val flags = FlagMap.marked(rows) { give =>
      scan(filter.column) { (node, first) =>
        val holds = filter.rows(node)
        Bytes.times(node.rows)(row => if (holds.test(row)) give(first + row, 1))
      }
    }
    subset(FlagMap(flags, rows), filter.narrowed(schema))
  }

  private def scattered(wanted: Array[Long], columns: Seq[String]): Loaded = {
    val ranges = RowRanges.covering(wanted, 1 + GapBytes / storedRowBytes)
    val places = Numbers(RowMap.mapped(wanted)(ranges.placeOf))
    val isAll = ranges.rows == places.rows && places.rises
    new Loaded(stored(ranges, columns), if (isAll) None else Some(places), schema.select(columns))
  }
}

object Rows {
  def open(store: Store, settings: ReadSettings, seal: Option[String]): Rows = {
    val manifest = Versions.find(store, settings.version, seal)
    // Refuses a bad one before any is applied.
    settings.conditions.foreach(Filter.of(_, manifest.schema))
    val (whole, rest) = settings.conditions.partition(c => manifest.partitionBy.contains(c.column))
    rest.foldLeft[Rows](new Reader(store, manifest, settings.copy(conditions = whole)))(_ filter _)
  }
}

/** Rows that were read: those at `places` in a table, or else all of it. The others may hold nulls
  * that a filter has ruled out, so only what is taken is given the `schema`.
  */
final class Loaded(table: Struct, places: Option[Numbers], schema: ColumnType) {
  def whole: Struct =
    schema.conformTable(places.fold(table)(all => table.take(Selection.of(all.numbers))))

  def take(picks: Array[Long]): Struct = schema.conformTable(table.take(Selection.of(at(picks))))

  /** The same for a batch, whose wide columns may be copied later. */
  def gather(picks: Array[Long]): Struct = schema.conformTable(Gather(table, at(picks)))

  private def at(picks: Array[Long]) = places.fold(picks)(_.take(picks))
}
