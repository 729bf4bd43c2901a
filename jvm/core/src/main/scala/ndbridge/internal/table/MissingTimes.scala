package ndbridge.internal.table

import ndbridge.shaded.jackson.databind.JsonNode
import ndbridge.shaded.jackson.databind.node.ObjectNode
import ndbridge.internal.arrays._
import ndbridge.internal.format.Json

/** Makes Spark's fields nullable where there is NaT, which is null there but never counted. */
object MissingTimes {

  /** The names of a column and of the fields that lead to a time in it. Lists have no part. */
  type Place = List[String]

  def places(node: Node): Seq[Place] = node match {
    case Nullable(inner, _) => places(inner)
    case Lists(_, item) => places(item)
    case Struct(fields, _) => fields.flatMap { case (name, field) => places(field).map(name :: _) }
    case times: Dense if times.dtype.isTime && areIn(times) => Seq(Nil)
    case _ => Nil
  }

  def areIn(times: Dense): Boolean = {
    var found = false
    Bytes.times(times.count)(i => found |= times.data.long(i) == Long.MinValue)
    found
  }

  def allowed(table: ColumnType, places: Set[Place]): ColumnType = table.mapFields {
    (name, column) =>
      val inside = places.filter(_.head == name).map(_.tail)
      val field =
        column.extras.spark.map(old => if (inside.isEmpty) old else old.deepCopy[JsonNode])
      for (holder <- field; place <- inside) markNullable(holder, "type", "nullable", place)
      column.copy(extras = column.extras.copy(field))
  }

  /** Sets the holder's `flag`, or one deeper in its type under `key`, so the place may be null. */
  private def markNullable(holder: JsonNode, key: String, flag: String, place: Place): Unit = {
    val inner = holder.path(key)
    (inner.path("type").asText, place) match {
      case ("array", _) => markNullable(inner, "elementType", "containsNull", place)
      case ("map", part :: rest) =>
        markNullable(inner, s"${part}Type", s"${part}ContainsNull", rest)
      case ("struct", name :: rest) =>
        for (field <- Json.items(inner.path("fields")) if field.path("name").asText == name)
          markNullable(field, "type", "nullable", rest)
      case _ => // a map's key has no such flag
        if (inner.isTextual && holder.has(flag)) holder.asInstanceOf[ObjectNode].put(flag, true)
    }
  }
}
