package ndbridge.internal.read

import ndbridge.internal.Errors._
import ndbridge.internal.arrays._
import ndbridge.internal.table.{SparkFields, Unified}

/** Gives rows that are not stored the types and forms that stored ones have. */
object Requests {

  /** Converts a table as an append would, except that it rounds floats. */
  def asStored(table: Struct, fields: SparkMetadata, source: Rows): Struct = {
    val known = source.schema.select(table.names)
    val asked = source.readers.head.manifest.conversion.only(known.find(_).nonEmpty)
    if (fields.columns.nonEmpty) {
      val named = known.mapFields((name, own) => SparkFields.attach(own, fields.columns.get(name)))
      SparkFields.appended(source.described.select(table.names), named)
    }
    Fitting(asked.applyToNew(UntypedColumns.typed(table, known)), known, rounds = true)
  }

  /** Joins such tables, with the dataset's order of columns, layouts and marks of nulls. */
  def joined(tables: Vector[Struct], schema: ColumnType, view: ReadView): Struct = {
    if (tables.isEmpty) invalid("expected at least one table, found none")
    val known = schema.select(schema.names.filter(tables.head.names.toSet))
    val types = tables.foldLeft(known) { (sum, table) =>
      val both = Unified(sum, ColumnType.of(table))
      both.old.merge(both.added, keepView = true)
    }
    types.conformTable(Concat.tables(tables)).mapFields { (name, node) =>
      def arranged(rows: Node): Node = (rows, types(name).view) match {
        case (sparse: Sparse, DenseView) => Layouts.densify(sparse)
        case (dense: Dense, SparseView) => Layouts.asSparse(dense)
        case (masked: Nullable, _) if masked.nulls == 0 && view.isStacked(name) =>
          arranged(masked.inner)
        case (masked: Nullable, _) => masked.mapChildren(arranged)
        case _ => rows
      }
      arranged(node)
    }
  }
}
