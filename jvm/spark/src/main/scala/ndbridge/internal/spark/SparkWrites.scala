package ndbridge.internal.spark

import java.util.Locale

import ndbridge.{SchemaMode, WriteMode}
import ndbridge.internal.Errors._
import ndbridge.internal.dataset.{Log, Settings, Versions, WriteSettings}
import org.apache.spark.sql.{SaveMode, SparkSession}
import org.apache.spark.sql.types.StructType

/** Obeys Spark's own ways to ask for partitions, a replace and a merge. */
object SparkWrites {
  private val PartitionBy = "__partition_columns"
  private val Overwrites = "partitionOverwriteMode"
  val BatchOptions: Seq[String] =
    Settings.WriteOptions ++ Seq("mergeSchema", Overwrites, PartitionBy)
  val StreamOptions: Seq[String] =
    Settings.WriteOptions
      .diff(Seq("commit_id")) ++ Seq("mergeSchema", "checkpointLocation", "queryName")

  def settings(
      spark: SparkSession,
      mode: SaveMode,
      options: SourceOptions,
      location: Location,
      schema: StructType
  ): WriteSettings = {
    val plain = WriteMode.valueOf(mode.name.stripSuffix("IfExists").toUpperCase(Locale.ROOT))
    val columns = options.names(PartitionBy).getOrElse(Nil).map { name =>
      schema.names.find(spark.sessionState.conf.resolver(_, name)).getOrElse(name)
    }
    val asked = withSparks(Settings.write(plain, options), options, columns)
    val overwrites =
      options.text(Overwrites).getOrElse(spark.conf.get(s"spark.sql.sources.$Overwrites"))
    if (!overwrites.matches("(?i)static|dynamic"))
      invalid(s"$Overwrites must be static or dynamic, found ${quoted(overwrites)}")
    def isPartitioned = asked.partitionBy
      .orElse(Versions.current(new Log(location.store)).map(_.partitionBy))
      .exists(_.nonEmpty)
    val replaces =
      mode == SaveMode.Overwrite && overwrites.equalsIgnoreCase("dynamic") && isPartitioned
    if (replaces) asked.copy(mode = WriteMode.REPLACE) else asked
  }

  def withSparks(
      ours: WriteSettings,
      options: SourceOptions,
      columns: Seq[String]
  ): WriteSettings = {
    val partitionBy = Some(columns.toVector).filter(_.nonEmpty)
    val schemaMode = options.flag("mergeSchema").map(if (_) SchemaMode.MERGE else SchemaMode.STRICT)
    if (partitionBy.nonEmpty && ours.partitionBy.nonEmpty)
      invalid("give partitionBy or the option partition_by, and not both")
    if (schemaMode.nonEmpty && options.text("schema_mode").nonEmpty)
      invalid("give the option mergeSchema or schema_mode, and not both")
    ours.copy(
      partitionBy = partitionBy.orElse(ours.partitionBy),
      schemaMode = schemaMode.getOrElse(ours.schemaMode)
    )
  }
}
