package ndbridge.internal.read

import ndbridge.NdbridgeException
import ndbridge.internal.Errors._
import ndbridge.internal.arrays._
import ndbridge.internal.format.{Encoded, Source, Stored, TensorFile}
import ndbridge.internal.table.{Condition, Filter, Manifest, Provenance}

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

  def isEmpty: Boolean = fills.isEmpty && conversion.isEmpty
  def keepsShapes: Boolean = conversion.layouts.isEmpty && conversion.shapes.isEmpty
  def changes(column: String): Boolean =
    fills.contains(column) || !conversion.only(_ == column).isEmpty

  /** Refuses options that do not fit the schema, before any row is read. */
  def check(schema: ColumnType): Unit = {
    conversion(schema.emptyTable)
    for (name <- values.keys; column = schema(name)) {
      val isTried = column.logical match { // on a null, so that the first real one finds no fault
        case _: DenseOf | _: TextOf => true
        case _ => column.hasNulls || column.width.exists(_ <= (1 << 16))
      }
      if (isTried) inColumn(name)(filledNull(name, column))
    }
  }

  /** The stamps of a version's rows as this view shows them. */
  def stamps(manifest: Manifest, settings: ReadSettings): Seq[String] =
    Seq("latest" -> settings.isUnpinned, "viewed" -> !isEmpty).collect { case (kind, true) =>
      Provenance.stampOf(manifest, kind)
    }

  /** The condition as it holds for the values that are shown in place of nulls. */
  def seeing(condition: Condition, schema: ColumnType): Condition = {
    import condition.column
    if (!fills.contains(column) || !schema(column).hasNulls || condition.sign.startsWith("is"))
      condition
    else {
      val row = Struct(Vector(column -> filledNull(column, schema(column))), 1)
      condition.copy(orNull =
        Filter.stored(condition, ColumnType.of(row)).rows(row(column)).test(0)
      )
    }
  }

  def apply(table: Struct): Struct =
    if (isEmpty) table else conversion.only(table.names.toSet)(table.mapFields(filled))

  private def filledNull(name: String, column: ColumnType) = {
    val oneNull = Bytes.wrap(Array[Byte](0))
    filled(name, Nullable(Nulls.spread(column.empty, oneNull), oneNull))
  }

  /** Fills a column in its stored type, or if the value does not fit that, in the shown one. */
  private def filled(name: String, node: Node): Node = values.get(name).fold(node) { value =>
    try Fill(node, Some(value))
    catch {
      case _: NdbridgeException if conversion.dtypes.contains(name) =>
        Fill(Cast.named(node, conversion.dtypes(name)), Some(value))
    }
  }

  /** A view that gives the same numbers as this one, but makes no vector dense. */
  def keepingLayout(column: ColumnType): ReadView = {
    val shapes = conversion.shapes.filter(_ => !column.logical.isInstanceOf[VectorOf])
    copy(conversion = Conversion(conversion.dtypes, Map.empty, shapes))
  }
}
