package ndbridge.internal.dataset

import java.util.Arrays

import ndbridge.SchemaException
import ndbridge.internal.Errors._
import ndbridge.internal.arrays.{ColumnType, Concat, Selection, Struct}
import ndbridge.internal.arrays.Bytes.floor
import ndbridge.internal.format.{Space, Stored, TensorFile}
import ndbridge.internal.stores.Store

/** Reads one shard, and checks that it is what the manifest says. */
final class ShardReader(
    store: Store,
    shard: Shard,
    schema: ColumnType,
    verify: Boolean,
    space: Space
) {
  // Small reads stay in the CPU's cache, but on a remote store each costs requests.
  private val StreamBytes = if (store.isLocal) 2L << 20 else 16L << 20
  private val name = s"${store.location}/${shard.path}"
  private val checked = java.util.concurrent.ConcurrentHashMap.newKeySet[String]
  private val stored = {
    val source = store.open(shard.path)
    about(name) {
      val file = new TensorFile(source, verify, space)
      val root = Stored(file)
      if (source.size != shard.bytes || file.crc32 != shard.crc32)
        damaged("this is not the file that the manifest lists: it was replaced")
      if (!root.rows.contains(shard.rows) || root.fields.keySet != schema.names.toSet)
        damaged("the shard's rows or columns are not those of the manifest")
      root
    }
  }

  def read(start: Long, stop: Long, columns: Seq[String]): Struct = about(name) {
    val fields = columns.toVector.map { column =>
      val node = stored.fields(column).read(start, stop)
      if (!checked.contains(column)) {
        val expected = schema(column)
        val fits =
          try expected.merge(ColumnType.of(node), keepView = true).toString == expected.toString
          catch { case _: SchemaException | _: UnsupportedException => false }
        if (!fits) damaged(s"column ${quoted(column)} is not the $expected of the manifest")
        checked.add(column)
      }
      column -> schema(column).conform(node)
    }
    Struct(fields, stop - start)
  }

  /** All rows, in tables of bounded size. */
  def stream(columns: Seq[String]): Iterator[Struct] = {
    val step =
      (BigInt(shard.rows) * StreamBytes / math
        .max(shard.decodedBytes, 1)).min(shard.rows).max(1).toLong
    Iterator.iterate(0L)(_ + step).takeWhile(_ < shard.rows).map { start =>
      space.renew()
      read(start, math.min(start + step, shard.rows), columns)
    }
  }
}

/** Reads the rows of one version. Shards are opened when their rows are first read. */
final class Reader(val store: Store, val manifest: Manifest, settings: ReadSettings) {
  private val MaxOpenShards = 16384 // Linux allows a process 65,530 mappings
  // Reading past this many unwanted bytes costs less than starting another read.
  private val GapBytes = 256L << 10

  val schema: ColumnType = manifest.schema
  val rows: Long = schema.counts.rows

  private val space = new Space(settings.cacheBytes)
  private val shards = manifest.shards.filter(_.rows > 0)
  val rowBytes: Long = 1 + shards.map(_.decodedBytes).sum / math.max(rows, 1)
  private val starts = shards.scanLeft(0L)(_ + _.rows).toArray
  private val open = new java.util.LinkedHashMap[Int, ShardReader](16, 0.75f, true) {
    override def removeEldestEntry(eldest: java.util.Map.Entry[Int, ShardReader]) =
      size > MaxOpenShards
  }

  /** The ranges end to end. Their elements are decoded if need be, and else not copied. */
  def read(ranges: Seq[(Long, Long)], columns: Seq[String]): Struct = {
    val selected = schema.select(columns)
    space.renew()
    val pieces = for {
      (start, stop) <- ranges.toVector if start < stop
      number <- floor(starts, start) to floor(starts, stop - 1)
      first = starts(number)
      end = math.min(stop, starts(number + 1))
    } yield shard(number).read(math.max(start, first) - first, end - first, columns)
    if (pieces.isEmpty) selected.conformTable(selected.emptyTable) else Concat.tables(pieces)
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
  def check(): Unit = for (shard <- manifest.shards)
    new ShardReader(store, shard, schema, verify = true, space)
      .stream(schema.names)
      .foreach(_ => ())

  private def shard(number: Int): ShardReader =
    open.synchronized(Option(open.get(number))).getOrElse {
      val reader = new ShardReader(store, shards(number), schema, settings.verify, space)
      open.synchronized(open.put(number, reader))
      reader
    }
}
