package ndbridge.internal.table

import ndbridge.shaded.jackson.databind.JsonNode
import ndbridge.shaded.jackson.databind.node.ObjectNode
import ndbridge.{Compression, Revision, SchemaException}
import ndbridge.internal.Errors._
import ndbridge.internal.arrays.{ColumnType, Conversion, StructOf, TextOf}
import ndbridge.internal.format.{Feature, Features, Json, Readers}

/** One version. It reads its log lazily, and keeps `document` for the keys of later releases. */
final class Manifest(val document: ObjectNode, val log: Log, storedSeal: Option[String] = None) {
  Features.check(document, Readers)
  val version: Long = Json.count(document, "version")

  /** The columns, without Spark's fields if these are in the log. `described` has them. */
  val schema: ColumnType = Schema.fromJson(Json.child(document, "schema"))
  if (!schema.logical.isInstanceOf[StructOf] || schema.hasNulls)
    damaged("the schema must be a struct without nulls")

  val partitionBy: Vector[String] = listIfUsed(Features.Partitions, "partition_by").map(_.textValue)
  try Partitions.checkColumns(schema, partitionBy.map(String.valueOf(_)))
  catch { case error: SchemaException => damaged(s"partition_by is wrong: ${error.getMessage}") }

  val olderShards: Log.Items = listIfUsed(Features.Log, "older_shards")
  val olderHistory: Log.Items = listIfUsed(Features.Log, "older_history")
  val sparkReference: Option[JsonNode] =
    Option(document.get("spark_fields")).filter(_ => uses(Features.Log))

  (olderShards ++ olderHistory).foreach(Json.count(_, "count"))
  Json.list(document, "history").foreach(Manifest.revision)
  private val recentShards = parseShards(
    Json.list(document, "shards"),
    olderShards.foldLeft(BigInt(schema.counts.rows))(_ - Json.count(_, "rows"))
  )

  /** Its file's checksum, which tells it from the same version of a dataset made anew. */
  lazy val seal: String = storedSeal.getOrElse(Log.sealOf(Log.seal(document)))

  def uses(feature: Feature): Boolean = Features.uses(document, feature)

  def tags: Map[String, Long] =
    if (!uses(Features.Tags)) Map.empty
    else {
      val all = Json.child(document, "tags")
      Json.entries(all).map(entry => entry._1 -> Json.count(all, entry._1, version)).toMap
    }

  /** The dtypes, layouts and shapes of the write that fixed the schema, which appends inherit. */
  def conversion: Conversion =
    Option(document.get("conversion")).fold(Conversion())(Schema.conversionFromJson)

  /** The compression of the latest write, which the next inherits. */
  def compression: Compression =
    if (document.path("compression").asText == "zstd") Compression.ZSTD else Compression.NONE

  lazy val described: ColumnType = sparkReference.fold(schema) { reference =>
    val fields = schema.names.zip(log.read(reference)).filterNot(_._2.isNull).toMap
    schema.mapFields((name, column) => SparkFields.attach(column, fields.get(name)))
  }

  /** A partition's key with missing dates as null. Release 0.2.0 kept them as an integer. */
  def key(stored: Value.Key): Value.Key = stored.zipWithIndex.map { case (value, place) =>
    def isDate = partitionBy.lift(place).exists(schema(_).toString.startsWith("datetime"))
    value.filterNot(_ == Whole(Long.MinValue) && isDate)
  }

  /** The shards that pass the filters on partition columns, in the order of their commits. */
  def listedShards(filters: Seq[Filter] = Nil): Vector[Shard] = {
    val placed = filters.map(filter => filter -> partitionBy.indexOf(filter.column))
    val older = olderShards.flatMap { reference =>
      def mayHold = placed.forall { case (filter, place) =>
        val range = Json.list(reference, "ranges").lift(place)
        range.forall(ends => filter.mayHoldWithin(Value.keyOf(ends).flatten))
      }
      if (mayHold) parseShards(log.read(reference), BigInt(Json.count(reference, "rows"))) else Nil
    }
    (older ++ recentShards).filter(s => placed.forall(f => f._1.holdsFor(s.partition(f._2))))
  }

  /** The commits after that version, oldest first; or of those, the one with this id. */
  def history(
      after: Long = 0,
      commitId: Option[String] = None,
      skipDamage: Boolean = false
  ): Vector[JsonNode] = {
    def mayHave(reference: JsonNode) = commitId.filterNot(Log.isRandom).forall { id =>
      val ids = Json.list(reference, "ids").map(end => Words(end.asText))
      ids.nonEmpty && ids.head <= Words(id) && Words(id) <= ids.last
    }
    val older = olderHistory.filter(r => Json.count(r, "version") > after && mayHave(r))
    val advice = "a file that holds only history; restore it, or overwrite the dataset to drop it"
    val files = if (skipDamage) older.filter(log.isIntact) else older
    (about(s"cannot read $advice")(files.flatMap(log.read)) ++ Json.list(document, "history"))
      .filter { commit =>
        Json.count(commit, "version") > after && commitId.forall(
          _ == Json.text(commit, "commit_id")
        )
      }
  }

  /** The references to history files that can still be read, which an overwrite keeps. */
  def intactHistory: Log.Items = olderHistory.filter(log.isIntact)

  /** Reads each file that it refers to, other than shards. */
  def checkLog(): Unit = {
    (olderShards ++ sparkReference).foreach(log.read)
    history().foreach(Manifest.revision)
  }

  private def listIfUsed(feature: Feature, key: String) =
    if (uses(feature)) Json.list(document, key) else Vector.empty

  private def parseShards(entries: Log.Items, rows: BigInt): Vector[Shard] = {
    val shards = entries.map(Shard(_)).map { shard =>
      val meant = key(shard.partition)
      if (meant == shard.partition) shard else shard.updated("partition" -> Value.toJson(meant))
    }
    val areText = partitionBy.map(schema(_).logical.isInstanceOf[TextOf])
    def fits(key: Value.Key) =
      key.corresponds(areText)((value, isText) => value.forall(_.isInstanceOf[Words] == isText))
    if (!shards.forall(shard => fits(shard.partition)))
      damaged(s"a shard's partition does not fit ${listed(partitionBy)}")
    if (shards.map(shard => BigInt(shard.rows)).sum != rows)
      damaged(s"the shards' rows do not add up to $rows")
    shards
  }
}

object Manifest {

  /** Parses a commit of the history into its public form. */
  def revision(commit: JsonNode): Revision = {
    val (number, rows) = (Json.count(commit, "version"), Json.count(commit, "rows"))
    def text(key: String) = Json.text(commit, key)
    val mode = text("mode") match {
      case "error" | "ignore" => "create"
      case "overwrite" if commit.has("restored") => "restore"
      case stored => stored
    }
    new Revision(number, text("commit_id"), mode, text("time"), rows)
  }
}
