package ndbridge.internal.read

import ndbridge.internal.Errors._
import ndbridge.internal.arrays._
import ndbridge.internal.format.{Encoded, Source, Stored, TensorFile}

/** How stored columns are shown. A fill is kept as its file's bytes, so that views can be compared. */
final case class ReadView(
    fills: Map[String, Vector[Byte]] = Map.empty,
    conversion: Conversion = Conversion()
) {
  @transient private lazy val values = fills.map { case (name, bytes) =>
    name -> Stored(new TensorFile(Source(Bytes.wrap(bytes.toArray)), true)).whole
  }

  def filling(column: String, value: Node): ReadView =
    copy(fills + (column -> new Encoded(value).bytes.toArray.toVector))

  /** Refuses options that do not fit the schema, before any row is read. */
  def check(schema: ColumnType): Unit = {
    conversion(schema.emptyTable)
    for ((name, value) <- values; column = schema(name) if column.hasNulls) inColumn(name) {
      val oneNull = Bytes.wrap(Array[Byte](0))
      Fill(Nullable(Nulls.spread(column.empty, oneNull), oneNull), Some(value))
    }
  }

  def apply(table: Struct): Struct =
    if (fills.isEmpty && conversion.isEmpty) table
    else {
      val filled = table.mapFields((n, node) => values.get(n).fold(node)(v => Fill(node, Some(v))))
      conversion.only(table.names.toSet)(filled)
    }

  /** A view that gives the same numbers as this one, but makes no vector dense. */
  def keepingLayout(column: ColumnType): ReadView = {
    val shapes = conversion.shapes.filter(_ => !column.logical.isInstanceOf[VectorOf])
    copy(conversion = Conversion(conversion.dtypes, Map.empty, shapes))
  }
}
