package ndbridge.internal.table

import com.fasterxml.jackson.databind.JsonNode
import ndbridge.ConflictException
import ndbridge.internal.Errors._
import ndbridge.internal.arrays.ColumnType
import ndbridge.internal.format.Json

/** What a commit does, as a value: what it read, and what it changes. */
sealed trait Operation

/** `schema` is of the added rows alone. */
sealed abstract class Write(val mode: String) extends Operation {
  def partitionBy: Seq[String]
  def schema: ColumnType
  def added: Written
}

/** Reads nothing, and drops every shard. A first write does so in the mode "error" too. */
final case class Overwrite(
    partitionBy: Seq[String],
    schema: ColumnType,
    added: Written,
    how: String
) extends Write(how)

/** Reads the partitioning, and drops nothing. */
final case class Append(partitionBy: Seq[String], schema: ColumnType, added: Written)
    extends Write("append")

/** Reads the partitioning, and drops the partitions that it adds to. */
final case class Replace(partitionBy: Seq[String], schema: ColumnType, added: Written)
    extends Write("replace") {
  private val keys = added.shards.map(_.partition).toSet
  def drops(shard: Shard): Boolean = keys(shard.partition)
}

/** An append or a replace whose id is in the history. It reads that commit's rows. */
final case class Rerun(commit: JsonNode) extends Operation

object Operation {

  /** Throws `ConflictException` unless what the operation read still holds in this version. */
  def check(operation: Operation, current: Manifest): Unit = operation match {
    case _: Overwrite =>
    case write: Write =>
      if (write.partitionBy != current.partitionBy)
        throw new ConflictException(
          s"another writer has partitioned the dataset by ${listed(current.partitionBy)}"
        )
    case Rerun(ours) =>
      val (id, version) = (Json.text(ours, "commit_id"), Json.count(ours, "version"))
      for (later <- current.history(version) if removesRows(later, ours, current))
        throw new ConflictException(
          s"the commit id ${quoted(id)} made version $version, but version ${later.get("version")} " +
            "overwrote its rows or deleted them; write them under a new commit id"
        )
  }

  private def removesRows(later: JsonNode, earlier: JsonNode, current: Manifest): Boolean = {
    def keys(commit: JsonNode) =
      Json.items(commit.path("partitions")).map(Value.keyOf).map(current.key)
    def overlap = keys(later).exists(keys(earlier).toSet)
    val mode = Json.text(later, "mode")
    mode == "overwrite" || (Set("replace", "delete")(mode) && overlap)
  }
}
