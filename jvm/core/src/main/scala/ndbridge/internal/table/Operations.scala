package ndbridge.internal.table

import scala.collection.immutable.TreeMap

import ndbridge.shaded.jackson.databind.JsonNode
import ndbridge.ConflictException
import ndbridge.internal.Errors._
import ndbridge.internal.arrays.ColumnType
import ndbridge.internal.format.Json

/** What a commit does, as a value: what it read, and what it changes. */
sealed trait Operation

/** An operation that makes a version. `schema` is of the added rows alone. */
sealed abstract class Write(val mode: String) extends Operation {
  def partitionBy: Seq[String]
  def schema: ColumnType
  def added: Written
}

/** Drops every shard, as any first write does. It reads the partitioning if it `inherits` it. */
final case class Overwrite(
    partitionBy: Seq[String],
    schema: ColumnType,
    added: Written,
    how: String,
    inherits: Boolean
) extends Write(how)

/** Reads the partitioning, and drops nothing. */
final case class Append(partitionBy: Seq[String], schema: ColumnType, added: Written)
    extends Write("append")

/** Drops the partitions that it adds to, or that `where` names. A delete is one with no rows. */
final case class Replace(
    partitionBy: Seq[String],
    schema: ColumnType,
    added: Written,
    where: Option[Where],
    how: String = "replace"
) extends Write(how) {
  private val keys = added.shards.map(_.partition).toSet
  def drops(key: Value.Key): Boolean = where.fold(keys(key))(_.holds(key))
}

/** Conditions on partition columns, whose values are as this schema stores them. */
final class Where(conditions: Seq[Condition], partitionBy: Seq[String], schema: ColumnType) {
  private val filters =
    conditions.map(c => Filter.of(c, schema, schema) -> partitionBy.indexOf(c.column))

  def holds(key: Value.Key): Boolean = filters.forall { case (filter, place) =>
    key.lift(place).exists(filter.holdsFor)
  }

  def checkTypes(now: ColumnType): Unit =
    for (name <- conditions.map(_.column); column = now(name))
      if (column.logical != schema(name).logical && column.counts.nulls < column.counts.rows)
        throw new ConflictException(
          s"another writer has changed the column ${quoted(name)} to $column; try again"
        )
}

/** An append or a replace whose id is in the history. It reads that commit's rows. */
final case class Rerun(commit: JsonNode) extends Operation

object Operation {

  /** Throws `ConflictException` unless what the operation read still holds in this version. */
  def check(operation: Operation, current: Manifest): Unit = operation match {
    case overwrite: Overwrite if !overwrite.inherits =>
    case write: Write =>
      if (write.partitionBy != current.partitionBy)
        throw new ConflictException(
          s"another writer has partitioned the dataset by ${listed(current.partitionBy)}"
        )
      write match {
        case replace: Replace => replace.where.foreach(_.checkTypes(current.schema))
        case _ =>
      }
    case Rerun(ours) =>
      val (id, version) = (Json.text(ours, "commit_id"), versionOf(ours))
      for (later <- versionThatRemoved(ours, current))
        throw new ConflictException(
          s"the commit id ${quoted(id)} made version $version, but version $later " +
            "overwrote its rows or deleted them; write them under a new commit id"
        )
  }

  /** Throws if a commit after `version` changed the partitions that a write `drops` (None: all). */
  def checkUnchanged(
      version: Long,
      drops: Option[Value.Key => Boolean],
      found: Option[Manifest]
  ): Unit = {
    def overrule = found.fold("") { last =>
      s". To undo that, give ifVersion(${last.version}), or Spark's option if_version=${last.version}"
    }
    def conflict(cause: String) = throw new ConflictException(
      s"this write rests on version $version, but $cause; read the dataset again, and write anew" +
        overrule
    )
    val current = found.getOrElse(conflict("there is no dataset"))
    if (current.version < version) conflict(s"the latest is ${current.version}")
    val commits = current.history(version - 1).map(commit => versionOf(commit) -> commit).toMap
    // Newest first, so that no key from before an overwrite meets a filter of another type.
    for (number <- current.version until version by -1) {
      val later = commits.getOrElse(number, conflict(s"the history lacks version $number"))
      def addsNoRows =
        commits.get(number - 1).exists(_.get("rows").asLong == later.get("rows").asLong)
      def touched = keysIn(later, "partitions", current) ++ keysIn(later, "changed", current)
      val changesRows = Json.text(later, "mode") match {
        case "compact" | "tag" | "untag" => false
        case "append" if addsNoRows => false
        case "overwrite" => true
        case _ => drops.forall(touched.exists(_))
      }
      if (changesRows)
        conflict(
          s"version $number (${Manifest.revision(later).mode}) changed rows that it would drop"
        )
    }
  }

  /** The version that removed this commit's rows, unless a restore has brought them back. */
  private def versionThatRemoved(ours: JsonNode, current: Manifest): Option[Long] = {
    val written = keysIn(ours, "partitions", current).toSet
    val start = TreeMap(versionOf(ours) -> Option.empty[Long])
    val removals = current.history(versionOf(ours)).foldLeft(start) { (earlier, later) =>
      val (mode, number) = (Json.text(later, "mode"), versionOf(later))
      def overlaps = keysIn(later, "partitions", current).exists(written)
      val removes = mode == "overwrite" || Set("replace", "delete")(mode) && overlaps
      val removal =
        if (later.has("restored")) earlier.getOrElse(Json.count(later, "restored"), Some(number))
        else earlier.last._2.orElse(Some(number).filter(_ => removes))
      earlier.updated(number, removal)
    }
    removals.last._2
  }

  def versionOf(commit: JsonNode): Long = Json.count(commit, "version")

  private def keysIn(commit: JsonNode, list: String, current: Manifest) =
    Json.items(commit.path(list)).map(Value.keyOf).map(current.key)
}
