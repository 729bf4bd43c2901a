package ndbridge.internal.table

import scala.collection.mutable

import ndbridge.shaded.jackson.databind.JsonNode
import ndbridge.shaded.jackson.databind.node.ObjectNode
import ndbridge.internal.Errors._
import ndbridge.internal.arrays.{ColumnType, Conversion, DType}

/** Spark's field for a column, or for each column of a table. It travels with rows that were read,
  * so that a copy of them keeps its feature names and labels. It is looked up only if asked for.
  */
final class Meaning(ownField: => Option[JsonNode], byName: => Map[String, JsonNode]) {
  lazy val own: Option[JsonNode] = ownField
  lazy val columns: Map[String, JsonNode] = byName
  def apply(column: String): Meaning = new Meaning(columns.get(column), Map.empty)

  /** Spark may be unable to read a converted column as its old type. So such a column keeps its
    * field only for the sake of names or labels, and only if it is still a vector or a number.
    */
  def after(conversion: Conversion): Meaning = new Meaning(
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

object Meaning {
  val Unknown = new Meaning(None, Map.empty)

  def of(table: => ColumnType): Meaning =
    new Meaning(None, table.fields.flatMap(f => f._2.extras.spark.map(f._1 -> _)).toMap)

  /** Gathers the fields of the tables of one write. Throws if they disagree. */
  final class Collector {
    private val fields, last = mutable.Map.empty[String, JsonNode]

    def add(meaning: Meaning): Collector = {
      for ((name, field) <- meaning.columns if !last.put(name, field).exists(_ eq field))
        fields.get(name) match {
          case Some(known) => inColumn(name)(SparkFields.extend(known, field))
          case None => fields(name) = field.deepCopy[ObjectNode].put("name", name)
        }
      this
    }

    def attachTo(table: ColumnType): ColumnType =
      table.mapFields((name, column) => SparkFields.attach(column, fields.get(name)))
  }
}
