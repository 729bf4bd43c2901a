package ndbridge.dataset

import com.fasterxml.jackson.databind.JsonNode
import com.fasterxml.jackson.databind.node.ObjectNode
import ndbridge.NdbridgeException.{damaged, quoted}
import ndbridge.arrays.{ColumnType, Conversion}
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

  def toJson(conversion: Conversion): ObjectNode = Json.obj(
    "dtypes" -> Json.obj(conversion.dtypes.toSeq: _*),
    "layouts" -> Json.obj(conversion.layouts.toSeq: _*),
    "shapes" -> Json.obj(conversion.shapes.toSeq: _*)
  )

  def conversionFromJson(spec: JsonNode): Conversion = {
    def byColumn[A](key: String)(read: JsonNode => A) =
      Json.entries(Json.child(spec, key)).map { case (name, value) => name -> read(value) }.toMap
    Conversion(
      byColumn("dtypes")(_.asText),
      byColumn("layouts")(_.asText),
      byColumn("shapes")(axes => Json.shape(Json.obj("shape" -> axes)))
    )
  }

  /** Gives each vector column its width and default view. */
  def settled(found: ColumnType, layouts: Map[String, String]): ColumnType = found.mapFields {
    (name, column) =>
      val declared = Some(SparkFields.of(column).at("/metadata/ml_attr/num_attrs"))
        .filter(Json.isCount(_, Long.MaxValue))
      if (column.kind != "vector") column.settled
      else {
        val sized = column.copy(width = column.width.orElse(declared.map(_.asLong))).settled
        sized.copy(layout = layouts.get(name).filter(_ != "ragged").getOrElse(sized.layout))
      }
  }

  /** The schema after an append. Throws if the new rows do not fit it. */
  def appended(old: ColumnType, added: ColumnType): ColumnType =
    SparkFields.appended(old, added).merge(added, keepLayout = true)
}
