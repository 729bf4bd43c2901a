package ndbridge.spark

import ndbridge.dataset._
import ndbridge.format.Json
import org.apache.spark.rdd.RDD
import org.apache.spark.sql.{Row, SQLContext}
import org.apache.spark.sql.sources.{BaseRelation, PrunedScan}
import org.apache.spark.sql.types.StructType

/** One version of a dataset, with a partition for each shard. */
private final class DatasetRelation(
    val sqlContext: SQLContext,
    location: Location,
    manifest: Manifest,
    verify: Boolean
) extends BaseRelation
    with PrunedScan {
  val schema: StructType = SparkTypes.schemaOf(manifest.schema)
  override def needConversion: Boolean = false
  override def sizeInBytes: Long = manifest.shards.map(_.bytes).sum
  override def toString: String = s"ndbridge ${location.store.location} version ${manifest.version}"

  def buildScan(columns: Array[String]): RDD[Row] = {
    val (place, verifies, selected) = (location, verify, StructType(columns.map(schema(_))))
    val types = Json.dump(Schema.toJson(manifest.schema))
    val shards =
      sqlContext.sparkContext.parallelize(manifest.shards, math.max(manifest.shards.size, 1))
    val rows = shards.flatMap { shard =>
      def reader =
        new ShardReader(place.store, shard, Schema.fromJson(Json.parse(types, "schema")), verifies)
      TaskErrors.sendEach(reader.stream(selected.map(_.name)).map(Cells.rows(_, selected))).flatten
    }
    rows.asInstanceOf[RDD[Row]] // which Spark takes as internal rows, given `needConversion`
  }
}
