package ndbridge.internal.spark

import ndbridge.WriteMode
import ndbridge.internal.Errors._
import ndbridge.internal.table.{Provenance, Versions, WriteSettings}
import org.apache.spark.sql.SparkSession

/** Names each append inside `foreachBatch`, so that a batch that runs again is written once.
  * streams.py does the same for Python's `write`, and shares the count of a batch's appends.
  */
object StreamBatch {

  /** The id of the query whose batch this thread is writing. */
  def query(spark: SparkSession): Option[String] = property(spark, "sql.streaming.queryId")

  /** Calls `write` with the settings, which get a commit id if this is an append within a batch. */
  def exactlyOnce(spark: SparkSession, location: Location, settings: WriteSettings)(
      write: WriteSettings => Unit
  ): Unit = property(spark, "streaming.sql.batchId") match {
    case Some(number) if settings.mode == WriteMode.APPEND && settings.commitId.isEmpty =>
      if (!Thread.currentThread.getName.startsWith("stream execution thread"))
        invalid(
          "an append inside foreachBatch from another thread than the one that Spark called cannot " +
            "be named by itself, so a restart could repeat it; give the option commit_id"
        )
      val batch = s"${query(spark).mkString}-${Versions.padded(number.toLong)}"
      val key = s"ndbridge.appends.${Provenance.folderOf(location.store.location)}"
      val done = property(spark, key).filter(_.startsWith(batch)).fold(0)(_.takeRight(6).toInt)
      val id = s"$batch-${Versions.padded(done + 1L).takeRight(6)}"
      write(settings.copy(commitId = Some(id), isReplayable = true))
      // Not after a failure, whose repeat must have the same id.
      spark.sparkContext.setLocalProperty(key, id)
    case _ => write(settings)
  }

  private def property(spark: SparkSession, key: String) =
    Option(spark.sparkContext.getLocalProperty(key))
}
