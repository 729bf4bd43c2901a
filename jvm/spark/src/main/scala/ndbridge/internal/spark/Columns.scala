package ndbridge.internal.spark

import scala.util.Try

import ndbridge.internal.Errors._
import ndbridge.internal.format.Json
import ndbridge.internal.table.SparkFields
import org.apache.spark.sql.types._

/** Compares the columns that a statement declares and those that a dataset has. */
object Columns {

  /** The names and types, without what an append may change. */
  def shown(schema: StructType): String = Schemas.checked(schema).catalogString

  def checkSame(declared: StructType, stored: StructType): Unit =
    if (shown(declared) != shown(stored))
      mismatch(s"the dataset has the columns ${shown(stored)}, and not ${shown(declared)}")

  /** Whether `now` can be read as `field`, with no feature or label changing its meaning. */
  def fits(field: StructField, now: StructField): Boolean = field.name == now.name && {
    val (a, b) = (StructType(Seq(field)), StructType(Seq(now)))
    def json(schema: StructType) = Json.parse(schema.json, "schema")
    shown(a) == shown(b) && Try(SparkFields.extend(json(a), json(b))).isSuccess
  }

  /** Makes the schema nullable at every depth, since any write by path may bring a null. */
  def nullable(schema: StructType): StructType = {
    def inside(sparkType: DataType): DataType = sparkType match {
      case array: ArrayType => ArrayType(inside(array.elementType))
      case map: MapType => MapType(inside(map.keyType), inside(map.valueType))
      case struct: StructType => nullable(struct)
      case other => other
    }
    StructType(schema.map(field => field.copy(dataType = inside(field.dataType), nullable = true)))
  }
}
