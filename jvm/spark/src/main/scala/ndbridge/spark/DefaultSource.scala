package ndbridge.spark

import ndbridge.dataset.Manifest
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
    val options = new SourceOptions(parameters, "version", "verify")
    val location = options.location(context.sparkSession)
    val manifest = Manifest.find(location.store, options.number("version"))
    new DatasetRelation(context, location, manifest, options.flag("verify").getOrElse(true))
  }

  def createRelation(
      context: SQLContext,
      mode: SaveMode,
      parameters: Map[String, String],
      data: DataFrame
  ): BaseRelation = {
    val options =
      new SourceOptions(
        parameters,
        "dtypes",
        "layouts",
        "shapes",
        "shard_bytes",
        "commit_id",
        "single_writer"
      )
    Export(data, options.location(context.sparkSession), options.writeSettings(mode))
    new BaseRelation {
      def sqlContext: SQLContext = context
      def schema: StructType = data.schema
    }
  }
}
