package ndbridge.spark

import java.util.Locale

import scala.util.Try

import com.fasterxml.jackson.databind.JsonNode
import ndbridge.NdbridgeException.{invalid, listed, quoted}
import ndbridge.arrays.Conversion
import ndbridge.dataset.WriteSettings
import ndbridge.format.Json
import org.apache.spark.sql.{SaveMode, SparkSession}

/** The data source's options. Those with a dot in their name are Hadoop's. */
private[spark] final class SourceOptions(all: Map[String, String], known: String*) {
  private val (hadoop, ours) = all.toVector.partition(_._1.contains('.'))
  private val values = ours.map { case (key, value) => key.toLowerCase(Locale.ROOT) -> value }.toMap
  private val ofPython = Set("_durable", "_job", "_numbered", "_reach", "_writes")
  if (values.contains("__partition_columns"))
    invalid("ndbridge has no partitionBy; write a dataset for each part")
  for (key <- values.keys if key != "path" && !ofPython(key) && !known.contains(key))
    invalid(s"there is no option ${quoted(key)}; the options are ${listed(known)}")

  def location(spark: SparkSession): Location = {
    val path = values
      .get("path")
      .filter(_.nonEmpty)
      .getOrElse(invalid("give the dataset's path, and only one"))
    // Python turns durability off for a dataset that it deletes at once.
    Location(spark, path, hadoop.toMap, flag("_durable").getOrElse(true))
  }

  def text(key: String): Option[String] = values.get(key)
  def flag(key: String): Option[Boolean] = parsed(key, "true or false")(_.toBoolean)
  def number(key: String): Option[Long] = parsed(key, "a whole number")(_.toLong)

  def writeSettings(mode: SaveMode): WriteSettings = WriteSettings(
    if (mode == SaveMode.ErrorIfExists) "error" else mode.name.toLowerCase(Locale.ROOT),
    Conversion(
      byColumn("dtypes")(_.textValue.trim),
      byColumn("layouts")(_.textValue.trim),
      byColumn("shapes")(shape)
    ),
    number("shard_bytes").getOrElse(WriteSettings().shardBytes),
    values.get("commit_id"),
    flag("single_writer").contains(true)
  )

  private def shape(json: JsonNode): Vector[Long] =
    (if (json.isArray) Json.items(json) else Vector(json)).map(_.toString.toLong)

  // JSON, because Spark folds the case of option names and column names may hold anything.
  private def byColumn[A](key: String)(read: JsonNode => A): Map[String, A] =
    parsed(key, "a JSON object by column name") { text =>
      Json.entries(Json.parse(text, key)).map { case (name, value) => name -> read(value) }.toMap
    }.getOrElse(Map.empty)

  private def parsed[A](key: String, wanted: String)(parse: String => A): Option[A] =
    values.get(key).map { text =>
      Try(parse(text)).getOrElse(invalid(s"the option $key must be $wanted, found ${quoted(text)}"))
    }
}
