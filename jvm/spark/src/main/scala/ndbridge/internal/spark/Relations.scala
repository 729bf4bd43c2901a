package ndbridge.internal.spark

import ndbridge.internal.Errors._
import ndbridge.internal.table.Settings
import org.apache.spark.sql.SQLContext
import org.apache.spark.sql.execution.command.CreateDataSourceTableCommand
import org.apache.spark.sql.execution.datasources.CreateTempViewUsing
import org.apache.spark.sql.sources.{BaseRelation, PrunedFilteredScan}
import org.apache.spark.sql.types.StructType

/** Chooses what a name or a path stands for. */
object Relations {
  def find(
      context: SQLContext,
      parameters: Map[String, String],
      declared: Option[StructType]
  ): BaseRelation = {
    def existing(known: Seq[String]) = {
      val options = new SourceOptions(parameters, known)
      val location = options.location(context.sparkSession)
      options.text("_reach") match {
        case Some(path) =>
          PythonEngine.reach(location.store, path, options.flag("_writes").contains(true))
          withoutRows(context, new StructType)
        case None =>
          val relation = read(context, options, location)
          declared.foreach(Columns.checkSame(_, relation.schema))
          relation
      }
    }
    def stored = existing(SparkWrites.TableOptions).schema
    def table(columns: StructType) = TableRelation(parameters, Columns.nullable(columns))(context)
    if (Statements.isFindingTable) {
      SqlTables.lookUp(context.sparkSession, parameters)
      table(declared.getOrElse(stored)).refreshed
    } else
      Statements.running(context.sparkSession) match {
        case Some(command: CreateDataSourceTableCommand) =>
          table(SqlTables.create(context.sparkSession, command.table, parameters, declared, stored))
        case Some(_: CreateTempViewUsing) => table(stored)
        case _ => existing(Settings.ReadOptions)
      }
  }

  /** What the path holds now. */
  def read(
      context: SQLContext,
      options: SourceOptions,
      location: Location
  ): BaseRelation with PrunedFilteredScan = {
    def settings =
      Settings.read(options, location.store).copy(conditions = PythonEngine.conditions(options))
    val rowNumbers = options.text("row_numbers")
    if (location.file.isEmpty) {
      val (kept, numbered) = (PythonEngine.kept(options), options.flag("_numbered").contains(true))
      new DatasetRelation(
        context,
        location,
        settings,
        options.text("_seal"),
        kept,
        rowNumbers,
        numbered
      )
    } else if (options.text("version").nonEmpty || rowNumbers.nonEmpty)
      invalid("the options version and row_numbers are for datasets, and this is a single file")
    else new FileRelation(context, location, options.text("path").mkString, settings.verify)
  }

  def withoutRows(context: SQLContext, columns: StructType): BaseRelation = new BaseRelation {
    def sqlContext: SQLContext = context
    def schema: StructType = columns
  }
}
