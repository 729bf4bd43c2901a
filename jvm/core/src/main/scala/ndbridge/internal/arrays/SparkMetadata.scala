package ndbridge.internal.arrays

import ndbridge.shaded.jackson.databind.JsonNode
import ndbridge.shaded.jackson.databind.node.ObjectNode

/** Spark's fields, found lazily. They travel with rows, so that copies keep names and labels. */
final class SparkMetadata(ownField: => Option[JsonNode], byName: => Map[String, JsonNode]) {
  lazy val own: Option[JsonNode] = ownField
  lazy val columns: Map[String, JsonNode] = byName
  def apply(column: String): SparkMetadata = new SparkMetadata(columns.get(column), Map.empty)

  def after(conversion: Conversion): SparkMetadata = new SparkMetadata(
    None,
    columns.flatMap { case (name, field) =>
      val isReshaped = conversion.shapes.contains(name) || conversion.layouts.contains(name)
      converted(field, conversion.dtypes.get(name), isReshaped).map(name -> _)
    }
  )

  /** What is left once every element is cast to this type. */
  def afterCast(dtype: String): SparkMetadata = new SparkMetadata(
    own.flatMap(converted(_, Some(dtype), isReshaped = false)),
    after(Conversion(columns.map(_._1 -> dtype))).columns
  )

  /** Spark may be unable to read a converted column as its old type. So such a column keeps its
    * field only for the sake of names or labels, and only if it is still a vector or a number.
    */
  private def converted(field: JsonNode, dtype: Option[String], isReshaped: Boolean) = {
    val isSimple = field.path("type").isTextual
    val fits = dtype.forall(DType.find(_).exists(_.isNumeric)) && !(isSimple && isReshaped)
    if (dtype.isEmpty && !isReshaped) Some(field)
    else if (!fits || !field.path("metadata").has("ml_attr")) None
    else Some(dtype.filter(_ => isSimple).foldLeft(field)(SparkMetadata.withNumberType))
  }
}

object SparkMetadata {
  val Unknown = new SparkMetadata(None, Map.empty)

  private val Numbers = Map("int8" -> "byte", "int16" -> "short", "int32" -> "integer") ++
    Map("int64" -> "long", "float32" -> "float", "float64" -> "double")

  /** The field with Spark's type for these numbers, if it has one. */
  def withNumberType(field: JsonNode, dtype: String): JsonNode =
    Numbers.get(dtype).fold(field)(field.deepCopy[ObjectNode].put("type", _))

  /** The fields in the root node of a file. */
  def ofFile(root: JsonNode): SparkMetadata = {
    def field(node: JsonNode) = Some(node.path("spark")).filter(_.isObject)
    val members = Vector.tabulate(root.path("fields").size)(root.path("fields").path(_))
    new SparkMetadata(
      field(root),
      members.flatMap(m => field(m).map(m.path("name").asText -> _)).toMap
    )
  }

  def of(table: => ColumnType): SparkMetadata =
    new SparkMetadata(None, table.fields.flatMap(f => f._2.extras.spark.map(f._1 -> _)).toMap)
}
