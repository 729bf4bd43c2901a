package ndbridge.internal.table

import java.nio.charset.StandardCharsets.ISO_8859_1

import ndbridge.shaded.jackson.databind.JsonNode
import ndbridge.shaded.jackson.databind.node.ObjectNode
import ndbridge.internal.Errors._
import ndbridge.internal.arrays.Text
import ndbridge.internal.format.Json

/** A value as its column stores it, so that booleans and times are whole numbers. */
sealed trait Value extends Ordered[Value] with Product with Serializable {
  def compare(that: Value): Int = (this, that) match {
    case (Whole(a), Whole(b)) => a.compare(b)
    case (a: Words, b: Words) => a.bytes.compare(b.bytes)
    case _ => damaged(s"$this and $that cannot be values of one column")
  }
}
final case class Whole(number: BigInt) extends Value
final case class Words(text: String) extends Value {

  /** A character for each byte of UTF-8, which sorts as the code points do. */
  lazy val bytes: String = new String(Text.utf8(text), ISO_8859_1)
}

object Value {

  /** A partition's value in each of its columns. */
  type Key = Vector[Option[Value]]

  def fromJson(node: JsonNode): Option[Value] =
    if (node.isTextual) Some(Words(node.asText))
    else if (node.isIntegralNumber) Some(Whole(BigInt(node.bigIntegerValue)))
    else if (node.isNull) None
    else damaged(s"${node.toString.take(60)} cannot be a partition's value")

  def toJson(value: Value): AnyRef = value match {
    case Whole(number) => number.bigInteger
    case Words(text) => text
  }

  def keyOf(array: JsonNode): Key = Json.items(array).map(fromJson)
  def toJson(key: Key): Vector[Option[AnyRef]] = key.map(_.map(toJson(_)))

  /** Orders keys column by column, with a null before any value. */
  val keyOrder: Ordering[Key] = (a, b) =>
    a.zip(b).map { case (x, y) => Ordering[Option[Value]].compare(x, y) }.find(_ != 0).getOrElse(0)
}

/** A shard's own file, or one of its column files. */
final class ShardFile(entry: JsonNode, val names: Vector[String]) extends Serializable {
  val path: String = Shard.innerPath(entry)
  val bytes: Long = Json.count(entry, "bytes")
  val crc32: String = Json.text(entry, "crc32")
  val decodedBytes: Long = if (entry.has("raw_bytes")) Json.count(entry, "raw_bytes") else bytes
}

/** What a manifest says of one shard. `entry` is kept whole, with the keys of later releases. */
final case class Shard(entry: JsonNode) {

  /** The shard's files. Its own comes first, and gives the columns that no other names. */
  val parts: Vector[ShardFile] = new ShardFile(entry, Vector.empty) +: Shard.columnFiles(entry)
  val path: String = parts.head.path
  val rows: Long = Json.count(entry, "rows")
  val bytes: Long = parts.map(_.bytes).sum
  val decodedBytes: Long = parts.map(_.decodedBytes).sum
  val partition: Value.Key = Value.keyOf(entry.path("partition"))

  /** The size of each file that it needs. */
  def files: Map[String, Long] = parts.map(part => part.path -> part.bytes).toMap

  def updated(entries: (String, Any)*): Shard =
    Shard(Json.updated(entry.asInstanceOf[ObjectNode], entries: _*))
}

object Shard {
  private val Part = "[A-Za-z0-9._=-]+".r.pattern

  private def columnFiles(entry: JsonNode): Vector[ShardFile] = {
    val entries = if (entry.has("column_files")) Json.list(entry, "column_files") else Vector.empty
    val files = entries.map(file => new ShardFile(file, Json.list(file, "names").map(_.textValue)))
    val names = files.flatMap(_.names)
    if (names.contains(null) || names.distinct != names)
      damaged(s"the column files of ${innerPath(entry)} must name each column once")
    files
  }

  /** The entry's path. Throws if it could lead out of the dataset's folder. */
  def innerPath(entry: JsonNode): String = {
    val path = Json.text(entry, "path")
    def isPlain(part: String) = part != "." && part != ".." && Part.matcher(part).matches
    if (path.split("/", -1).forall(isPlain)) path
    else damaged(s"the shard path ${quoted(path.take(200))} must stay inside the dataset's folder")
  }
}
