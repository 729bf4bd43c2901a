package ndbridge.internal.spark

import org.apache.spark.sql.SparkSession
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

  /** Spark looks up a table's name before anything runs, so only the caller shows it. */
  def isFindingTable: Boolean = callers.exists(_.getClassName.endsWith(".FindDataSourceTable"))

  /** `insertInto` runs as INSERT does, and drops its writer's options on the way. */
  def isInsertInto: Boolean = callers.exists { caller =>
    caller.getClassName.endsWith(".DataFrameWriter") && caller.getMethodName == "insertInto"
  }

  private def callers = Thread.currentThread.getStackTrace
}
