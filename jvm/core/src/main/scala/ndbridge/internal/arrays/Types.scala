package ndbridge.internal.arrays

import ndbridge.shaded.jackson.databind.JsonNode
import ndbridge.internal.Errors._

/** A fact that only rows can show, such as a vector's width or the schema of a write. */
sealed abstract class Inferred[+A](val toOption: Option[A]) {
  def merge[B >: A](other: Inferred[B])(both: (B, B) => B): Inferred[B] =
    Inferred((toOption.toList ++ other.toOption).reduceOption[B](both))
}
case object NotKnownYet extends Inferred[Nothing](None)
final case class Known[A](value: A) extends Inferred[A](Some(value))

object Inferred {
  def apply[A](value: Option[A]): Inferred[A] = value.fold[Inferred[A]](NotKnownYet)(Known(_))
}

/** What each row of a column is: one class for each kind of "type" in FORMAT.md. */
sealed trait LogicalType
final case class VectorOf(dtype: DType, width: Inferred[Long]) extends LogicalType
final case class DenseOf(dtype: DType, shape: Vector[Long]) extends LogicalType
final case class TextOf(kind: TextKind) extends LogicalType
final case class ListOf(item: ColumnType) extends LogicalType
final case class StructOf(fields: Vector[(String, ColumnType)]) extends LogicalType

/** Totals over all shards. `entries` are the stored elements of a vector column. */
final case class Counts(rows: Long, nulls: Long = 0, entries: Long = 0) {
  def +(that: Counts): Counts = Counts(rows + that.rows, nulls + that.nulls, entries + that.entries)
}

/** How readers show a vector column unless they are asked otherwise. */
sealed abstract class View(val name: String)
case object DenseView extends View("dense")
case object SparseView extends View("sparse")

/** A column's Spark field, its JSON keys that we do not know, and "instant" or "wall" if told. */
final case class Extras(
    spark: Option[JsonNode] = None,
    unknown: Seq[(String, JsonNode)] = Nil,
    clock: Option[String] = None
)

