package ndbridge.internal.spark

import scala.util.Try

import ndbridge.internal.Errors._
import org.apache.spark.rdd.RDD
import org.apache.spark.sql.{DataFrame, Row, SQLContext}
import org.apache.spark.sql.sources.{Filter, InsertableRelation}
import org.apache.spark.sql.types.StructType

/** A temporary view of SQL. Each scan finds the version that is the latest by then. */
final class ViewRelation(val sqlContext: SQLContext, options: SourceOptions, stored: StructType)
    extends KeyedRelation
    with InsertableRelation {
  private val location = options.location(sqlContext.sparkSession)
  val schema: StructType = Columns.nullable(stored)
  private val path = options.text("path").mkString

  def get: Seq[Any] = Seq(path, options.text("version"), options.text("row_numbers"), schema)
  override def sizeInBytes: Long = latest.sizeInBytes
  override def toString: String = Try(latest.toString).getOrElse(s"ndbridge $path")

  def buildScan(columns: Array[String], filters: Array[Filter]): RDD[Row] = {
    val now = latest
    for (name <- columns if !now.schema.exists(Columns.fits(schema(name), _)))
      mismatch("the dataset's columns or their feature names have changed; make the view again")
    now.buildScan(columns, filters)
  }

  def insert(data: DataFrame, overwrite: Boolean): Unit = unsupported(
    s"a view of a dataset can only be read; save the rows to its path, $path"
  )

  private def latest = Relations.read(sqlContext, options, location)
}
