package ndbridge.internal.read

import java.util.Arrays

import ndbridge.internal.arrays._
import ndbridge.internal.format.Space
import ndbridge.internal.read.RowMap.{mapped, tabulate}
import ndbridge.internal.stores.Store
import ndbridge.internal.table.{Condition, Filter, Manifest}

/** The rows of a dataset or of a subset: some or all of those of `readers`, laid end to end. */
abstract class Rows {
  private val StreamBytes = 16L << 20
  // Reading past this many unwanted bytes costs less than starting another read.
  private val GapBytes = 256L << 10
  // Of a larger read, which mostly decodes unwanted rows, only the wanted ones are kept.
  private val TurnBytes = 32L << 20

  def readers: Vector[Reader]

  /** Chooses among the readers' rows. None stands for all of them, in order. */
  def chosen: Option[RowMap]
  def rows: Long
  def schema: ColumnType

  /** The schema with Spark's fields, which may have to be read. */
  def described: ColumnType

  /** The decoded size of the shards that hold any of the rows. */
  def bytes: Long

  /** All the rows of those shards. */
  def rowsOfShards: Long

  /** Only the rows for which the condition holds. */
  def filter(condition: Condition): Rows

  /** Ranges of the readers' rows, as a table for each range in each shard. Nothing is copied. */
  protected def stored(ranges: RowRanges, columns: Seq[String]): Vector[Struct]

  private lazy val storedRowBytes =
    1 + readers.map(_.bytes).sum / math.max(readers.map(_.rows).sum, 1)

  /** What reading one of many consecutive rows costs, with the unwanted rows between. */
  lazy val rowBytes: Long = math.max(storedRowBytes, bytes / math.max(rows, 1))

  /** About how many rows the cache of a remote store has room for. None if all are local. */
  lazy val cachedRows: Option[Long] =
    readers.filter(_.store.isRemote).map(_.settings.cacheBytes / rowBytes).reduceOption(_ min _)

  /** The rows at `picks` among the ranges, in that order. None is picked twice. */
  def load(ranges: RowRanges, picks: Array[Long], columns: Seq[String]): Loaded =
    storedRangesOf(ranges).filterNot(_ =>
      isMostlyUnwanted(picks.length.toLong, ranges.rows)
    ) match {
      case Some(runs) => new Loaded(stored(runs, columns), picks, schema.select(columns), newSpace)
      case None =>
        val (all, ranks) = (ranges.numbers, new Array[Int](ranges.rows.toInt))
        Bytes.times(picks.length.toLong)(i => ranks(picks(i.toInt).toInt) = 1)
        var count = 0
        for (place <- all.indices) if (ranks(place) == 1) {
          all(count) = all(place)
          ranks(place) = count
          count += 1
        }
        val (tables, places) = readScattered(map.take(Arrays.copyOf(all, count)), columns)
        new Loaded(
          tables,
          mapped(picks)(pick => places(ranks(pick.toInt))),
          schema.select(columns),
          newSpace
        )
    }

  def read(start: Long, stop: Long, columns: Seq[String]): Struct = {
    val (ranges, selected) = (RowRanges(start, stop), schema.select(columns))
    storedRangesOf(ranges).fold(take(ranges.numbers, columns)) { runs =>
      val tables = stored(runs, columns)
      selected.conformTable(if (tables.isEmpty) selected.emptyTable else Concat.tables(tables))
    }
  }

  /** A copy of these rows. */
  def take(wanted: Array[Long], columns: Seq[String]): Struct =
    if (wanted.isEmpty) schema.select(columns).conformTable(schema.select(columns).emptyTable)
    else {
      val (tables, places) = readScattered(map.take(wanted), columns)
      schema.select(columns).conformTable(new Gather(tables, mayWait = false)(Vector(places)).head)
    }

  /** Calls `body` with each bounded part of some columns, and the number of its first row. */
  def scan(columns: Seq[String])(body: (Struct, Long) => Unit): Unit = {
    val perRow = columns.map(schema(_)).map { column =>
      column.logical match {
        case DenseOf(dtype, shape) => (shape.product * dtype.size + 8) * (rowBytes / storedRowBytes)
        case VectorOf(dtype, Known(width)) if column.view == DenseView =>
          math.max(rowBytes, math.min(width, StreamBytes) * dtype.size)
        case _ => rowBytes
      }
    }
    val step = math.max(1, StreamBytes / perRow.sum)
    for (start <- 0L until rows by step)
      body(read(start, math.min(start + step, rows), columns), start)
  }

