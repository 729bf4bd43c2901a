package ndbridge.internal.spark

import ndbridge.internal.TaskErrors
import ndbridge.internal.dataset._
import ndbridge.internal.format.{Json, Space}
import org.apache.spark.rdd.RDD
import org.apache.spark.sql.{Row, SQLContext}
import org.apache.spark.sql.sources.{BaseRelation, PrunedScan}
import org.apache.spark.sql.types._

/** One version of a dataset, with a partition for each shard.
  *
  * Spark refuses a source whose names differ only in case. For those, Python asks for fields that
  * are `numbered`, and names them afterwards.
  */
final class DatasetRelation(
    val sqlContext: SQLContext,
    location: Location,
    settings: ReadSettings,
    numbered: Boolean
) extends BaseRelation
    with PrunedScan {
  private val manifest = Manifest.find(location.store, settings.version)
  private val named = Schemas.schemaOf(manifest.schema)
  val schema: StructType = if (numbered) withNumbers(named).asInstanceOf[StructType] else named
  override def needConversion: Boolean = false
  override def sizeInBytes: Long = manifest.shards.map(_.decodedBytes).sum
  override def toString: String = s"ndbridge ${location.store.location} version ${manifest.version}"

  def buildScan(columns: Array[String]): RDD[Row] = {
    val selected = StructType(columns.map(name => named(schema.fieldIndex(name))))
    val (place, reading) = (location, settings) // so that the closure does not capture `this`
    val types = Json.dump(Schema.toJson(manifest.schema))
    val shards =
      sqlContext.sparkContext.parallelize(manifest.shards, math.max(manifest.shards.size, 1))
    val rows = shards.flatMap { shard =>
      def stored = Schema.fromJson(Json.parse(types, "schema"))
      def reader = new ShardReader(place.store, shard, stored, reading.verify, new Space)
      TaskErrors.sendEach(reader.stream(selected.map(_.name)).map(Cells.rows(_, selected))).flatten
    }
    rows.asInstanceOf[RDD[Row]] // which Spark takes as internal rows, given `needConversion`
  }

  private def withNumbers(sparkType: DataType): DataType = sparkType match {
    case array: ArrayType => array.copy(withNumbers(array.elementType))
    case map: MapType => map.copy(withNumbers(map.keyType), withNumbers(map.valueType))
    case struct: StructType =>
      StructType(struct.zipWithIndex.map { case (field, number) =>
        field.copy(s"c$number", withNumbers(field.dataType))
      })
    case other => other
  }
}
