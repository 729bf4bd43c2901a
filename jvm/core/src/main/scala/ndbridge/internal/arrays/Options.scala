package ndbridge.internal.arrays

import ndbridge.Layout
import ndbridge.internal.Errors._

/** The options that reshape columns as they are written or read. */
final case class Conversion(
    dtypes: Map[String, String] = Map.empty,
    layouts: Map[String, Layout] = Map.empty,
    shapes: Map[String, Vector[Long]] = Map.empty
) {
  dtypes.values.filter(TextKind.find(_).isEmpty).foreach(DType.named)
  for (name <- shapes.keys if layouts.get(name).contains(Layout.RAGGED))
    invalid(s"column ${quoted(name)} cannot be ragged and have a shape")
  for (shape <- shapes.values if shape.exists(_ < 0))
    invalid(s"a shape cannot be negative, found ${Layouts.shown(shape)}")

  def dtype(column: String, dtype: String): Conversion = copy(dtypes = dtypes + (column -> dtype))
  def layout(column: String, layout: Layout): Conversion =
    copy(layouts = layouts + (column -> layout))
  def shape(column: String, shape: Seq[Long]): Conversion =
    copy(shapes = shapes + (column -> shape.toVector))

  def isEmpty: Boolean = this == Conversion()

  /** Combines these options with inherited ones. These win where both name a column. */
  def over(inherited: Conversion): Conversion =
    Conversion(inherited.dtypes ++ dtypes, inherited.layouts ++ layouts, inherited.shapes ++ shapes)

  def only(isKept: String => Boolean): Conversion = {
    def kept[A](options: Map[String, A]) = options.filter(entry => isKept(entry._1))
    Conversion(kept(dtypes), kept(layouts), kept(shapes))
  }

  /** The options to store: all but text dtypes, which convert nothing and old writers lack. */
  def remembered: Conversion = copy(dtypes.filter(entry => TextKind.find(entry._2).isEmpty))

  /** Converts rows to be written, after giving columns with no value their declared types. */
  def applyToNew(table: Struct): Struct =
    apply(
      table.mapFields((name, node) => dtypes.get(name).fold(node)(UntypedColumns.declared(node, _)))
    )

  def apply(table: Struct): Struct = {
    (dtypes.keys ++ layouts.keys ++ shapes.keys).foreach(table(_)) // refuses unknown names
    table.mapFields { (name, node) =>
      val cast = dtypes.get(name).fold(node)(Cast.named(node, _))
      Layouts.arrange(cast, layouts.get(name), shapes.get(name))
    }
  }
}