  def map: RowMap = chosen.getOrElse(Span(0, rows))
  lazy val sourceRows = new SourceRows(readers, map)

  /** Whether these are only some rows of one table, whose places in them mean nothing there. */
  def isSubsetOfOneTable: Boolean = sourceRows.versions.size == 1 &&
    (chosen.nonEmpty || readers.size > 1 || readers.head.settings.conditions.nonEmpty)

  def subset(choice: RowMap, narrowed: ColumnType = schema): Rows =
    new Subset(readers, Some(chosen.fold(choice)(RowMap.through(choice, _))), narrowed)

  /** Filters by reading the column. */
  protected def matching(filter: Filter): Rows = {
    val flags = FlagMap.marked(rows) { give =>
      scan(Seq(filter.column)) { (table, first) =>
        val holds = filter.rows(table(filter.column))
        Bytes.times(table.rows)(row => if (holds.test(row)) give(first + row, 1))
      }
    }
    subset(FlagMap(flags, rows), filter.narrowed(schema))
  }

  private def newSpace = new Space(readers.map(_.settings.cacheBytes).min)

  private def storedRangesOf(ranges: RowRanges): Option[RowRanges] =
    RowMap.allRuns(ranges.ranges)(range => map.runs(range._1, range._2)).map(RowRanges.joined)

  private def isMostlyUnwanted(wanted: Long, read: Long): Boolean =
    2 * wanted <= read && read > TurnBytes / storedRowBytes && readers.exists(_.isCompressed)

  /** Tables that hold these of the readers' rows, and the place of each row in them. */
  private def readScattered(
      wanted: Array[Long],
      columns: Seq[String]
  ): (Vector[Struct], Array[Long]) = {
    def covering(rows: Array[Long]) = RowRanges.covering(rows, 1 + GapBytes / storedRowBytes)
    val sorted = wanted.clone
    Arrays.sort(sorted)
    val ranges = covering(sorted)
    if (!isMostlyUnwanted(wanted.length.toLong, ranges.rows))
      (stored(ranges, columns), mapped(wanted)(ranges.placeOf))
    else {
      val (kept, space) =
        (Vector.newBuilder[Struct], newSpace)
      var at = 0
      while (at < sorted.length) {
        val last =
          math.min(ranges.placeOf(sorted(at)) + TurnBytes / storedRowBytes, ranges.rows - 1)
        val turn = Arrays.copyOfRange(sorted, at, Bytes.floor(sorted, ranges.rowAt(last)) + 1)
        val own = covering(turn)
        kept ++= copyRowsAt(stored(own, columns), mapped(turn)(own.placeOf), space)
        at += turn.length
      }
      val places =
        if (Arrays.equals(sorted, wanted)) tabulate(wanted.length)(_.toLong)
        else mapped(wanted)(Bytes.floor(sorted, _).toLong)
      (kept.result(), places)
    }
  }

  /** Copies of the rows at these sorted places, which stay packed. */
  private def copyRowsAt(
      tables: Vector[Struct],
      places: Array[Long],
      space: Space
  ): Vector[Struct] = {
    def before(place: Long) = if (place <= places(0)) 0 else Bytes.floor(places, place - 1) + 1
    Parallel.map(tables.zip(tables.scanLeft(0L)(_ + _.rows)), isWorthIt = true) {
      case (table, first) =>
        val own = Arrays.copyOfRange(places, before(first), before(first + table.rows))
        table.take(Selection.of(mapped(own)(_ - first), space))
    }
  }
}

object Rows {
  def open(store: Store, manifest: Manifest, settings: ReadSettings, view: ReadView): Rows = {
    // Refuses a bad one before any is applied.
    settings.conditions.foreach(Filter.of(_, manifest.schema, manifest.described))
    val (whole, rest) = settings.conditions
      .map(view.seeing(_, manifest.schema))
      .partition(_.isAbout(manifest.partitionBy))
    rest.foldLeft[Rows](new Reader(store, manifest, settings.copy(conditions = whole)))(_ filter _)
  }
}
