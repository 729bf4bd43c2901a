package ndbridge.internal.spark

import ndbridge.internal.dataset.{Log, Versions, WriteSettings}
import org.apache.spark.sql.DataFrame
import org.apache.spark.sql.execution.streaming.Sink

/** Commits each batch under its query's id and its number, so that one that runs again is skipped. */
final class StreamSink(location: Location, settings: WriteSettings) extends Sink {
  private var mayRepeat = true // only the first batch after a start can have run before

  def addBatch(batchId: Long, data: DataFrame): Unit = {
    val query = data.sparkSession.sparkContext.getLocalProperty("sql.streaming.queryId")
    val id = Some(s"$query-${Versions.padded(batchId)}")
    // The commit would refuse a repeat whose rows have been deleted since.
    def hasLanded = Versions.current(new Log(location.store)).exists(_.history(0, id).nonEmpty)
    // Spark refuses any further query on a stream's own DataFrame, such as a cast.
    def batch = Frames.of(data.sparkSession, data.queryExecution.toRdd, data.schema)
    if (!(mayRepeat && hasLanded)) Export.commit(batch, location, settings.copy(commitId = id))
    mayRepeat = false
  }

  override def toString: String = s"ndbridge ${location.store.location}"
}
