package ndbridge.internal.arrays

import java.util.stream.LongStream

/** Finds types for columns that hold only missing values or empty lists, and so show none. */
object UntypedColumns {
  def allNull(column: ColumnType, rows: Long): Nullable = {
    val valid = Bytes.tabulate(rows, 1)(_ => 0)
    Nullable(Nulls.spread(column.empty, valid), valid)
  }

  /** Gives each untyped column of the table the type that is known for it. */
  def typed(table: Struct, known: ColumnType, ifEmpty: Boolean = false): Struct =
    table.mapFields((n, node) => known.find(n).fold(node)(column(node, _, ifEmpty)))

  /** Gives an untyped column the known type. With `ifEmpty`, one of no rows takes it too. */
  def column(node: Node, known: ColumnType, ifEmpty: Boolean): Node = node match {
    case _ if ifEmpty && node.rows == 0 => known.empty
    case Dense(_, Seq(0L, 0L), _) | Sequence(_, Seq()) => known.empty // from an empty array or Seq
    case _ if node.rows > 0 && hasNoValue(node, known) => allNull(known, node.rows)
    case masked: Nullable => Nulls.masked(column(masked.inner, known, ifEmpty), masked.valid)
    case Lists(offsets, item) => known.item.fold(node)(t => Lists(offsets, column(item, t, true)))
    case even: Dense if even.shape.size > 1 && known.item.nonEmpty =>
      column(Layouts.toLists(even), known, ifEmpty)
    case struct: Struct => typed(struct, known, ifEmpty)
    case _: Dense | _: Sparse | _: Text | _: Dict | _: Sequence | _: Reshaped => node
  }

  /** Gives an untyped column, or its untyped items or fields, the dtype that was asked for. */
  def declared(node: Node, dtype: String): Node = Nulls.inner(node) match {
    case _: Lists | _: Struct => node.mapChildren(declared(_, dtype))
    case _: Dense if DType.find(dtype).exists(_.isNumeric) => node // which a cast can give it
    case _: Text | Dense(_, Seq(_), _) =>
      val logical =
        TextKind.find(dtype).fold[LogicalType](DenseOf(DType.named(dtype), Vector()))(TextOf)
      column(node, ColumnType(logical, Counts(0)), ifEmpty = node.rows > 0)
    case _ => node
  }

  /** Whether all rows are missing. NaN and NaT are, unless the known type has such a value. */
  private def hasNoValue(node: Node, known: ColumnType): Boolean = {
    val own = Some(known.logical).collect { case DenseOf(dtype, Seq()) => dtype }
    def rows = LongStream.range(0, node.rows).filter(Nulls.hasValue(node))
    (node, Nulls.inner(node)) match {
      case (masked: Nullable, _) if masked.nulls == masked.rows => true
      case (_, Dense(dtype, Seq(_), data)) if dtype.isFloat && !own.exists(_.isFloat) =>
        rows.allMatch(row => Floats.decode(dtype.long(data, row), dtype).isNaN)
      case (_, Dense(dtype, Seq(_), _)) if dtype.isTime && !own.exists(_.isTimeLike(dtype)) =>
        !rows.findAny.isPresent
      case _ => false
    }
  }

  /** Whether the column is untyped: neither a value nor Spark's schema has fixed its type. */
  def isOpen(column: ColumnType): Boolean =
    column.counts.nulls >= column.counts.rows && column.extras.spark.isEmpty

  /** The table's type, with that of `other` wherever its own is still open. */
  def adopted(table: ColumnType, other: ColumnType): ColumnType =
    table.mapFields((name, column) => other.find(name).fold(column)(adoptIfUntyped(column, _)))

  private def adoptIfUntyped(column: ColumnType, other: ColumnType): ColumnType =
    (column.logical, other.logical) match {
      case _ if column.extras.spark.nonEmpty => column
      case (ListOf(item), ListOf(that)) => column.copy(ListOf(adoptIfUntyped(item, that)))
      case (_: StructOf, _: StructOf) if column.names.toSet == other.names.toSet =>
        adopted(column, other)
      case (VectorOf(a, _), VectorOf(b, _)) if a == b => column
      case (a, b) if a == b || !isOpen(column) => column
      case _ =>
        val extras = other.extras.copy(unknown = column.extras.unknown)
        withZeroCounts(other).copy(counts = column.counts.copy(entries = 0), extras = extras)
    }

  private def withZeroCounts(column: ColumnType): ColumnType = (column.logical match {
    case ListOf(item) => column.copy(ListOf(withZeroCounts(item)))
    case _: StructOf => column.mapFields((_, field) => withZeroCounts(field))
    case _: VectorOf | _: DenseOf | _: TextOf => column
  }).copy(counts = Counts(0))
}
