package ndbridge.internal.spark

import ndbridge.{SchemaMode, WriteMode}
import ndbridge.internal.Errors._
import ndbridge.internal.arrays.Conversion
import ndbridge.internal.stores.Store
import ndbridge.internal.table.{Job, Manifest, Settings, WriteSettings}
import org.apache.spark.SPARK_VERSION
import org.apache.spark.sql.{DataFrame, SaveMode, SparkSession}
import org.apache.spark.sql.catalyst.catalog.{CatalogTable, CatalogTableType}
import org.apache.spark.sql.catalyst.expressions.{Attribute, Cast}
import org.apache.spark.sql.catalyst.plans.logical.Project
import org.apache.spark.sql.catalyst.trees.CurrentOrigin
import org.apache.spark.sql.execution.command.{
  CreateDataSourceTableAsSelectCommand,
  TruncateTableCommand
}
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
    Job(settings, "", None).check(noRows, identity)
    if (isNew) checkWritable(options)
    for (place <- location if isNew) {
      for (name <- Store.foreignNames(place.store).headOption)
        invalid(
          s"${place.store.location} is not a dataset, and holds files such as ${quoted(name)}"
        )
      place.makeFolder()
    }
    warnOfLimits(spark, table)
    declared.getOrElse(columns)
  }

  /** Runs whenever a statement names a table. */
  def lookUp(spark: SparkSession, parameters: Parameters): Unit = {
    TableCache.bypass(spark)
    CurrentOrigin.get.sqlText.foreach(WithClauses.refuseOnRepeatedTable)
    for (name <- parameters.keys if name.matches("(?i)(version|timestamp)AsOf"))
      invalid("versionAsOf and timestampAsOf are not supported; give the option version")
    // Spark has by now emptied the partitions in its catalog, which holds none of ours.
    for (command <- Statements.running(spark).collect { case it: TruncateTableCommand => it }) {
      val table = spark.sessionState.catalog.getTableMetadata(command.tableName)
      if (table.partitionColumnNames.nonEmpty && table.provider.exists(_.matches("(?i)ndbridge.*")))
        unsupported(s"TRUNCATE TABLE is not supported with PARTITIONED BY; ${howToEmpty(table)}")
    }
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
      asQueried(data, table.schema)(write(_, Some(table), parameters, mode, isNew = false))
      refresh(spark, table)
    } else {
      refuseBuckets(table)
      // For a new table Spark always asks to overwrite, though the folder may hold a dataset.
      val asked = if (command.mode == SaveMode.Append) SaveMode.Append else mode
      write(data, Some(table), parameters, asked, isNew = true)
      warnOfLimits(spark, table)
    }
    Columns.nullable(Schemas.checked(data.schema))
  }

  def insert(target: TableRelation, data: DataFrame, overwrite: Boolean): Unit = {
    val spark = data.sparkSession
    // FROM ... INSERT ... INSERT runs several commands as one.
    val command = Statements
      .running(spark)
      .flatMap(_.collectFirst {
        case it: InsertIntoDataSourceCommand if it.logicalRelation.relation eq target => it
      })
      .getOrElse(unsupported("this Spark does not show which table is meant; write by path"))
    // Only `insertInto` has no text, under Spark Connect too.
    val (table, sql) = (command.logicalRelation.catalogTable, command.origin.sqlText)
    if (table.isEmpty || !TableCache.bypass(spark)) sql.foreach(WithClauses.refuseOnInsert)
    val mode = if (overwrite) SaveMode.Overwrite else SaveMode.Append
    asQueried(data, target.schema) {
      write(_, table, target.parameters, mode, isNew = false, isInsertInto = sql.isEmpty)
    }
    // Spark would keep the old feature names, and plan with what ANALYZE TABLE found before.
    val catalog = spark.sessionState.catalog
    for (old <- table)
      if (old.stats.isEmpty) catalog.refreshTable(old.identifier)
      else catalog.alterTableStats(old.identifier, None)
  }

  private def write(
      data: DataFrame,
      table: Option[CatalogTable],
      parameters: Parameters,
      mode: SaveMode,
      isNew: Boolean,
      isInsertInto: Boolean = false
  ): Unit = {
    val (spark, options) =
      (data.sparkSession, new SourceOptions(parameters, SparkWrites.TableOptions))
    checkWritable(options)
    val location = options.location(spark)
    val current = if (isNew) None else location.current
    // Release 0.1.0 left a table's partition columns out of its dataset, and an append keeps that.
    val isAppend = mode == SaveMode.Append && current.nonEmpty
    val partitionColumns = table.filterNot(_ => isAppend).toSeq.flatMap(_.partitionColumnNames)
    val asked = SparkWrites.settings(spark, mode, options, location, data.schema, partitionColumns)
    if (isInsertInto && !asked.keepsRows && current.exists(_.partitionBy.nonEmpty))
      SparkWrites.checkOverwritesAreChosen(spark, options)
    Export.commit(data, location, storedAsBefore(asked, current))
  }

  /** An overwrite changes a table's rows, and not how they are stored. */
  def storedAsBefore(asked: WriteSettings, current: Option[Manifest]): WriteSettings =
    if (asked.keepsRows) asked
    else
      asked.copy(
        conversion = asked.conversion.over(current.fold(Conversion())(_.conversion)),
        partitionBy = asked.partitionBy.orElse(current.map(_.partitionBy)),
        schemaMode = SchemaMode.STRICT
      )

  /** After a write that Spark does not follow up, or the table's cached rows would stay. */
  def refresh(spark: SparkSession, table: CatalogTable): Unit =
    spark.catalog.refreshTable(table.identifier.quotedString)

  /** Of what Spark does without asking the source, which can so neither obey nor refuse it. */
  private def warnOfLimits(spark: SparkSession, table: CatalogTable): Unit = {
    val name = table.identifier.quotedString
    if (!TableCache.bypass(spark))
      warn(s"this Spark may drop or keep the options of a query on $name; read by path instead")
    if (table.tableType == CatalogTableType.MANAGED && table.partitionColumnNames.isEmpty)
      warn(
        s"$name has no LOCATION, so TRUNCATE TABLE and an overwrite by saveAsTable delete all its " +
          s"versions, whose numbers are then used again; ${howToEmpty(table)}"
      )
  }

  private def howToEmpty(table: CatalogTable) = {
    val name = table.identifier.quotedString
    s"to empty it, run INSERT OVERWRITE $name SELECT * FROM $name LIMIT 0 in the static mode"
  }

  def checkWritable(options: SourceOptions): Unit =
    for (name <- Seq("version", "row_numbers") if options.text(name).nonEmpty)
      invalid(s"a table with the option $name can only be read")

  private def refuseBuckets(table: CatalogTable): Unit =
    if (table.bucketSpec.nonEmpty)
      invalid("a dataset has no buckets; leave out CLUSTERED BY or bucketBy")

  /** Spark has converted the query to the table's columns, which hides the query's own `ml_attr`.
    * Up to 4.0 it does so by a cast, and a bare alias is the user's.
    */
  private def asQueried(data: DataFrame, columns: StructType)(use: DataFrame => Unit): Unit = {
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
    Frames.action(data)(use(Frames.of(data.sparkSession, data.queryExecution.toRdd, schema)))
  }
}
