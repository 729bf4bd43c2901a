package ndbridge.internal.spark

import ndbridge.WriteMode
import ndbridge.internal.Errors._
import org.apache.spark.sql.{DataFrame, SQLContext, SaveMode}
import org.apache.spark.sql.execution.command.CreateDataSourceTableAsSelectCommand
import org.apache.spark.sql.execution.streaming.Sink
import org.apache.spark.sql.sources.BaseRelation
import org.apache.spark.sql.streaming.OutputMode

/** The writes of `DefaultSource`. */
object Provider {
  def write(
      context: SQLContext,
      mode: SaveMode,
      parameters: Map[String, String],
      data: DataFrame
  ): BaseRelation = {
    val spark = context.sparkSession
    if (
      NamedTables.runningCommand(spark).exists(_.isInstanceOf[CreateDataSourceTableAsSelectCommand])
    )
      NamedTables.refuse(parameters.get("path"))
    val options = new SourceOptions(parameters, SparkWrites.BatchOptions)
    val location = options.location(spark)
    val settings = SparkWrites.settings(spark, mode, options, location, data.schema)
    options.text("_job") match {
      case Some(request) => PythonEngine.write(data, location, settings, request)
      case None =>
        StreamBatch.exactlyOnce(spark, location, settings)(Export.commit(data, location, _))
    }
    Relations.withoutRows(context, data.schema)
  }

  def sink(
      context: SQLContext,
      parameters: Map[String, String],
      partitionColumns: scala.collection.Seq[String],
      outputMode: OutputMode
  ): Sink = {
    if (outputMode == OutputMode.Update)
      invalid("a dataset cannot update rows; use the output mode \"append\" or \"complete\"")
    val options = new SourceOptions(parameters, SparkWrites.StreamOptions)
    val mode = if (outputMode == OutputMode.Complete) WriteMode.OVERWRITE else WriteMode.APPEND
    new StreamSink(context.sparkSession, mode, options, partitionColumns.toVector)
  }
}
