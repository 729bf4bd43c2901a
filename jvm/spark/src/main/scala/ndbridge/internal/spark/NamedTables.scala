package ndbridge.internal.spark

import ndbridge.internal.Errors._
import org.apache.spark.sql.{DataFrame, SparkSession}
import org.apache.spark.sql.catalyst.catalog.CatalogTable
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan
import org.apache.spark.sql.execution.SQLExecution

/** Tells a table of Spark's catalog from a path, and refuses it. Spark deletes a table's versions and
  * drops its options without asking the source.
  */
object NamedTables {

  /** The command that this thread is running. Paths must work on a Spark that lacks these calls. */
  def runningCommand(spark: SparkSession): Option[LogicalPlan] =
    try
      Option(spark.sparkContext.getLocalProperty("spark.sql.execution.id"))
        .flatMap(id => Option(SQLExecution.getQueryExecution(id.toLong)))
        .map(_.analyzed)
    catch { case _: LinkageError => None }

  /** Whether a stream's batch is for `toTable`. The plan's class differs between Sparks. */
  def isTargetOf(batch: DataFrame): Boolean = batch.queryExecution.logical.productIterator.exists {
    case Some(_: CatalogTable) => true
    case _ => false
  }

  def refuse(path: Option[String], more: String = ""): Nothing = {
    val shown = path.getOrElse("a folder")
    unsupported(
      "a dataset cannot be a named table, since Spark may then delete its versions and tags. Give " +
        s"its path ($shown) to the format ndbridge with save, start or load. For SQL, CREATE " +
        s"TEMPORARY VIEW name USING ndbridge OPTIONS (path '...')$more"
    )
  }
}