/** All that a manifest says of a column. A dataset's schema is one whose type is a `StructOf`. */
final case class ColumnType(
    logical: LogicalType,
    counts: Counts,
    view: View = DenseView,
    extras: Extras = Extras()
) {
  val fields: Vector[(String, ColumnType)] = logical match {
    case StructOf(all) => all
    case _ => Vector.empty
  }
  private lazy val byName = fields.toMap
  def names: Vector[String] = fields.map(_._1)
  def apply(name: String): ColumnType = byName.getOrElse(name, noColumn(name, names))
  def find(name: String): Option[ColumnType] = byName.get(name)
  def item: Option[ColumnType] = Some(logical).collect { case ListOf(item) => item }
  def width: Option[Long] = Some(logical).collect { case VectorOf(_, Known(width)) => width }
  def hasNulls: Boolean = counts.nulls > 0

  def select(columns: Seq[String]): ColumnType =
    copy(StructOf(columns.map(name => name -> apply(name)).toVector))

  def mapFields(change: (String, ColumnType) => ColumnType): ColumnType =
    copy(StructOf(fields.map { case (name, field) => name -> inColumn(name)(change(name, field)) }))

  override def toString: String = logical match {
    case VectorOf(dtype, width) => s"${view.name} $dtype[${width.toOption.getOrElse("?")}]"
    case DenseOf(dtype, shape) => dtype.name + (if (shape.isEmpty) "" else Layouts.shown(shape))
    case TextOf(kind) => kind.name
    case ListOf(item) => s"list<$item>"
    case StructOf(_) => fields.map(f => s"${f._1}: ${f._2}").mkString("struct<", ", ", ">")
  }

  /** The type of these rows followed by the others. Throws if they do not go together. */
  def merge(other: ColumnType, keepView: Boolean = false): ColumnType = {
    for (ours <- extras.clock; theirs <- other.extras.clock if ours != theirs) {
      val shown = Map("instant" -> "instants (timestamp)", "wall" -> "wall times (timestamp_ntz)")
      mismatch(
        s"expected ${shown(ours)}, found ${shown(theirs)}; cast them in a Spark session of their zone"
      )
    }
    val merged = (logical, other.logical) match {
      case (VectorOf(dtype, width), that: VectorOf) if dtype == that.dtype =>
        VectorOf(dtype, width.merge(that.width)(ColumnType.sameWidth))
      case (_: DenseOf | _: TextOf, that) if logical == that => logical
      case (ListOf(item), ListOf(that)) => ListOf(item.merge(that, keepView))
      case (_: StructOf, _: StructOf) =>
        checkSameColumns(other)
        mapFields((name, field) => field.merge(other(name), keepView)).logical
      case (_: VectorOf | _: DenseOf | _: TextOf | _: ListOf | _: StructOf, _) =>
        mismatch(s"expected $this, found $other; convert the column first")
    }
    copy(merged, counts + other.counts, if (keepView) view else commonView(other))
  }

  /** Dense only if all rows are. A side that has no vector has no say. */
  private def commonView(other: ColumnType): View = {
    val sized = Seq(this, other).filter(_.width.nonEmpty)
    val telling = sized.filter(column => column.counts.nulls < column.counts.rows)
    if (telling.exists(_.view == SparseView)) SparseView else (telling ++ sized :+ this).head.view
  }

  def checkSameColumns(other: ColumnType, advice: String = "give all rows the same ones"): Unit = {
    val told = Seq("lack" -> names.diff(other.names), "add" -> other.names.diff(names)).collect {
      case (verb, some) if some.nonEmpty => s"$verb the columns ${listed(some)}"
    }
    if (told.nonEmpty) mismatch(s"the new rows ${told.mkString(" and ")}; $advice")
  }

  /** Gives each vector the view of the one in `other` that has the same name and width. */
  def withViewsOf(other: ColumnType): ColumnType = logical match {
    case _: VectorOf if other.width.exists(n => width.forall(_ == n)) => copy(view = other.view)
    case ListOf(item) => copy(ListOf(other.item.fold(item)(item.withViewsOf)))
    case _: StructOf => mapFields((name, field) => other.find(name).fold(field)(field.withViewsOf))
    case _: VectorOf | _: DenseOf | _: TextOf => this
  }

  /** A column of this type with no rows. */
  def empty: Node = logical match {
    case VectorOf(dtype, Known(n)) if view == DenseView => Dense(dtype, Vector(0L, n), Bytes.empty)
    case VectorOf(dtype, width) => Sparse.blank(0, dtype, width.toOption)
    case DenseOf(dtype, shape) => Dense(dtype, 0L +: shape, Bytes.empty)
    case TextOf(kind) => Text(kind, Runs.even(0, 0), Bytes.empty)
    case ListOf(item) => Lists(Runs.even(0, 0), item.empty)
    case StructOf(_) => emptyTable
  }

  def emptyTable: Struct = Struct(fields.map { case (name, field) => name -> field.empty }, 0)

  /** Gives stored rows the width, field order and nullability that the type promises. */
  def conform(node: Node): Node = {
    val inner = (logical, Nulls.inner(node)) match {
      case (VectorOf(_, width), sparse: Sparse) => sparse.copy(width = width.toOption)
      case (ListOf(item), lists: Lists) => lists.mapChildren(item.conform)
      case (_: StructOf, struct: Struct) => conformTable(struct)
      case (_: VectorOf | _: DenseOf | _: TextOf | _: ListOf | _: StructOf, other) => other
    }
    node match {
      case _ if hasNulls => Nullable(inner, Nulls.valid(node))
      case nullable: Nullable if nullable.nulls > 0 =>
        damaged("a shard holds nulls that the manifest does not count")
      case _ => inner
    }
  }

  def conformTable(table: Struct): Struct =
    Struct(fields.map { case (name, field) => name -> field.conform(table(name)) }, table.rows)
}

object ColumnType {
  def sameWidth(expected: Long, found: Long): Long = {
    def advice = "the layout \"ragged\" stores such a column as lists"
    if (expected == found) expected
    else mismatch(s"vectors must be equally wide, found widths $expected and $found; $advice")
  }

  def of(node: Node): ColumnType = {
    val counts = Counts(node.rows)
    def vector(values: Dense, width: Inferred[Long], view: View) =
      ColumnType(VectorOf(values.dtype, width), counts.copy(entries = values.count), view)
    node match {
      case nullable: Nullable =>
        val inner = of(nullable.inner)
        inner.copy(counts = inner.counts.copy(counts.rows, nullable.nulls))
      case sparse: Sparse =>
        val view = if (sparse.allDense) DenseView else SparseView
        vector(sparse.values, Inferred(sparse.width), view)
      case dense: Dense if dense.isVector => vector(dense, Known(dense.shape(1)), DenseView)
      case dense: Dense => ColumnType(DenseOf(dense.dtype, dense.shape.tail), counts)
      case text: Text => ColumnType(TextOf(text.content), counts)
      case lists: Lists => ColumnType(ListOf(of(lists.item)), counts)
      case Struct(fields, _) => ColumnType(StructOf(fields.map(f => f._1 -> of(f._2))), counts)
      case _: Sequence | _: Dict | _: Reshaped =>
        unsupported("a list of unlike items cannot be a column")
    }
  }
}
