package ndbridge.internal.table

import ndbridge.shaded.jackson.databind.JsonNode
import ndbridge.shaded.jackson.databind.node.ObjectNode
import ndbridge.Layout
import ndbridge.internal.Errors._
import ndbridge.internal.arrays._
import ndbridge.internal.format.Json

/** Column types as a manifest holds them, with what it keeps of Spark's schema. */
object Schema {
  private val keys =
    "name kind dtype shape width layout item fields rows nulls entries spark clock".split(" ").toSet

  def toJson(column: ColumnType): ObjectNode = {
    val ColumnType(logical, counts, view, extras) = column
    def spec(kind: String, details: (String, Any)*) = {
      val head = Json.obj("kind" -> kind, "rows" -> counts.rows, "nulls" -> counts.nulls)
      Json.updated(head, details ++ extras.spark.map("spark" -> _) ++ extras.unknown: _*)
    }
    def named(name: String) = Json.obj("name" -> name).setAll[ObjectNode](toJson(column(name)))
    logical match {
      case VectorOf(dtype, width) =>
        val rest =
          Seq("width" -> width.toOption, "layout" -> view.name, "entries" -> counts.entries)
        spec("vector", ("dtype" -> dtype.name) +: rest: _*)
      case DenseOf(dtype, shape) =>
        spec(
          "dense",
          Seq("dtype" -> dtype.name, "shape" -> shape) ++ extras.clock.map("clock" -> _): _*
        )
      case TextOf(kind) => spec(kind.name)
      case ListOf(item) => spec("list", "item" -> toJson(item))
      case StructOf(_) => spec("struct", "fields" -> column.names.map(named))
    }
  }

  def fromJson(spec: JsonNode, depth: Int = 1): ColumnType = {
    Json.checkNesting(depth)
    val kind = Json.text(spec, "kind")
    val counts = Counts(Json.count(spec, "rows"), Json.count(spec, "nulls"))
    val clock = Some(spec.path("clock").asText).filter(Set("instant", "wall"))
    val extras = Extras(None, Json.entries(spec).filterNot(e => keys(e._1)), clock)
    def column(logical: LogicalType) = ColumnType(logical, counts, extras = extras)
    def unknown =
      damaged(s"the schema has an unknown kind or layout of column: ${quoted(kind.take(60))}")
    val found = kind match {
      case "vector" =>
        val view = Seq[View](DenseView, SparseView).find(_.name == Json.text(spec, "layout"))
        val vector = VectorOf(Json.dtype(spec, numericOnly = true), Inferred(Json.width(spec)))
        val entries = Json.count(spec, "entries")
        ColumnType(vector, counts.copy(entries = entries), view.getOrElse(unknown), extras)
      case "dense" => column(DenseOf(Json.dtype(spec), Json.shape(spec)))
      case "list" => column(ListOf(fromJson(Json.child(spec, "item"), depth + 1)))
      case "struct" =>
        column(StructOf(Json.namedFields(spec).map(f => f._1 -> fromJson(f._2, depth + 1))))
      case _ => column(TextOf(TextKind.find(kind).getOrElse(unknown)))
    }
    SparkFields.attach(found, Option(spec.get("spark")))
  }

  /** A schema in a message between processes, where null stands for one that is not known yet. */
  def inferredFromJson(spec: JsonNode): Inferred[ColumnType] =
    if (spec.isNull) NotKnownYet else Known(fromJson(spec))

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
      byColumn("layouts")(name => Settings.layout(name.asText)),
      byColumn("shapes")(axes => Json.shape(Json.obj("shape" -> axes)))
    )
  }

  /** Gives each vector its width, and the view that was asked for or that it had in `old`. */
  def withViews(
      found: ColumnType,
      layouts: Map[String, Layout],
      old: Option[ColumnType] = None
  ): ColumnType = {
    val sized = found.mapFields((_, column) => SparkFields.withDeclaredWidth(column))
    old.fold(sized)(sized.withViewsOf).mapFields { (name, column) =>
      (column.logical, layouts.get(name)) match {
        case (_: VectorOf, Some(Layout.DENSE)) => column.copy(view = DenseView)
        case (_: VectorOf, Some(Layout.SPARSE)) => column.copy(view = SparseView)
        case _ => column
      }
    }
  }
}
