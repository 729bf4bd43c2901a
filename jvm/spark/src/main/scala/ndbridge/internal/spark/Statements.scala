package ndbridge.internal.spark

import org.apache.spark.sql.{DataFrame, SparkSession}
import org.apache.spark.sql.catalyst.catalog.CatalogTable
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan
import org.apache.spark.sql.execution.SQLExecution

/** Spark calls a V1 source alike for a path and for a table. These tell which is meant. */
object Statements {

  /** The command that this thread is running. Paths must work on a Spark that lacks these calls. */
  def running(spark: SparkSession): Option[LogicalPlan] =
    try
      Option(spark.sparkContext.getLocalProperty("spark.sql.execution.id"))
        .flatMap(id => Option(SQLExecution.getQueryExecution(id.toLong)))
        .map(_.analyzed)
    catch { case _: LinkageError => None }

  /** The id of the stream whose batch this thread is writing. */
  def stream(spark: SparkSession): Option[String] =
    Option(spark.sparkContext.getLocalProperty("sql.streaming.queryId"))

  /** The table of `toTable`. The class of the plan that holds it differs between Sparks. */
  def streamedTable(batch: DataFrame): Option[CatalogTable] =
    batch.queryExecution.logical.productIterator.collectFirst { case Some(table: CatalogTable) =>
      table
    }

  /** Spark looks up a table's name before anything runs, so only the caller shows it. */
  def isFindingTable: Boolean = callers.exists(_.endsWith(".FindDataSourceTable"))

  /** Whether `saveAsTable` is asking if the table that it would drop is also being read. */
  def isGuardingDrop: Boolean = callers
    .find(_.startsWith("org.apache.spark."))
    .exists(name => name.endsWith(".DataFrameWriter") || name.endsWith(".SaveAsV1TableCommand"))

  private def callers = Thread.currentThread.getStackTrace.map(_.getClassName)
}
