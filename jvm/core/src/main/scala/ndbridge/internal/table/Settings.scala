package ndbridge.internal.table

import scala.util.Try

import ndbridge.shaded.jackson.databind.JsonNode
import ndbridge.{Compression, Layout, SchemaMode, WriteMode}
import ndbridge.internal.Errors._
import ndbridge.internal.arrays.{Conversion, Text}
import ndbridge.internal.format.Json

/** A write's checked options. Errors name none, since Scala and Spark spell them differently. */
final case class WriteSettings(
    mode: WriteMode = WriteMode.ERROR,
    conversion: Conversion = Conversion(),
    shardBytes: Long = 128L << 20,
    commitId: Option[String] = None,
    singleWriter: Boolean = false,
    compression: Option[Compression] = None, // None: as the dataset has it
    partitionBy: Option[Seq[String]] = None, // the same
    schemaMode: SchemaMode = SchemaMode.STRICT,
    replaceWhere: Vector[Condition] = Vector.empty,
    ifVersion: Option[Long] = None,
    isReplayable: Boolean = false // whether `commitId` is a stream's, which may run a batch again
) {
  def dropsRows: Boolean = mode == WriteMode.OVERWRITE || mode == WriteMode.REPLACE
  def keepsRows: Boolean = mode == WriteMode.APPEND || mode == WriteMode.REPLACE
  def merges: Boolean = schemaMode == SchemaMode.MERGE

  for (names <- partitionBy if names.distinct != names)
    invalid(s"a partition column is named twice: ${listed(names)}")
  checkRange("a shard's bytes", shardBytes, 1)
  ifVersion.foreach(checkRange("the version that a write rests on", _, 1))
  if (commitId.exists(Text.utf8(_).isEmpty)) invalid("the commit id must not be empty")
}

/** Makes settings from text, which is how Spark's data source gets its options. */
object Settings {
  val ReadOptions: Seq[String] = Seq("version", "verify", "row_numbers")
  val WriteOptions: Seq[String] =
    Seq("dtypes", "layouts", "shapes", "shard_bytes", "commit_id", "single_writer") ++
      Seq("compression", "partition_by", "schema_mode")

  def write(mode: WriteMode, options: TextOptions): WriteSettings = WriteSettings(
    mode,
    Conversion(
      options.byColumn("dtypes")(_.textValue.trim),
      options.byColumn("layouts")(_.textValue.trim).map(entry => entry._1 -> layout(entry._2)),
      options.byColumn("shapes")(shape)
    ),
    options.number("shard_bytes").getOrElse(WriteSettings().shardBytes),
    options.text("commit_id"),
    options.flag("single_writer").contains(true),
    options.text("compression").map(compression),
    options.names("partition_by"),
    options.text("schema_mode").fold(SchemaMode.STRICT)(schemaMode),
    options.list("replace_where").fold(Vector.empty[Condition])(conditions),
    options.number("if_version")
  )

  def mode(name: String): WriteMode = oneOf("mode", WriteMode.values.toSeq, name)
  def compression(name: String): Compression = oneOf("compression", Compression.values.toSeq, name)
  def schemaMode(name: String): SchemaMode = oneOf("schema mode", SchemaMode.values.toSeq, name)
  def layout(name: String): Layout = oneOf("a layout", Layout.values.toSeq, name)

  private def oneOf[A <: Enum[A]](what: String, all: Seq[A], name: String): A = {
    val names = all.map(Json.nameOf(_))
    if (names.contains(name)) all(names.indexOf(name))
    else invalid(s"$what must be one of ${names.mkString(", ")}, found ${quoted(name)}")
  }

  private def conditions(filters: Vector[JsonNode]): Vector[Condition] = {
    def misfit(found: Any) =
      invalid(s"the option replace_where must be a list of [column, operator, value], found $found")
    if (filters.isEmpty) misfit("[]")
    filters.map { filter =>
      def plain(value: JsonNode): Any =
        if (value.isContainerNode) misfit(filter)
        else if (value.isNumber) value.numberValue
        else if (value.isBoolean) value.booleanValue
        else value.textValue
      Json.items(filter) match {
        case Seq(column, operator, value) if column.isTextual && operator.isTextual =>
          val values = if (value.isArray) Json.items(value) else Vector(value)
          Condition(column.asText, operator.asText, values.map(plain))
        case _ => misfit(filter)
      }
    }
  }

  private def shape(json: JsonNode): Vector[Long] =
    (if (json.isArray) Json.items(json) else Vector(json)).map(_.toString.toLong)
}

/** Parses the values of options that come as text. */
trait TextOptions {
  def text(key: String): Option[String]
  def flag(key: String): Option[Boolean] = parsed(key, "true or false")(_.toBoolean)
  def number(key: String): Option[Long] = parsed(key, "a whole number")(_.toLong)

  def list(key: String): Option[Vector[JsonNode]] =
    parsed(key, "a JSON list")(json => Json.list(Json.parse(s"""{"":$json}""", key), ""))

  def names(key: String): Option[Seq[String]] = list(key).map(_.map(_.asText))

  // JSON, because Spark folds the case of option names and column names may hold anything.
  def byColumn[A](key: String)(read: JsonNode => A): Map[String, A] =
    parsed(key, "a JSON object by column name") { json =>
      Json.entries(Json.parse(json, key)).map { case (name, value) => name -> read(value) }.toMap
    }.getOrElse(Map.empty)

  private def parsed[A](key: String, wanted: String)(parse: String => A) = text(key).map { value =>
    Try(parse(value)).getOrElse(invalid(s"the option $key must be $wanted, found ${quoted(value)}"))
  }
}
