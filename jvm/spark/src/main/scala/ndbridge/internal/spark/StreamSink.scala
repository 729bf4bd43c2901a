package ndbridge.internal.spark

import ndbridge.WriteMode
import ndbridge.internal.table.{Settings, Versions}
import org.apache.spark.sql.{DataFrame, SparkSession}
import org.apache.spark.sql.execution.streaming.Sink

/** Commits each batch under its query's id and its number, so that one that runs again is skipped. */
final class StreamSink(
    spark: SparkSession,
    mode: WriteMode,
    options: SourceOptions,
    partitionColumns: Seq[String]
) extends Sink {
  private val location = options.location(spark)
  private val settings =
    SparkWrites.withSparks(Settings.write(mode, options), options, partitionColumns)

  def addBatch(batchId: Long, data: DataFrame): Unit = {
    if (NamedTables.isTargetOf(data)) NamedTables.refuse(options.text("path"))
    val id = s"${StreamBatch.query(data.sparkSession).mkString}-${Versions.padded(batchId)}"
    // Spark refuses any further query on a stream's own DataFrame, such as a cast.
    val batch = Frames.of(data.sparkSession, data.queryExecution.toRdd, data.schema)
    Export.commit(batch, location, settings.copy(commitId = Some(id), isReplayable = true))
  }

  override def toString: String = s"ndbridge ${location.store.location}"
}
