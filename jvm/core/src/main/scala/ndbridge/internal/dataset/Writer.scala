package ndbridge.internal.dataset

import scala.collection.mutable.ArrayBuffer

import ndbridge.Compression
import ndbridge.internal.arrays._
import ndbridge.internal.format.{Encoded, Json}
import ndbridge.internal.stores.Store

/** Shards that await a commit, with their schema. */
final case class Written(
    shards: Vector[Shard] = Vector.empty,
    schema: Inferred[ColumnType] = NotKnownYet
) {
  def ++(that: Written): Written =
    Written(shards ++ that.shards, schema.merge(that.schema)(_.merge(_)))

  def toJson: String = Json.dump(
    Json.obj("shards" -> shards.map(_.toJson), "schema" -> schema.toOption.map(Schema.toJson))
  )
}

object Written {
  def fromJson(text: String): Written = {
    val document = Json.parse(text, "task result")
    val shards = Json.list(document, "shards").map(Shard.fromJson)
    Written(shards, Schema.inferredFromJson(document.get("schema")))
  }
}

/** What every writer of one commit's shards is told. Their names start with `prefix`, so that a
  * failed write can find them. `expected` is the schema that is appended to.
  */
final case class Job(settings: WriteSettings, prefix: String, expected: Option[ColumnType])

/** Cuts a stream of rows into shards. */
final class ShardWriter(store: Store, job: Job) {
  private val shardBytes = job.settings.shardBytes
  private val compression = job.settings.compression.getOrElse(Compression.NONE)
  private val MaxPending = 4096
  private val pending = ArrayBuffer.empty[Struct]
  private var pendingBytes = 0L
  private var written = Written()
  private var awaitLastShard = () => ()

  def knownType: Option[ColumnType] = job.expected.orElse(written.schema.toOption)

  def add(table: Struct): Unit = {
    val found = ColumnType.of(table)
    job.expected.foreach(_.merge(found)) // so that a misfit fails at once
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

  private def flush(): Unit = if (pending.nonEmpty) {
    val table = Concat.tables(pending.toVector)
    val (encoded, path) = (new Encoded(table, compression), Store.newShardPath(job.prefix))
    val await = store.startPut(path, encoded.bytes) // the disk works while the next rows are read
    awaitLastShard()
    awaitLastShard = await
    val rawBytes = Some(encoded.rawSize).filter(_ => compression == Compression.ZSTD)
    written ++= Written(
      Vector(Shard(path, table.rows, encoded.bytes.size, encoded.crc32, rawBytes))
    )
    pending.clear()
    pendingBytes = 0
  }
}
