package ndbridge.internal.read

import ndbridge.internal.Threads
import ndbridge.internal.arrays.{ColumnType, Parallel, Struct}
import ndbridge.internal.format.Space
import ndbridge.internal.stores.Store
import ndbridge.internal.table.{Condition, Filter, Filtered, Manifest, Shard, Versions}

/** All the rows of some partitions of one version. Shards are opened when they are first read. */
final class Reader(val store: Store, val manifest: Manifest, val settings: ReadSettings)
    extends Rows {
  private val filtered = new Filtered(manifest, settings.conditions)
  private val space = new Space(settings.cacheBytes)
  private val open = new OpenShards(openShard, store.isRemote)

  val schema: ColumnType = filtered.narrowed(manifest.schema)
  val rows: Long = schema.counts.rows
  lazy val shards: Vector[Shard] = filtered.shards.filter(_.rows > 0)
  lazy val bytes: Long = shards.map(_.decodedBytes).sum
  lazy val isCompressed: Boolean = shards.exists(shard => shard.decodedBytes != shard.bytes)
  private lazy val fileBytes = shards.map(_.bytes).sum
  private lazy val starts = shards.scanLeft(0L)(_ + _.rows).toArray

  def rowsOfShards: Long = rows
  def readers: Vector[Reader] = Vector(this)
  def chosen: Option[RowMap] = None
  def described: ColumnType = manifest.described

  def filter(condition: Condition): Rows =
    if (condition.isAbout(manifest.partitionBy)) partitions(condition)
    else matching(Filter.of(condition, schema, described))

  def partitions(condition: Condition): Reader =
    new Reader(store, manifest, settings.copy(conditions = settings.conditions :+ condition))

  def stored(ranges: RowRanges, columns: Seq[String]): Vector[Struct] = {
    val parts = ranges.within(starts)
    def read(part: (Int, (Long, Long))) = open.use(part._1)(_.read(part._2._1, part._2._2, columns))
    space.renew()
    store.makeRoom((ranges.rows.toDouble / math.max(rows, 1) * fileBytes).toLong, fileBytes)
    if (store.isRemote) Reader.threads.map(parts)(read)
    else Parallel.map(parts, ranges.rows * rowBytes > (1 << 20))(read)
  }

  /** Reads every byte of the version anew, and throws on any damage. */
  def check(): Unit = {
    val fresh = Versions.find(store, Some(manifest.version), Some(manifest.seal))
    fresh.checkLog()
    for (shard <- fresh.listedShards()) {
      val reader = new ShardReader(store, shard, fresh.schema, verify = true, space)
      for (table <- reader.stream(schema.names))
        store.makeRoom(table.size(0, table.rows), Long.MaxValue)
      reader.checkStale()
    }
  }

  private def openShard(shard: Int) =
    new ShardReader(store, shards(shard), schema, settings.verify, space)
}

object Reader {
  private val threads = new Threads("read", 16)
}
