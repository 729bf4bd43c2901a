package ndbridge.internal.table

import scala.collection.mutable

import ndbridge.{Compression, WriteMode}
import ndbridge.internal.arrays._
import ndbridge.internal.format.{Disk, Encoded, Json}
import ndbridge.internal.stores.Store

/** Shards that await a commit, with their schema. */
final case class Written(
    shards: Vector[Shard] = Vector.empty,
    schema: Inferred[ColumnType] = NotKnownYet,
    isRetyped: Boolean = false, // whether some of them store nulls under another type
    missingTimes: Set[MissingTimes.Place] = Set.empty // not in the JSON, as Spark's rows have none
) {
  def ++(that: Written): Written = {
    val both = for (old <- schema.toOption; added <- that.schema.toOption) yield Unified(old, added)
    val table = both.map(_.merged).orElse(schema.toOption).orElse(that.schema.toOption)
    val changed = isRetyped || that.isRetyped || both.exists(_.isRetyped)
    Written(shards ++ that.shards, Inferred(table), changed, missingTimes ++ that.missingTimes)
  }

  def toJson: String = Json.dump(
    Json.obj(
      "shards" -> shards.map(_.entry),
      "schema" -> schema.toOption.map(Schema.toJson),
      "retyped" -> isRetyped
    )
  )
}

object Written {
  def fromJson(text: String): Written = {
    val document = Json.parse(text, "task result")
    val shards = Json.list(document, "shards").map(Shard(_))
    Written(
      shards,
      Schema.inferredFromJson(document.get("schema")),
      document.get("retyped").asBoolean
    )
  }
}

/** What every writer of one commit's shards is told. Their names start with `prefix`, so that a
  * failed write can find them. `expected` is the schema that is appended to.
  */
final case class Job(settings: WriteSettings, prefix: String, expected: Option[ColumnType]) {
  def newName(): String = prefix + Disk.randomName().drop(prefix.length)

  /** The conversion for these columns. It leaves out the options of those that the rows may lack. */
  def conversionFor(names: Seq[String]): Conversion = {
    val absent = expected.toSeq
      .flatMap(old => if (settings.merges) old.names else Unified.late(old))
      .diff(names)
      .toSet
    settings.conversion.only(!absent(_))
  }

  /** Refuses a DataFrame at once, if the commit would. Returns the type of its rows. */
  def check(noRows: Struct, describe: ColumnType => ColumnType): ColumnType = {
    val found = describe(ColumnType.of(expected.fold(noRows)(Fitting(noRows, _))))
    Partitions.checkColumns(found, settings.partitionBy.getOrElse(Nil))
    for (both <- expected.map(aligned(_, found))) {
      SparkFields.appended(both.old, both.added, settings.mode == WriteMode.APPEND)
      both.merged
    }
    found
  }

  /** Unifies the old and added types. In a merge, each gains the columns of the other. */
  def aligned(old: ColumnType, added: ColumnType): Unified =
    if (settings.merges) Unified(old, added).withAllColumns else Unified(old, added).withLateColumns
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
  private var known = job.expected

  /** The type of the dataset's rows and those added so far, if there are any. */
  def knownType: Option[ColumnType] = known

  def add(rows: Struct): Unit = {
    val table = fitAndCount(rows)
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

  /** Converts the table to the types of the rows before it, and counts it. Throws on a misfit. */
  private def fitAndCount(rows: Struct): Struct = {
    val names = job.settings.partitionBy.getOrElse(Nil)
    val table = known.fold(Partitions.withTypedKeys(rows, names))(Fitting(rows, _))
    val found = ColumnType.of(table)
    Partitions.checkColumns(found, names)
    known = Some(known.fold(found)(job.aligned(_, found).merged))
    val both = written.schema.toOption.map(Unified(_, found))
    for (types <- both if types.isRetyped; place <- pending.indices)
      pending(place) = UntypedColumns.typed(pending(place), types.old)
    val isStale = written.isRetyped || both.exists(_.isRetyped) && written.shards.nonEmpty
    val missingTimes = written.missingTimes ++ MissingTimes.places(table)
    written = Written(written.shards, Known(both.fold(found)(_.merged)), isStale, missingTimes)
    table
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

  /** Writes all pending rows, so that memory is bounded however many partitions they are in. */
  private def flush(): Unit = if (pending.nonEmpty) {
    val names = job.settings.partitionBy.getOrElse(Nil)
    val shards =
      for ((key, table) <- Partitions.grouped(Concat.tables(pending.toVector), names))
        yield {
          Partitions.checkCount((keys += key).size)
          writeShard(key, table)
        }
    written ++= Written(shards.toVector.sortBy(_.partition)(Value.keyOrder))
    pending.clear()
    pendingBytes = 0
  }

  private def writeShard(key: Value.Key, table: Struct): Shard = {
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
