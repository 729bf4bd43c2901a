package ndbridge.internal.dataset

import java.util.Arrays

import ndbridge.internal.arrays.{ColumnType, Concat, Selection, Struct}
import ndbridge.internal.arrays.Bytes.floor
import ndbridge.internal.format.Space
import ndbridge.internal.stores.Store

/** Reads the rows of one version. Shards are opened when their rows are first read. */
final class Reader(val store: Store, val manifest: Manifest, settings: ReadSettings) {
  private val MaxOpenShards = 16384 // Linux allows a process 65,530 mappings
  // Reading past this many unwanted bytes costs less than starting another read.
  private val GapBytes = 256L << 10

  private val filtered = new Filtered(manifest, settings.conditions)
  private val stored = filtered.narrowed(manifest.schema)
  val schema: ColumnType = stored.mapFields { (name, column) => // no null passes a filter
    val isFiltered = filtered.onRows.exists(_.column == name)
    if (isFiltered) column.copy(counts = column.counts.copy(nulls = 0)) else column
  }
  private val space = new Space(settings.cacheBytes)
  private lazy val shards = filtered.shards.filter(_.rows > 0)
  private val open = new java.util.LinkedHashMap[Int, ShardReader](16, 0.75f, true) {
    override def removeEldestEntry(eldest: java.util.Map.Entry[Int, ShardReader]) =
      size > MaxOpenShards
  }

  /** By shard, the numbers of the rows that the filters leave. */
  private val kept =
    if (filtered.onRows.isEmpty) Vector.empty
    else shards.indices.map(shard(_).matching(filtered.onRows))
  private lazy val starts =
    (if (kept.isEmpty) shards.map(_.rows) else kept.map(_.length.toLong))
      .scanLeft(0L)(_ + _)
      .toArray
  val rows: Long = if (kept.isEmpty) schema.counts.rows else starts.last
  lazy val rowBytes: Long = 1 + shards.map(_.decodedBytes).sum / math.max(rows, 1)

  /** The ranges end to end. Their elements are decoded if need be, and else not copied. */
  def read(ranges: Seq[(Long, Long)], columns: Seq[String]): Struct = {
    val selected = schema.select(columns)
    space.renew()
    val pieces = for {
      (start, stop) <- ranges.toVector if start < stop
      number <- floor(starts, start) to floor(starts, stop - 1)
      first = starts(number)
      end = math.min(stop, starts(number + 1)) if first < end
    } yield shard(number).read(
      math.max(start, first) - first,
      end - first,
      columns,
      kept.lift(number)
    )
    if (pieces.isEmpty) selected.conformTable(selected.emptyTable)
    else if (kept.isEmpty) Concat.tables(pieces)
    else selected.conformTable(Concat.tables(pieces))
  }

  def take(wanted: Array[Long], columns: Seq[String]): Struct = {
    val (sorted, gap) = (wanted.clone, 1 + GapBytes / rowBytes)
    Arrays.sort(sorted)
    val breaks = java.util.stream.IntStream
      .rangeClosed(0, sorted.length)
      .filter(i => i == 0 || i == sorted.length || sorted(i) - sorted(i - 1) > gap)
      .toArray
    val ranges = breaks.indices.drop(1).map(i => (sorted(breaks(i - 1)), sorted(breaks(i) - 1) + 1))
    val joined = new RowRanges(ranges)
    val places = Arrays.stream(wanted).map(joined.placeOf(_))
    read(ranges, columns).take(Selection.of(places.toArray))
  }

  /** Reads every byte anew, and throws on any damage. */
  def check(): Unit = for (shard <- manifest.listedShards())
    new ShardReader(store, shard, manifest.schema, verify = true, space)
      .stream(schema.names)
      .foreach(_ => ())

  private def shard(number: Int): ShardReader =
    open.synchronized(Option(open.get(number))).getOrElse {
      val reader = new ShardReader(store, shards(number), stored, settings.verify, space)
      open.synchronized(open.put(number, reader))
      reader
    }
}
