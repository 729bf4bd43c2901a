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
  private val Lasting = Settings.WriteOptions ++ Seq("mergeSchema", Overwrites, PartitionBy)
  val BatchOptions: Seq[String] = Lasting ++ Seq("replace_where", "if_version")
  // A table keeps its options, so a commit id would skip every write after the first.
  val TableOptions: Seq[String] = Lasting.diff(Seq("commit_id")) ++ Settings.ReadOptions
  val StreamOptions: Seq[String] =
    Settings.WriteOptions
      .diff(Seq("commit_id")) ++ Seq("mergeSchema", "checkpointLocation", "queryName")

  def settings(
      spark: SparkSession,
      mode: SaveMode,
      options: SourceOptions,
      location: Location,
      schema: StructType,
      partitionColumns: Seq[String] = Nil
  ): WriteSettings = {
    val plain = WriteMode.valueOf(mode.name.stripSuffix("IfExists").toUpperCase(Locale.ROOT))
    val columns = options.names(PartitionBy).getOrElse(partitionColumns).map { name =>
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

  /** For an overwrite whose own options are lost, and may have asked to keep other partitions. */
  def checkOverwritesAreChosen(spark: SparkSession, options: SourceOptions): Unit =
    if (options.text(Overwrites).isEmpty && !spark.conf.getAll.contains(SessionOverwrites))
      invalid(
        s"insertInto drops the writer's options, so set $SessionOverwrites: to dynamic to keep " +
          "the other partitions, or to static to delete them"
      )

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
