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
  private var location = options.location(spark)
  private var settings = settingsOf(options, partitionColumns)
  private var isFirst = true // only the first batch after a start can have run before

  def addBatch(batchId: Long, data: DataFrame): Unit = {
    // Spark shows the table of `toTable` only with a batch, and passes on none of its options.
    val table = Statements.streamedTable(data)
    for (found <- table if isFirst) {
      val all = options.withThoseOfTable(found.storage.properties)
      SqlTables.checkWritable(all)
      location = all.location(spark)
      val columns = if (location.isUnwritten) found.partitionColumnNames else Nil
      val asked = settingsOf(all, if (partitionColumns.isEmpty) columns else partitionColumns)
      settings = SqlTables.storedAsBefore(asked, location.current)
    }
    val id = Some(s"${Statements.stream(data.sparkSession).mkString}-${Versions.padded(batchId)}")
    // The commit would refuse a repeat whose rows have been deleted since.
    def hasLanded = location.current.exists(_.history(0, id).nonEmpty)
    // Spark refuses any further query on a stream's own DataFrame, such as a cast.
    val batch = Frames.of(data.sparkSession, data.queryExecution.toRdd, data.schema)
    if (isFirst && hasLanded) Export.discard(batch)
    else Export.commit(batch, location, settings.copy(commitId = id))
    isFirst = false
    table.foreach(SqlTables.refresh(spark, _))
  }

  override def toString: String = s"ndbridge ${location.store.location}"

  private def settingsOf(all: SourceOptions, columns: Seq[String]) =
    SparkWrites.withSparks(Settings.write(mode, all), all, columns)
}
