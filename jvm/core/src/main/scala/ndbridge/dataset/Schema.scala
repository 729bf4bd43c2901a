package ndbridge.dataset

import com.fasterxml.jackson.databind.JsonNode
import com.fasterxml.jackson.databind.node.{MissingNode, ObjectNode}
import ndbridge.NdbridgeException.{damaged, inColumn, invalid, listed, quoted}
import ndbridge.arrays.ColumnType
import ndbridge.format.Json

/** Column types as a manifest holds them, with what it keeps of Spark's schema. */
private[ndbridge] object Schema {
  private val keys =
    "name kind dtype shape width layout item fields rows nulls entries".split(" ").toSet

  def toJson(column: ColumnType): ObjectNode = {
    def dtype = "dtype" -> column.dtype.map(_.name)
    val details = column.kind match {
      case "vector" =>
        Seq(dtype, "width" -> column.width, "layout" -> column.layout, "entries" -> column.entries)
      case "dense" => Seq(dtype, "shape" -> column.shape)
      case "list" => Seq("item" -> column.item.map(toJson))
      case "struct" =>
        Seq("fields" -> column.fields.map { case (name, field) =>
          Json.obj("name" -> name).setAll[ObjectNode](toJson(field))
        })
      case _ => Nil
    }
    val counts = Json.obj("kind" -> column.kind, "rows" -> column.rows, "nulls" -> column.nulls)
    Json.updated(counts, details ++ column.extras: _*)
  }

  def fromJson(spec: JsonNode, depth: Int = 1): ColumnType = {
    Json.checkNesting(depth)
    val column = ColumnType(
      Json.text(spec, "kind"),
      rows = Json.count(spec, "rows"),
      nulls = Json.count(spec, "nulls"),
      extras = Json.entries(spec).filterNot(entry => keys(entry._1)).toMap
    )
    column.kind match {
      case "vector" if Set("dense", "sparse")(Json.text(spec, "layout")) =>
        column.copy(
          dtype = Some(Json.dtype(spec, numericOnly = true)),
          width = Json.width(spec),
          layout = Json.text(spec, "layout"),
          entries = Json.count(spec, "entries")
        )
      case "dense" => column.copy(dtype = Some(Json.dtype(spec)), shape = Json.shape(spec))
      case "list" => column.copy(item = Some(fromJson(Json.child(spec, "item"), depth + 1)))
      case "struct" =>
        column.copy(fields = Json.namedFields(spec).map(f => f._1 -> fromJson(f._2, depth + 1)))
      case "text" | "bytes" => column
      case kind =>
        damaged(s"the schema has an unknown kind or layout of column: ${quoted(kind.take(60))}")
    }
  }

  private def sparkField(column: ColumnType): JsonNode =
    column.extras.getOrElse("spark", MissingNode.getInstance)

  /** The names in Spark's `ml_attr`, by position. */
  def featureNames(column: ColumnType): Map[Long, String] = (for {
    group <- Seq("numeric", "nominal", "binary")
    attribute <- Json.items(sparkField(column).at(s"/metadata/ml_attr/attrs/$group"))
    if attribute.path("idx").isIntegralNumber && attribute.path("name").isTextual
  } yield attribute.get("idx").asLong -> attribute.get("name").asText).toMap

  /** Gives each vector column its width and default view. */
  def settled(found: ColumnType, layouts: Map[String, String]): ColumnType = found.mapFields {
    (name, column) =>
      val declared = Some(sparkField(column).at("/metadata/ml_attr/num_attrs"))
        .filter(Json.isCount(_, Long.MaxValue))
      if (column.kind != "vector") column.settled
      else {
        val sized = column.copy(width = column.width.orElse(declared.map(_.asLong))).settled
        sized.copy(layout = layouts.get(name).filter(_ != "ragged").getOrElse(sized.layout))
      }
  }

  /** The schema after an append. Throws if the new rows do not fit it. */
  def appended(old: ColumnType, added: ColumnType): ColumnType = {
    checkSparkFields(old, added)
    old.merge(added, keepLayout = true)
  }

  /** What an append can check from Spark's schema alone, before its job starts. */
  def checkSparkFields(old: ColumnType, added: ColumnType): Unit = {
    old.checkSameColumns(added)
    for ((name, column) <- old.fields) inColumn(name) {
      val after = featureNames(added(name))
      for (
        (position, before) <- featureNames(column).toVector.sorted; found <- after.get(position)
        if found != before
      )
        invalid(
          s"expected feature $position to be ${quoted(before)}, found ${quoted(found)}; " +
            "assemble the features in the dataset's order"
        )
      val (was, is) = (timestamps(sparkField(column)), timestamps(sparkField(added(name))))
      if (was.nonEmpty && is.nonEmpty && was != is)
        invalid(s"expected ${listed(was)}, found ${listed(is)}; cast it")
    }
  }

  private def timestamps(sparkType: JsonNode): Seq[String] =
    if (!sparkType.isObject) Seq(sparkType.asText).filter(_.startsWith("timestamp"))
    else {
      val children = Seq("type", "elementType", "keyType", "valueType").map(sparkType.path(_))
      (children ++ Json.items(sparkType.path("fields"))).flatMap(timestamps).sorted
    }
}
