package ndbridge.spark

import ndbridge.WriteMode
import ndbridge.internal.Errors._
import ndbridge.internal.dataset.Settings
import ndbridge.internal.spark._
import org.apache.spark.sql.{DataFrame, SQLContext, SaveMode}
import org.apache.spark.sql.execution.streaming.Sink
import org.apache.spark.sql.sources._
import org.apache.spark.sql.streaming.OutputMode
import org.apache.spark.sql.types.StructType

/** `format("ndbridge")`. It is a V1 source, because a V2 one cannot take the default save mode. */
final class DefaultSource
    extends DataSourceRegister
    with RelationProvider
    with CreatableRelationProvider
    with StreamSinkProvider {
  def shortName(): String = "ndbridge"

  def createRelation(context: SQLContext, parameters: Map[String, String]): BaseRelation = {
    val options = new SourceOptions(parameters, Settings.ReadOptions)
    val location = options.location(context.sparkSession)
    options.text("_reach") match {
      case Some(path) =>
        PythonEngine.reach(location.store, path, options.flag("_writes").contains(true))
        withoutRows(context, new StructType)
      case None =>
        val numbered = options.flag("_numbered").contains(true)
        val settings = Settings.read(options).copy(conditions = PythonEngine.conditions(options))
        val (kept, rowNumbers) = (PythonEngine.kept(options), options.text("row_numbers"))
        new DatasetRelation(context, location, settings, kept, rowNumbers, numbered)
    }
  }

  def createRelation(
      context: SQLContext,
      mode: SaveMode,
      parameters: Map[String, String],
      data: DataFrame
  ): BaseRelation = {
    val options = new SourceOptions(parameters, SparkWrites.BatchOptions)
    val location = options.location(context.sparkSession)
    val settings = SparkWrites.settings(context.sparkSession, mode, options, location, data.schema)
    options.text("_job") match {
      case Some(request) => PythonEngine.write(data, location, settings, request)
      case None => Export.commit(data, location, settings)
    }
    withoutRows(context, data.schema)
  }

  def createSink(
      context: SQLContext,
      parameters: Map[String, String],
      partitionColumns: Seq[String],
      outputMode: OutputMode
  ): Sink = {
    if (outputMode == OutputMode.Update)
      invalid("a dataset cannot update rows; use the output mode \"append\" or \"complete\"")
    val options = new SourceOptions(parameters, SparkWrites.StreamOptions)
    val mode = if (outputMode == OutputMode.Complete) WriteMode.OVERWRITE else WriteMode.APPEND
    val settings = SparkWrites.withSparks(Settings.write(mode, options), options, partitionColumns)
    new StreamSink(options.location(context.sparkSession), settings)
  }

  private def withoutRows(context: SQLContext, columns: StructType) = new BaseRelation {
    def sqlContext: SQLContext = context
    def schema: StructType = columns
  }
}
