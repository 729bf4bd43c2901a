package ndbridge.spark

import java.util.Locale

import ndbridge.WriteMode
import ndbridge.internal.dataset.Settings
import ndbridge.internal.spark._
import org.apache.spark.sql.{DataFrame, SQLContext, SaveMode}
import org.apache.spark.sql.sources._
import org.apache.spark.sql.types.StructType

/** `format("ndbridge")`. It is a V1 source, because a V2 one cannot take the default save mode. */
final class DefaultSource
    extends DataSourceRegister
    with RelationProvider
    with CreatableRelationProvider {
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
        new DatasetRelation(context, location, Settings.read(options), numbered)
    }
  }

  def createRelation(
      context: SQLContext,
      mode: SaveMode,
      parameters: Map[String, String],
      data: DataFrame
  ): BaseRelation = {
    val options = new SourceOptions(parameters, Settings.WriteOptions)
    val location = options.location(context.sparkSession)
    val ours = WriteMode.valueOf(mode.name.stripSuffix("IfExists").toUpperCase(Locale.ROOT))
    val settings = Settings.write(ours, options)
    options.text("_job") match {
      case Some(request) => PythonEngine.write(data, location, settings, request)
      case None => Export.commit(data, location, settings)
    }
    withoutRows(context, data.schema)
  }

  private def withoutRows(context: SQLContext, columns: StructType) = new BaseRelation {
    def sqlContext: SQLContext = context
    def schema: StructType = columns
  }
}
