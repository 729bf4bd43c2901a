package ndbridge.internal.arrays

import java.util.stream.LongStream

import scala.util.Try

import ndbridge.Layout
import ndbridge.internal.Errors._

/** Gives new rows the types of those that they join, where that changes no value. */
object Fitting {
  private val Placeholder = DenseOf(DType.Float64, Vector()) // the type of a column of only nulls

  /** Converts each column to its known type, or leaves it if it cannot. Throws if a cast would
    * change a value, unless that is a float which `rounds` allows to be rounded.
    */
  def apply(table: Struct, known: ColumnType, rounds: Boolean = false): Struct = table.mapFields {
    (name, node) =>
      known.find(name).filter(_.toString != ColumnType.of(node).toString).fold(node) { column =>
        fitColumn(UntypedColumns.column(node, column, ifEmpty = false), column, rounds)
      }
  }

  private def fitColumn(node: Node, known: ColumnType, rounds: Boolean): Node = {
    def fit(child: Node, column: ColumnType) = fitColumn(child, column, rounds)
    val (dtype, shape) = known.logical match {
      case VectorOf(dtype, width) => (Some(dtype), width.toOption.toVector)
      case DenseOf(dtype, shape) => (Some(dtype), shape)
      case _: TextOf | _: ListOf | _: StructOf => (None, Vector.empty)
    }
    def converted(values: Dense) =
      dtype.filter(mayConvert(values.dtype, _)).fold(values) { to =>
        if (rounds && values.dtype.isFloat) Cast.elements(values, to)
        else castLosslessly(values, to, known)
      }
    (node, Nulls.inner(node)) match {
      case _ if UntypedColumns.isOpen(known) && known.logical == Placeholder => node
      case (_, _: Lists) if shape.nonEmpty =>
        val asked = Some(shape).filter(_ => node.rows == 0)
        Try(Layouts.arrange(node, Some(Layout.DENSE), asked)).fold(_ => node, fit(_, known))
      case (_: Nullable, _: Struct) => node.mapChildren(fit(_, known))
      case (masked: Nullable, _) => Nulls.blank(masked).mapChildren(fit(_, known))
      case (struct: Struct, _) =>
        struct.mapFields((name, field) => known.find(name).fold(field)(fit(field, _)))
      case (lists: Lists, _) => known.item.fold(node)(item => lists.mapChildren(fit(_, item)))
      case (dense: Dense, _) => converted(dense)
      case (sparse: Sparse, _) => sparse.copy(values = converted(sparse.values))
      case _ => node
    }
  }

  /** Whether the types are different numbers (a boolean is none), or different units of time. */
  private def mayConvert(from: DType, to: DType) = from != to && {
    from.isTimeLike(to) || Seq(from, to).forall(dtype => !dtype.isTime && dtype != DType.Bool)
  }

  private def castLosslessly(values: Dense, to: DType, known: ColumnType): Dense = {
    val (from, result) = (values.dtype, Try(Cast.elements(values, to)))
    def isSame(back: Dense) = LongStream.range(0, values.count).allMatch { i =>
      if (from.size > 8) from.big(values.data, i) == from.big(back.data, i)
      else from.long(values.data, i) == from.long(back.data, i)
    }
    def advice = result.fold(
      error =>
        s" (${error.getMessage}); round or replace those values first" +
          (if (error.getMessage.contains("not fit")) ", or overwrite the dataset with a wider type"
           else ""),
      _ => s"; asking for the dtype $to allows that"
    )
    if (result.map(Cast.elements(_, from)).toOption.exists(isSame)) result.get
    else if (UntypedColumns.isOpen(known)) values
    else mismatch(s"expected $to, found $from with values that would change$advice")
  }
}
