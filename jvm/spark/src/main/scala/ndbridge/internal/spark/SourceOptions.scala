package ndbridge.internal.spark

import java.util.Locale

import ndbridge.internal.Errors._
import ndbridge.internal.dataset.TextOptions
import org.apache.spark.sql.SparkSession

/** The data source's options. Those with a dot in their name are Hadoop's. */
final class SourceOptions(all: Map[String, String], known: Seq[String]) extends TextOptions {
  private val (hadoop, ours) = all.toVector.partition(_._1.contains('.'))
  private val values = ours.map { case (key, value) => key.toLowerCase(Locale.ROOT) -> value }.toMap
  private val ofPython =
    Set("_durable", "_filters", "_job", "_kept", "_numbered", "_reach", "_writes")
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
    Location(spark, path, hadoop.toMap, flag("_durable").getOrElse(true))
  }

  def text(key: String): Option[String] = values.get(key.toLowerCase(Locale.ROOT))
}
