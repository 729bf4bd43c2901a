package ndbridge.internal.arrays

import ndbridge.Layout
import ndbridge.internal.Errors._

/** Makes nulls a value of the caller's, at every depth.
  *
  * An array fills the lists or vectors that have as many axes as it has. A single value fills
  * elements, and vectors throughout. Any other null list becomes empty.
  */
object Fill {
  def apply(node: Node, value: Option[Node]): Node = (node, value) match {
    case (masked @ Nullable(dense @ Dense(dtype, Seq(_), _), valid), Some(one @ Dense(_, Seq(), _)))
        if dtype.size <= 8 && masked.nulls > 0 =>
      val filler = Layouts.stack(row(dense, one)).data.integer(0, dtype.size)
      dense.copy(data = Bytes.mapSlabs(dense.data, dtype.size, dtype.size) { (slab, first, count) =>
        val flags = valid.slice(first, first + count).toArray
        var i = 0
        while (i < count) { // with no branch to mispredict
          slab(i) = filler ^ (slab(i) ^ filler) & (flags(i) | -flags(i)) >> 31
          i += 1
        }
      })
    case _ => anyColumn(node, value)
  }

  private def anyColumn(node: Node, value: Option[Node]): Node = {
    val holes = Some(node).collect { case masked: Nullable if masked.nulls > 0 => masked.valid }
    def filled(column: Node, row: => Node) = holes.fold(column)(replaceNullRows(column, _, row))
    holes.fold(Nulls.inner(node))(valid => Nulls.blank(Nulls.masked(node, valid)).inner) match {
      case struct: Struct =>
        value.collect { case dict: Dict => dict.names.foreach(struct(_)) } // refuses unknown names
        struct.mapFields { (name, field) =>
          apply(holes.fold(field)(Nulls.masked(field, _)), value.flatMap(fillForField(_, name)))
        }
      case lists: Lists if value.exists(axisCount(_) >= axisCount(lists) - 1) =>
        val inner = lists.mapChildren(apply(_, None))
        filled(
          inner,
          Lists(Runs.even(1, value.get.rows), castToTypeOf(inner.item, Trees.column(value.get)))
        )
      case lists: Lists => lists.mapChildren(apply(_, value))
      case _ if value.exists(_.isInstanceOf[Dict]) => invalid("a map can fill only a struct")
      case sparse: Sparse if value.exists(isZero) => sparse
      case column =>
        def none = invalid(s"the fill has no single value for its null ${column.kind} elements")
        filled(column, row(column, value.getOrElse(none)))
    }
  }

  private def fillForField(value: Node, name: String): Option[Node] = value match {
    case Dict(fields) => fields.find(_._1 == name).map(_._2)
    case _ => Some(value)
  }

  private def axisCount(node: Node): Int = Nulls.inner(node) match {
    case dense: Dense => dense.shape.size
    case Reshaped(_, shape) => shape.size
    case Lists(_, item) => 1 + axisCount(item)
    case _: Sparse => 2
    case _: Dict => 0
    case _: Text | _: Struct | _: Sequence | _: Nullable => 1
  }

  private def isZero(value: Node): Boolean = value match {
    case Dense(dtype, Seq(), data) => dtype.isNumeric && dtype.long(data, 0) == 0
    case _ => false
  }

  /** Makes the fill value one row of a column that is no list. */
  private def row(column: Node, value: Node): Node = value match {
    case single @ Dense(_, Seq(), _) =>
      val shape = 1L +: rowShape(column)
      Layouts.checkDenseSize(shape, single.dtype, "fill with zero")
      val all = single.copy(shape = Vector(1L)).take(Selection.of(new Array(shape.product.toInt)))
      castToTypeOf(column, all.copy(shape = shape))
    case Reshaped(text: Text, Seq()) => castToTypeOf(column, text)
    case lists: Lists => row(column, Layouts.stack(lists))
    case dense: Dense => castToTypeOf(column, dense.copy(shape = 1L +: dense.shape))
    case _ => invalid(s"cannot fill ${ColumnType.of(column)} with a ${value.kind}")
  }

  private def rowShape(column: Node): Vector[Long] = column match {
    case dense: Dense => dense.shape.tail
    case sparse: Sparse => Vector(sparse.width.getOrElse(0L))
    case _ => Vector.empty
  }

  private def castToTypeOf(column: Node, rows: Node): Node = (column, rows) match {
    case _ if rows.rows == 0 => column.slice(0, 0)
    case (lists: Lists, _: Lists | _: Dense) =>
      Layouts.toLists(rows).mapChildren(castToTypeOf(lists.item, _))
    case (old: Text, text: Text) if old.content == text.content => text
    case (old: Dense, dense: Dense) if old.shape.tail == dense.shape.tail =>
      val isCount = old.dtype.isTime && !dense.dtype.isTime
      Cast.elements(if (isCount) Cast.elements(dense, DType.Int64) else dense, old.dtype)
    case (old: Sparse, dense: Dense) if rowShape(old) == dense.shape.tail =>
      Layouts.arrange(Cast.elements(dense, old.values.dtype), Some(Layout.SPARSE), None)
    case _ => invalid(s"cannot fill ${ColumnType.of(column)} with ${ColumnType.of(rows)}")
  }

  private def replaceNullRows(column: Node, valid: Bytes, row: Node): Node = {
    val picks = new Array[Long](Math.toIntExact(column.rows))
    var nulls = 0L
    Bytes.times(column.rows) { i =>
      picks(i.toInt) = if (valid.byte(i) == 0) column.rows else i
      if (valid.byte(i) == 0) nulls += 1
    }
    Layouts.checkDenseSize(Seq(nulls, row.size(0, 1)), DType.UInt8, "read fewer rows")
    Concat(Seq(column, row)).take(Selection.of(picks))
  }
}
