package ndbridge.internal.spark

import org.apache.spark.rdd.RDD
import org.apache.spark.sql.{DataFrame, Row, SQLContext, SparkSession}
import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.execution.SQLExecution
import org.apache.spark.sql.sources.{BaseRelation, TableScan}
import org.apache.spark.sql.types.StructType

object Frames {

  /** Runs work on `data.queryExecution.toRdd` as an action, which observations and listeners see. */
  def action[A](data: DataFrame)(work: => A): A =
    SQLExecution.withNewExecutionId(data.queryExecution, Some("ndbridge"))(work)

  /** A DataFrame of Spark's internal rows, whose plan shows the `stamps` of their datasets. */
  def of(
      spark: SparkSession,
      rows: RDD[_ <: InternalRow],
      columns: StructType,
      stamps: String = ""
  ): DataFrame =
    spark.baseRelationToDataFrame(new BaseRelation with TableScan {
      def sqlContext: SQLContext = spark.sqlContext
      def schema: StructType = columns
      override def toString: String = if (stamps.isEmpty) "ndbridge" else stamps
      override def needConversion: Boolean = false
      def buildScan(): RDD[Row] = rows.asInstanceOf[RDD[Row]]
    })
}
