package ndbridge.internal.spark

import scala.util.Try

import ndbridge.internal.Errors._
import ndbridge.internal.read.ReadSettings
import ndbridge.internal.table.{Settings, Versions}
import org.apache.spark.sql.SQLContext
import org.apache.spark.sql.execution.command.CreateDataSourceTableCommand
import org.apache.spark.sql.execution.datasources.CreateTempViewUsing
import org.apache.spark.sql.sources.BaseRelation
import org.apache.spark.sql.types.StructType

/** Makes the relation for a path: a dataset, a single file or a temporary view. */
object Relations {
  def find(
      context: SQLContext,
      parameters: Map[String, String],
      declared: Option[StructType]
  ): BaseRelation = {
    val command = NamedTables.runningCommand(context.sparkSession)
    val path = parameters.collectFirst {
      case (key, value) if key.equalsIgnoreCase("path") => value
    }
    val isView = command.exists(_.isInstanceOf[CreateTempViewUsing])
    if (command.exists(_.isInstanceOf[CreateDataSourceTableCommand])) NamedTables.refuse(path)
    // Spark looks a table up with its columns and the URL of its folder, and shows nothing else.
    if (!isView && declared.nonEmpty && path.exists(_.matches("""(?s)\w\w+:/.*""")))
      NamedTables.refuse(path, ". If you gave a path, leave out the schema")
    val options = new SourceOptions(parameters, Settings.ReadOptions)
    val location = options.location(context.sparkSession)
    options.text("_reach") match {
      case Some(file) =>
        PythonEngine.reach(location.store, file, options.flag("_writes").contains(true))
        withoutRows(context, new StructType)
      case None =>
        val relation = read(context, options, location)
        declared.foreach(Columns.checkSame(_, relation.schema))
        if (isView) new ViewRelation(context, options, relation.schema) else relation
    }
  }

  /** The relation for the dataset or file that the path holds now. */
  def read(context: SQLContext, options: SourceOptions, location: Location): KeyedRelation = {
    def version(text: String) = Try(text.toLong).getOrElse(Versions.tagged(location.store, text))
    def settings = ReadSettings(
      options.text("version").map(version),
      options.flag("verify").getOrElse(true),
      conditions = PythonEngine.conditions(options),
      wasLatest = options.flag("_latest").contains(true)
    )
    val rowNumbers = options.text("row_numbers")
    if (location.file.isEmpty) {
      new DatasetRelation(context, location, settings, rowNumbers, PythonEngine.asked(options))
    } else if (options.text("version").nonEmpty || rowNumbers.nonEmpty)
      invalid("the options version and row_numbers are for datasets, and this is a single file")
    else new FileRelation(context, location, options.text("path").mkString, settings.verify)
  }

  def withoutRows(context: SQLContext, columns: StructType): BaseRelation = new BaseRelation {
    def sqlContext: SQLContext = context
    def schema: StructType = columns
  }
}
