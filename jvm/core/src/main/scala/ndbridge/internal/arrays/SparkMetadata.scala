package ndbridge.internal.arrays

import ndbridge.shaded.jackson.databind.JsonNode

/** Spark's fields, found lazily. They travel with rows, so that copies keep names and labels. */
final class SparkMetadata(ownField: => Option[JsonNode], byName: => Map[String, JsonNode]) {
  lazy val own: Option[JsonNode] = ownField
  lazy val columns: Map[String, JsonNode] = byName
  def apply(column: String): SparkMetadata = new SparkMetadata(columns.get(column), Map.empty)

  /** Spark may be unable to read a converted column as its old type. So such a column keeps its
    * field only for the sake of names or labels, and only if it is still a vector or a number.
    */
  def after(conversion: Conversion): SparkMetadata = new SparkMetadata(
    None,
    columns.filter { case (name, field) =>
      val dtype = conversion.dtypes.get(name)
      val isReshaped = conversion.shapes.contains(name) || conversion.layouts.contains(name)
      val fits =
        dtype
          .forall(DType.find(_).exists(_.isNumeric)) && (field.path("type").isObject || !isReshaped)
      (dtype.isEmpty && !isReshaped) || (fits && field.path("metadata").has("ml_attr"))
    }
  )
}

object SparkMetadata {
  val Unknown = new SparkMetadata(None, Map.empty)

  def of(table: => ColumnType): SparkMetadata =
    new SparkMetadata(None, table.fields.flatMap(f => f._2.extras.spark.map(f._1 -> _)).toMap)
}
