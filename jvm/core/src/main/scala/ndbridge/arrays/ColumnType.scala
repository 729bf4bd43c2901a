package ndbridge.arrays

import com.fasterxml.jackson.databind.JsonNode
import ndbridge.NdbridgeException._

/** See "type" in FORMAT.md. `extras` are the other keys of its JSON, such as Spark's field. */
private[ndbridge] final case class ColumnType(
    kind: String,
    dtype: Option[DType] = None,
    shape: Vector[Long] = Vector.empty,
    width: Option[Long] = None,
    layout: String = "",
    item: Option[ColumnType] = None,
    fields: Vector[(String, ColumnType)] = Vector.empty,
    rows: Long = 0,
    nulls: Long = 0,
    entries: Long = 0,
    extras: Map[String, JsonNode] = Map.empty
) {
  private lazy val byName = fields.toMap
  def names: Vector[String] = fields.map(_._1)
  def apply(name: String): ColumnType = byName.getOrElse(name, noColumn(name, names))
  def select(columns: Seq[String]): ColumnType =
    copy(fields = columns.map(n => n -> apply(n)).toVector)

  def mapFields(change: (String, ColumnType) => ColumnType): ColumnType =
    copy(fields = fields.map { case (name, field) => name -> inColumn(name)(change(name, field)) })

  override def toString: String = kind match {
    case "vector" => s"$layout ${dtype.get}[${width.getOrElse("?")}]"
    case "dense" => dtype.get.name + (if (shape.isEmpty) "" else Layouts.shown(shape))
    case "struct" =>
      fields.map { case (name, field) => s"$name: $field" }.mkString("struct<", ", ", ">")
    case _ => item.fold(kind)(item => s"list<$item>")
  }

  /** The type of these rows followed by the others. Throws if they do not go together. */
  def merge(other: ColumnType, keepLayout: Boolean = false): ColumnType = {
    if (kind != other.kind || dtype != other.dtype || shape != other.shape)
      invalid(s"expected $this, found $other; dtypes= and shapes= can convert it")
    for (a <- width; b <- other.width if a != b) ColumnType.unequalWidths(a, b)
    checkSameColumns(other)
    mapFields((name, field) => field.merge(other(name), keepLayout)).copy(
      width = width.orElse(other.width),
      layout = if (keepLayout || layout == "dense") layout else other.layout,
      item = item.map(_.merge(other.item.get, keepLayout)),
      rows = rows + other.rows,
      nulls = nulls + other.nulls,
      entries = entries + other.entries
    )
  }

  def checkSameColumns(other: ColumnType): Unit = if (names.toSet != other.names.toSet)
    invalid(s"expected the columns ${listed(names)}, found ${listed(other.names)}")

  /** Fixes the default view, once all the rows of the first commit are counted. */
  def settled: ColumnType = {
    val thin = kind == "vector" && BigInt(entries) * 2 < BigInt(rows) * width.getOrElse[Long](0)
    mapFields((_, field) => field.settled)
      .copy(layout = if (thin) "sparse" else layout, item = item.map(_.settled))
  }

  def empty: Node = kind match {
    case "vector" if layout == "dense" && width.nonEmpty =>
      Dense(dtype.get, 0L +: width.toVector, Bytes.empty)
    case "vector" => Sparse.blank(0, dtype.get, width)
    case "dense" => Dense(dtype.get, 0L +: shape, Bytes.empty)
    case "list" => Lists(Runs.even(0, 0), item.get.empty)
    case "struct" => Struct(fields.map { case (name, field) => name -> field.empty }, 0)
    case _ => Text(kind, Runs.even(0, 0), Bytes.empty)
  }

  /** Gives stored rows the width, field order and nullability that the type promises. */
  def conform(node: Node): Node = {
    val inner = Nulls.inner(node) match {
      case sparse: Sparse => sparse.copy(width = width)
      case lists: Lists => lists.mapChildren(item.get.conform)
      case struct: Struct => conformTable(struct)
      case other => other
    }
    node match {
      case _ if nulls > 0 => Nullable(inner, Nulls.valid(node))
      case nullable: Nullable if nullable.nulls > 0 =>
        damaged("a shard holds nulls that the manifest does not count")
      case _ => inner
    }
  }

  def conformTable(table: Struct): Struct =
    Struct(fields.map { case (name, field) => name -> field.conform(table(name)) }, table.rows)
}

private[ndbridge] object ColumnType {
  def unequalWidths(expected: Long, found: Long): Nothing = invalid(
    s"vectors must be equally wide, found widths $expected and $found; " +
      "the layout \"ragged\" stores such a column as lists"
  )

  def of(node: Node): ColumnType = {
    def vector(values: Dense, width: Option[Long], dense: Boolean) = ColumnType(
      "vector",
      Some(values.dtype),
      width = width,
      layout = if (dense) "dense" else "sparse",
      entries = values.count
    )
    val rows = node.rows
    val found = node match {
      case nullable: Nullable => of(nullable.inner).copy(nulls = nullable.nulls)
      case sparse: Sparse => vector(sparse.values, sparse.width, sparse.hadDense)
      case dense: Dense if Layouts.isVector(dense) => vector(dense, Some(dense.shape(1)), true)
      case dense: Dense => ColumnType("dense", Some(dense.dtype), dense.shape.tail)
      case text: Text => ColumnType(text.kind)
      case lists: Lists => ColumnType("list", item = Some(of(lists.item)))
      case Struct(fields, _) => ColumnType("struct", fields = fields.map(f => f._1 -> of(f._2)))
      case _ => unsupported("a list of unlike items cannot be a column")
    }
    found.copy(rows = rows)
  }
}
