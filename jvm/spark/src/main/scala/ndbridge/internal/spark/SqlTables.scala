package ndbridge.internal.spark

import ndbridge.{SchemaMode, WriteMode}
import ndbridge.internal.Errors._
import ndbridge.internal.arrays.{ColumnType, Conversion}
import ndbridge.internal.dataset._
import ndbridge.internal.stores.Store
import org.apache.spark.SPARK_VERSION
import org.apache.spark.sql.{DataFrame, SaveMode, SparkSession}
import org.apache.spark.sql.catalyst.catalog.CatalogTable
import org.apache.spark.sql.catalyst.expressions.{Attribute, Cast}
import org.apache.spark.sql.catalyst.plans.logical.Project
import org.apache.spark.sql.execution.command.CreateDataSourceTableAsSelectCommand
import org.apache.spark.sql.execution.datasources.InsertIntoDataSourceCommand
import org.apache.spark.sql.types.StructType

/** The statements that make and fill a table. */
object SqlTables {
  private type Parameters = Map[String, String]

  /** CREATE TABLE commits nothing, since the first commit fixes how vectors are viewed. */
  def create(
      spark: SparkSession,
      table: CatalogTable,
      parameters: Parameters,
      declared: Option[StructType],
      stored: => StructType
  ): StructType = {
    refuseBuckets(table)
    // Spark would look for such partitions in its catalog, and truncate and drop none.
    if (table.partitionColumnNames.nonEmpty)
      invalid(
        "PARTITIONED BY is not supported; give OPTIONS (partition_by " +
          table.partitionColumnNames.mkString("'[\"", "\", \"", "\"]')")
      )
    val options = new SourceOptions(parameters, SparkWrites.TableOptions)
    // Spark names a managed table's folder later, and makes it.
    val location = options.text("path").map(_ => options.location(spark))
    val isNew = location.forall(_.isUnwritten)
    if (location.isEmpty && declared.isEmpty) invalid("give the table's columns or location")
    val columns = declared.filter(_ => isNew).getOrElse(stored)
    val settings = SparkWrites.withSparks(Settings.write(WriteMode.APPEND, options), options, Nil)
    val noRows = new Tables(Schemas.checked(columns), settings.conversion).empty
    Job(settings, "", None).check(ColumnType.of(noRows))
    if (isNew) checkWritable(options)
    for (place <- location if isNew) {
      for (name <- Store.foreignNames(place.store).headOption)
        invalid(
          s"${place.store.location} is not a dataset, and holds files such as ${quoted(name)}"
        )
      place.makeFolder()
    }
    declared.getOrElse(columns)
  }

  /** CREATE TABLE AS and `saveAsTable`. Returns the table's columns. */
  def save(
      command: CreateDataSourceTableAsSelectCommand,
      mode: SaveMode,
      parameters: Parameters,
      data: DataFrame
  ): StructType = {
    val (spark, table) = (data.sparkSession, command.table)
    if (mode == SaveMode.Append) {
      write(asQueried(data, table.schema), Some(table), parameters, mode, isNew = false)
      spark.catalog.refreshTable(table.identifier.quotedString) // or its cached rows would stay
    } else {
      refuseBuckets(table)
      // For a new table Spark always asks to overwrite, though the folder may hold a dataset.
      val asked = if (command.mode == SaveMode.Append) SaveMode.Append else mode
      write(data, Some(table), parameters, asked, isNew = true)
    }
    Columns.nullable(Schemas.checked(data.schema))
  }

  def insert(
      data: DataFrame,
      columns: StructType,
      parameters: Parameters,
      overwrite: Boolean
  ): Unit = {
    val table = Statements.running(data.sparkSession) match {
      case Some(command: InsertIntoDataSourceCommand) => command.logicalRelation.catalogTable
      case _ => unsupported("this Spark does not show which table is meant; write by path")
    }
    val mode = if (overwrite) SaveMode.Overwrite else SaveMode.Append
    write(asQueried(data, columns), table, parameters, mode, isNew = false)
    // Spark would keep the old feature names, and plan with what ANALYZE TABLE found before.
    val catalog = data.sparkSession.sessionState.catalog
    for (old <- table)
      if (old.stats.isEmpty) catalog.refreshTable(old.identifier)
      else catalog.alterTableStats(old.identifier, None)
  }

  private def write(
      data: DataFrame,
      table: Option[CatalogTable],
      parameters: Parameters,
      mode: SaveMode,
      isNew: Boolean
  ): Unit = {
    val (spark, options) =
      (data.sparkSession, new SourceOptions(parameters, SparkWrites.TableOptions))
    checkWritable(options)
    val location = options.location(spark)
    val current = if (isNew) None else Versions.current(new Log(location.store))
    // Release 0.1.0 left a table's partition columns out of its dataset, and an append keeps that.
    val isAppend = mode == SaveMode.Append && current.nonEmpty
    val partitionColumns = table.filterNot(_ => isAppend).toSeq.flatMap(_.partitionColumnNames)
    val asked = SparkWrites.settings(spark, mode, options, location, data.schema, partitionColumns)
    val partitionBy = current.map(_.partitionBy)
    if (!asked.keepsRows && partitionBy.exists(_.nonEmpty) && Statements.isInsertInto)
      SparkWrites.checkOverwritesAreChosen(spark, options)
    // An overwrite changes a table's rows, and not how they are stored.
    def overwrite = asked.copy(
      conversion = asked.conversion.over(current.fold(Conversion())(_.conversion)),
      partitionBy = asked.partitionBy.orElse(partitionBy),
      schemaMode = SchemaMode.STRICT
    )
    Export.commit(data, location, if (asked.keepsRows) asked else overwrite)
  }

  private def checkWritable(options: SourceOptions): Unit =
    for (name <- Seq("version", "row_numbers") if options.text(name).nonEmpty)
      invalid(s"a table with the option $name can only be read")

  private def refuseBuckets(table: CatalogTable): Unit =
    if (table.bucketSpec.nonEmpty)
      invalid("a dataset has no buckets; leave out CLUSTERED BY or bucketBy")

  /** Spark has converted the query to the table's columns, which hides the query's own `ml_attr`.
    * Up to 4.0 it does so by a cast, and a bare alias is the user's.
    */
  private def asQueried(data: DataFrame, columns: StructType): DataFrame = {
    val addsAliases = !SPARK_VERSION.matches("""(3|4\.0)\..*""")
    val found = data.queryExecution.analyzed match {
      case project: Project =>
        project.projectList.map { column =>
          val converted = column.children.collect {
            case cast: Cast => cast.child
            case own if addsAliases => own
          }
          converted.collectFirst { case own: Attribute => own }.getOrElse(column)
        }
      case other => other.output
    }
    val fields = columns.zip(found).map(pair => Columns.withMeaning(pair._1, pair._2.metadata))
    val schema = Columns.nullable(Schemas.checked(StructType(fields)))
    Frames.of(data.sparkSession, data.queryExecution.toRdd, schema)
  }
}
