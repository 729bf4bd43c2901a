package ndbridge.internal.dataset

import scala.collection.mutable

import ndbridge.Compression
import ndbridge.internal.arrays._
import ndbridge.internal.format.{Disk, Encoded, Json}
import ndbridge.internal.stores.Store

/** Shards that await a commit, with their schema. */
final case class Written(
    shards: Vector[Shard] = Vector.empty,
    schema: Inferred[ColumnType] = NotKnownYet
) {
  def ++(that: Written): Written =
    Written(shards ++ that.shards, schema.merge(that.schema)(_.merge(_)))

  def toJson: String = Json.dump(
    Json.obj("shards" -> shards.map(_.entry), "schema" -> schema.toOption.map(Schema.toJson))
  )
}

object Written {
  def fromJson(text: String): Written = {
    val document = Json.parse(text, "task result")
    val shards = Json.list(document, "shards").map(Shard(_))
    Written(shards, Schema.inferredFromJson(document.get("schema")))
  }
}

/** What every writer of one commit's shards is told. Their names start with `prefix`, so that a
  * failed write can find them. `expected` is the schema that is appended to.
  */
final case class Job(settings: WriteSettings, prefix: String, expected: Option[ColumnType]) {
  def newName(): String = prefix + Disk.randomName().drop(prefix.length)

  /** A merge may lack some of the dataset's columns, and so leaves out their options. */
  def conversionFor(names: Seq[String]): Conversion = {
    val absent = expected.filter(_ => settings.merges).toSeq.flatMap(_.names).diff(names).toSet
    settings.conversion.only(!absent(_))
  }

  /** The schema after an append. Throws if the new rows do not fit it. */
  def appended(old: ColumnType, added: ColumnType): ColumnType = {
    val (before, after) = aligned(old, added)
    SparkFields.appended(before, after).merge(after, keepView = true)
  }

  /** Refuses rows of this type at once, if the commit would. */
  def check(found: ColumnType): Unit = {
    Partitions.checkColumns(found, settings.partitionBy.getOrElse(Nil))
    for ((before, after) <- expected.map(aligned(_, found))) before.merge(after)
  }

  def aligned(old: ColumnType, added: ColumnType): (ColumnType, ColumnType) =
    if (!settings.merges) (old, added)
    else (NullCounts.withAllColumns(old, added), NullCounts.withAllColumns(added, old))
}

/** Cuts a stream of rows into shards. */
final class ShardWriter(store: Store, job: Job) {
  private val shardBytes = job.settings.shardBytes
  private val compression = job.settings.compression.getOrElse(Compression.NONE)
  private val MaxPending = 4096
  private val pending = mutable.ArrayBuffer.empty[Struct]
  private val keys = mutable.Set.empty[Value.Key]
  private var pendingBytes = 0L
  private var written = Written()
  private var awaitLastShard = () => ()

  def knownType: Option[ColumnType] =
    (job.expected ++ written.schema.toOption).reduceOption(NullCounts.withAllColumns)

  def add(table: Struct): Unit = {
    val found = ColumnType.of(table)
    job.check(found)
    written ++= Written(schema = Known(found))
    var start = 0L
    while (table.size(start, table.rows) + pendingBytes > shardBytes) {
      val stop = lastThatFits(table, start)
      if (stop > start) pending += table.slice(start, stop)
      flush()
      start = stop
    }
    if (start < table.rows) {
      pending += table.slice(start, table.rows)
      pendingBytes += table.size(start, table.rows)
    }
    if (pending.size >= MaxPending) flush() // tiny tables cost more than their bytes
  }

  def finish(): Written = {
    flush()
    awaitLastShard()
    written
  }

  private def lastThatFits(table: Struct, start: Long): Long = {
    var low = if (pending.isEmpty) start + 1 else start
    var high = table.rows
    while (low < high) {
      val middle = (low + high + 1) / 2
      if (table.size(start, middle) + pendingBytes <= shardBytes) low = middle
      else high = middle - 1
    }
    low
  }

  /** All that is pending is written, so memory is bounded however many partitions it holds. */
  private def flush(): Unit = if (pending.nonEmpty) {
    val names = job.settings.partitionBy.getOrElse(Nil)
    for ((key, table) <- Partitions.grouped(Concat.tables(pending.toVector), names)) {
      Partitions.checkCount((keys += key).size)
      written ++= Written(Vector(put(key, table)))
    }
    pending.clear()
    pendingBytes = 0
  }

  private def put(key: Value.Key, table: Struct): Shard = {
    val path = s"${Store.Shards}/${job.newName()}.safetensors"
    val encoded = new Encoded(table, compression)
    val await = store.startPut(path, encoded.bytes) // the disk works while the next rows are read
    awaitLastShard()
    awaitLastShard = await
    val entry = Json.obj("path" -> path, "rows" -> table.rows, "bytes" -> encoded.bytes.size)
    entry.put("crc32", encoded.crc32)
    if (compression == Compression.ZSTD) entry.put("raw_bytes", encoded.rawSize)
    def nulls = Json.obj(NullCounts.of(ColumnType.of(table)): _*)
    if (key.isEmpty) Shard(entry)
    else Shard(entry).updated("partition" -> Value.toJson(key), "nulls" -> nulls)
  }
}
