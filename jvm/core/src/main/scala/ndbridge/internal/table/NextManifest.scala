package ndbridge.internal.table

import java.time.Instant
import java.time.temporal.ChronoUnit

import ndbridge.shaded.jackson.databind.JsonNode
import ndbridge.shaded.jackson.databind.node.NullNode
import ndbridge.Compression
import ndbridge.internal.arrays.ColumnType
import ndbridge.internal.format.{Feature, Features, Json}

/** Makes the manifest that follows a checked operation, by the steps of next_manifest.py. */
final class NextManifest(job: Job, operation: Write, current: Option[Manifest], log: Log) {
  // Until it has more of a past than this, a dataset has no log, and the first release can open it.
  private val MostCommitsWithoutLog = 32
  private val MostBytesWithoutLog = 64 << 10
  private val MostInlineSparkBytes = 2 << 10

  private val base = current.filterNot(_ => operation.isInstanceOf[Overwrite]) // whose rows stay
  private val added = operation.added.shards
  private var document = Json.updated(base.fold(Features.plain)(_.document)) // a copy
  private var dropped = Vector.empty[Shard]

  def make(commitId: String): Manifest = {
    val table = (base, operation) match {
      case (Some(old), replace: Replace) => editShards(old, replace)
      case _ => // which reads no shard's entry from the log
        val whole = mergedSchema(base.map(_.described))
        set("shards" -> (items("shards") ++ added.map(withNullCounts(_, whole).entry)))
        whole
    }
    appendToHistory(commitId, table, (added ++ dropped).map(_.partition).distinct)
    set("schema" -> Schema.toJson(table))
    document.remove("compression")
    if (job.settings.compression.contains(Compression.ZSTD))
      useFeature(Features.Zstd, "compression" -> "zstd")
    if (operation.partitionBy.nonEmpty)
      useFeature(Features.Partitions, "partition_by" -> operation.partitionBy)
    for (last <- current if last.tags.nonEmpty)
      useFeature(Features.Tags, "tags" -> last.document.get("tags"))
    if (needsLog) moveToLog(table)
    new Manifest(document, log)
  }

  private def items(key: String) = Json.items(document.path(key))
  private def set(keys: (String, Any)*): Unit = document = Json.updated(document, keys: _*)
  private def useFeature(feature: Feature, keys: (String, Any)*): Unit =
    document = Json.updated(Features.declare(document, Set(feature)), keys: _*)

  /** Swaps the replaced shards, and gives the schema. Log files before the first change stay. */
  private def editShards(old: Manifest, replace: Replace): ColumnType = {
    val before = old.listedShards()
    val (gone, staying) = before.partition(shard => replace.drops(shard.partition))
    dropped = gone
    val left = NullCounts.recounted(old.described, staying)
    val table = if (replace.added.schema.toOption.isEmpty) left else mergedSchema(Some(left))
    val after = staying ++ added.map(withNullCounts(_, table))
    val same = before.zip(after).takeWhile { case (a, b) => a == b }.size
    val starts = old.olderShards.scanLeft(0L)(_ + Json.count(_, "count")).takeWhile(_ <= same)
    set("shards" -> after.drop(starts.last.toInt).map(_.entry))
    if (old.uses(Features.Log)) set("older_shards" -> old.olderShards.take(starts.size - 1))
    NullCounts.recounted(table, after)
  }

  /** The schema of the rows that stay and the added ones. It also records what they need. */
  private def mergedSchema(staying: Option[ColumnType]): ColumnType = {
    var asked = job.settings.conversion.remembered
    val found = Schema.withViews(operation.schema, asked.layouts, current.map(_.schema))
    val table = staying.fold(found) { old =>
      for (last <- base) asked = asked.only(found.names.diff(old.names).toSet).over(last.conversion)
      if (found.names.toSet != old.names.toSet)
        useFeature(Features.Merge) // any other is refused below
      val both = job.aligned(old, ErasedLabels.leftOut(found, old, added, log.store))
      val merged = SparkFields.appended(both.old, both.added).merge(both.added, keepView = true)
      SparkFields.checkNamesAreKept(both.old, found)
      if (both.isRetyped) useFeature(Features.Retyped)
      merged
    }
    if (operation.added.isRetyped) useFeature(Features.Retyped)
    if (!asked.isEmpty) set("conversion" -> Schema.toJson(asked))
    MissingTimes.allowed(table, operation.added.missingTimes)
  }

  /** Completes a partition's shard with its counts of nulls, so that they can go when it does. */
  private def withNullCounts(shard: Shard, table: ColumnType): Shard =
    if (operation.partitionBy.isEmpty) shard
    else {
      val absent = table.names.diff(operation.schema.names).map(_ -> Seq(shard.rows, 0L))
      val nulls = Json.obj(Json.entries(shard.entry.get("nulls")) ++ absent: _*)
      shard.updated("nulls" -> nulls, "columns" -> table.fields.size)
    }

  private def appendToHistory(
      commitId: String,
      table: ColumnType,
      touched: Seq[Value.Key]
  ): Unit = {
    val version = current.fold(1L)(_.version + 1)
    val now = Instant.now.truncatedTo(ChronoUnit.SECONDS).toString
    var commit = Json.obj("version" -> version, "commit_id" -> commitId, "mode" -> operation.mode)
    commit = Json.updated(commit, "time" -> now, "rows" -> table.counts.rows)
    if (operation.partitionBy.nonEmpty)
      commit = Json.updated(commit, "partitions" -> touched.map(Value.toJson(_)))
    if (operation.partitionBy.nonEmpty && base.isEmpty) {
      val types = operation.partitionBy.map(name => name -> Partitions.typeName(table(name)))
      commit = Json.updated(commit, "partition_by" -> Json.obj(types: _*))
    }
    val past = current.toVector.flatMap(last => Json.list(last.document, "history"))
    set("version" -> version, "history" -> (past :+ commit))
  }

  private def needsLog: Boolean = current.exists { last =>
    def isLarge = base.nonEmpty && Json.dump(last.document).length > MostBytesWithoutLog
    last.uses(Features.Log) || isLarge || last.version >= MostCommitsWithoutLog
  }

  private def moveToLog(table: ColumnType): Unit = {
    val past = base.fold(current.toVector.flatMap(_.intactHistory))(_.olderHistory)
    val history = log.spill(past, items("history"), job, Log.ofHistory)
    set("older_history" -> history._1, "history" -> history._2)
    val older = if (base.exists(_.uses(Features.Log))) items("older_shards") else Vector.empty
    val shards = log.spill(older, items("shards"), job, Log.ofShards)
    set("older_shards" -> shards._1, "shards" -> shards._2)
    val fields = table.fields.map(_._2.extras.spark.getOrElse[JsonNode](NullNode.getInstance))
    val reference = base.flatMap(_.sparkReference)
    def isLarge = Json.dump(Json.obj("" -> fields)).length > MostInlineSparkBytes
    if (fields.exists(!_.isNull) && (reference.nonEmpty || isLarge)) {
      if (!reference.exists(log.read(_) == fields)) set("spark_fields" -> log.write(fields, job))
      set(
        "schema" -> Schema.toJson(table.mapFields((_, c) => c.copy(extras = c.extras.copy(None))))
      )
    }
    useFeature(Features.Log)
  }
}
