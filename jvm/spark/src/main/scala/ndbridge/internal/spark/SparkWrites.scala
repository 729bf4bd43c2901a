package ndbridge.internal.spark

import java.util.Locale

import ndbridge.{SchemaMode, WriteMode}
import ndbridge.internal.Errors._
import ndbridge.internal.table.{Settings, WriteSettings}
import org.apache.spark.sql.{SaveMode, SparkSession}
import org.apache.spark.sql.types.StructType

/** Obeys Spark's own ways to ask for partitions, a replace and a merge. */
object SparkWrites {
  private val PartitionBy = "__partition_columns"
  private val Overwrites = "partitionOverwriteMode"
  private val SessionOverwrites = s"spark.sql.sources.$Overwrites"
  val BatchOptions: Seq[String] = Settings.WriteOptions ++
    Seq("mergeSchema", Overwrites, PartitionBy, "replace_where", "if_version")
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
    val overwrites = options.text(Overwrites).getOrElse(spark.conf.get(SessionOverwrites))
    if (!overwrites.matches("(?i)static|dynamic"))
      invalid(s"$Overwrites must be static or dynamic, found ${quoted(overwrites)}")
    def isPartitioned =
      asked.partitionBy.orElse(location.current.map(_.partitionBy)).exists(_.nonEmpty)
    val replaces =
      mode == SaveMode.Overwrite && overwrites.equalsIgnoreCase("dynamic") && isPartitioned
    for (name <- Seq("replace_where", "if_version") if options.text(name).nonEmpty)
      if (mode != SaveMode.Overwrite) invalid(s"the option $name needs the save mode overwrite")
    if (asked.replaceWhere.nonEmpty && options.text(Overwrites).nonEmpty)
      invalid(s"give the option replace_where or $Overwrites, and not both")
    if (asked.replaceWhere.nonEmpty || replaces) asked.copy(mode = WriteMode.REPLACE) else asked
  }

  /** Adds Spark's own `partitionBy` and `mergeSchema` to our settings. */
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
