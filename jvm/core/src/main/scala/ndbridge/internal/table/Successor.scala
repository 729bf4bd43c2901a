package ndbridge.internal.table

import java.time.Instant
import java.time.temporal.ChronoUnit

import com.fasterxml.jackson.databind.JsonNode
import com.fasterxml.jackson.databind.node.{NullNode, ObjectNode}
import ndbridge.{Compression, ConflictException, WriteMode}
import ndbridge.internal.Errors._
import ndbridge.internal.arrays.{ColumnType, Conversion}
import ndbridge.internal.format.{Features, Json}

/** Works out the manifest that follows the current one. */
final class Successor(job: Job, current: Option[Manifest], log: Log) {
  // Until it has more of a past than this, a dataset has no log, and the first release can open it.
  private val MostCommitsWithoutLog = 32
  private val MostBytesWithoutLog = 64 << 10
  private val MostInlineSparkBytes = 2 << 10

  private val settings = job.settings
  private val base = current.filter(_ => settings.keepsRows) // whose rows stay
  private val partitionBy = settings.partitionBy.getOrElse(Nil)
  private val needsLog = current.exists { last =>
    def isLarge = base.nonEmpty && Json.dump(last.document).length > MostBytesWithoutLog
    last.uses(Features.Log) || last.version >= MostCommitsWithoutLog || isLarge
  }

  def make(written: Written, found: ColumnType, commitId: String): Manifest = {
    for (other <- base.map(_.partitionBy) if other != partitionBy)
      throw new ConflictException(s"another writer has partitioned the dataset by ${listed(other)}")
    val keys = written.shards.map(_.partition).distinct
    val isReplaced = if (settings.mode == WriteMode.REPLACE) keys.toSet else Set.empty[Value.Key]
    val both = base.map { old =>
      def staying = old.listedShards().filterNot(shard => isReplaced(shard.partition))
      val types =
        if (isReplaced.isEmpty) old.described else NullCounts.recounted(old.described, staying)
      job.aligned(types, found)
    }
    val merged = both.fold(found) { case Unified(old, added, _) =>
      SparkFields.appended(old, added).merge(added, keepView = true)
    }
    both.foreach(types => SparkFields.warnOfUnnamed(types.old, found))
    val added = written.shards.map(completed(_, found, merged))
    val (table, older, recent) = base match {
      case Some(old) if settings.mode == WriteMode.REPLACE =>
        val before = old.listedShards()
        val after = before.filterNot(shard => isReplaced(shard.partition)) ++ added
        // The log's files stay, up to the first one in which something has changed.
        val same = before.takeWhile(shard => !isReplaced(shard.partition)).size
        val starts = old.olderShards.scanLeft(0L)(_ + Json.count(_, "count")).takeWhile(_ <= same)
        val rest = after.drop(starts.last.toInt).map(_.entry)
        (NullCounts.recounted(merged, after), old.olderShards.take(starts.size - 1), rest)
      case _ =>
        val older = base.toVector.flatMap(_.olderShards)
        (merged, older, recentOf(base, "shards") ++ added.map(_.entry))
    }
    val version = current.fold(1L)(_.version + 1)
    val now = Instant.now.truncatedTo(ChronoUnit.SECONDS).toString
    val record = Json.obj("version" -> version, "commit_id" -> commitId, "mode" -> settings.mode)
    val touched = Seq("partitions" -> keys.map(Value.toJson(_))).filter(_ => partitionBy.nonEmpty)
    val history = recentOf(current, "history") :+
      Json.updated(
        record,
        Seq[(String, Any)]("time" -> now, "rows" -> table.counts.rows) ++ touched: _*
      )
    val contents =
      if (needsLog) logged(table, history, older, recent)
      else Seq("history" -> history, "schema" -> Schema.toJson(table), "shards" -> recent)
    val isRetyped = written.isRetyped || both.exists(_.isRetyped)
    new Manifest(Json.updated(start(found, isRetyped), ("version" -> version) +: contents: _*), log)
  }

  /** The features, and what later writes inherit. */
  private def start(found: ColumnType, isRetyped: Boolean): ObjectNode = {
    val used = Map(
      Features.Zstd -> settings.compression.contains(Compression.ZSTD),
      Features.Log -> needsLog,
      Features.Retyped -> isRetyped,
      Features.Partitions -> partitionBy.nonEmpty,
      Features.Merge -> base.exists(_.schema.names.toSet != found.names.toSet)
    )
    val old = base.fold(Set.empty[String])(_.schema.names.toSet)
    val asked =
      settings.conversion.remembered.only(!old(_)).over(base.fold(Conversion())(_.conversion))
    val inherited = Seq[(Boolean, (String, Any))](
      !asked.isEmpty -> ("conversion" -> Schema.toJson(asked)),
      used(Features.Zstd) -> ("compression" -> "zstd"),
      used(Features.Partitions) -> ("partition_by" -> partitionBy)
    )
    val document = Features.declare(base.fold(Features.plain)(_.document), used.keySet.filter(used))
    Json.updated(document.without[ObjectNode]("compression"), inherited.filter(_._1).map(_._2): _*)
  }

  /** A partition's shard counts its nulls, so that they can go when it does. */
  private def completed(shard: Shard, found: ColumnType, table: ColumnType): Shard =
    if (partitionBy.isEmpty) shard
    else {
      val absent = table.names.diff(found.names).map(_ -> Seq(shard.rows, 0L))
      val nulls = Json.obj(Json.entries(shard.entry.get("nulls")) ++ absent: _*)
      shard.updated("nulls" -> nulls, "columns" -> table.fields.size)
    }

  private def logged(table: ColumnType, commits: Log.Items, older: Log.Items, recent: Log.Items) = {
    val past = base.fold(current.toVector.flatMap(_.intactHistory))(_.olderHistory)
    val history = log.spill(past, commits, job, Log.ofHistory)
    val shards = log.spill(older, recent, job, Log.ofShards)
    val fields = table.fields.map(_._2.extras.spark.getOrElse[JsonNode](NullNode.getInstance))
    def isLarge =
      fields.exists(!_.isNull) && fields.map(Json.dump(_).length).sum > MostInlineSparkBytes
    val before = base.flatMap(_.sparkReference)
    val reference = before.filter(log.read(_) == fields).orElse {
      if (before.nonEmpty || isLarge) Some(log.write(fields, job)) else None
    }
    val schema =
      if (reference.isEmpty) table
      else table.mapFields((_, c) => c.copy(extras = c.extras.copy(None)))
    Seq[(String, Any)](
      "older_history" -> history._1,
      "history" -> history._2,
      "schema" -> Schema.toJson(schema),
      "older_shards" -> shards._1,
      "shards" -> shards._2
    ) ++ reference.map("spark_fields" -> _)
  }

  private def recentOf(from: Option[Manifest], key: String) =
    from.toVector.flatMap(manifest => Json.list(manifest.document, key))
}
