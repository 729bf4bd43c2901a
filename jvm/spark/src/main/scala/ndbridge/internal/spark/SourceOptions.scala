package ndbridge.internal.spark

import java.util.Locale

import ndbridge.internal.Errors._
import ndbridge.internal.table.TextOptions
import org.apache.spark.sql.SparkSession
import org.apache.spark.sql.catalyst.util.CaseInsensitiveMap

/** The data source's options. Those with a dot in their name are Hadoop's, and keep their case. */
final class SourceOptions(all: Map[String, String], known: Seq[String]) extends TextOptions {
  private val spelled = all match {
    case folded: CaseInsensitiveMap[_] => folded.originalMap.map(pair => pair._1 -> all(pair._1))
    case _ => all
  }
  private val (dotted, ours) = spelled.toVector.partition(_._1.contains('.'))
  val hadoop: Map[String, String] = dotted.toMap
  private val values = ours.map { case (key, value) => key.toLowerCase(Locale.ROOT) -> value }.toMap
  private val ofPython =
    Set(
      "_durable",
      "_filters",
      "_job",
      "_kept",
      "_latest",
      "_numbered",
      "_reach",
      "_seal",
      "_source_rows",
      "_view",
      "_writes"
    )
  for (
    key <- values.keys if key != "path" && !ofPython(key) && !known.exists(_.equalsIgnoreCase(key))
  )
    invalid(
      s"there is no option ${quoted(key)}; the options are ${listed(known.filterNot(_.startsWith("_")))}"
    )

  def location(spark: SparkSession): Location = {
    val path = text("path").getOrElse("")
    if (path.isEmpty) invalid("give the dataset's path, and only one")
    // Python turns durability off for a dataset that it deletes at once.
    Location(spark, path, hadoop, flag("_durable").getOrElse(true))
  }

  def text(key: String): Option[String] = values.get(key.toLowerCase(Locale.ROOT))
}
