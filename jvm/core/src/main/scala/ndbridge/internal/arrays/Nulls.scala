package ndbridge.internal.arrays

import ndbridge.internal.Errors._

/** Validity flags, and the placeholder values that are stored in null rows. */
object Nulls {
  def inner(node: Node): Node = node match {
    case Nullable(inner, _) => inner
    case _ => node
  }

  def valid(node: Node): Bytes = node match {
    case Nullable(_, valid) => valid
    case _ => Bytes.tabulate(node.rows, 1)(_ => 1)
  }

  /** Whether a row is neither null nor a missing time. */
  def hasValue(node: Node): java.util.function.LongPredicate = node match {
    case Nullable(inner, valid) => hasValue(inner).and(valid.byte(_) != 0)
    case Dense(dtype, Seq(_), data) if dtype.isTime => data.long(_) != Long.MinValue
    case _ => _ => true
  }

  /** Adds nulls to a column wherever `valid` is false. */
  def masked(node: Node, valid: Bytes): Nullable = node match {
    case Nullable(inner, old) =>
      Nullable(inner, Bytes.tabulate(valid.size, 1)(i => (old.byte(i) & valid.byte(i)).toLong))
    case _ => Nullable(node, valid)
  }

  /** Drops the null rows. */
  def present(node: Node): Node = node match {
    case masked: Nullable if masked.nulls > 0 => masked.inner.take(Selection.where(masked.valid))
    case _ => inner(node)
  }

  /** Spreads the `present` rows out, with a null wherever one of the items is null. */
  def among(present: Node, items: Vector[Any]): Node =
    if (present.rows == items.size) present
    else {
      val valid = Bytes.tabulate(items.size.toLong, 1)(i => if (items(i.toInt) == null) 0 else 1)
      Nullable(spread(present, valid), valid)
    }

  /** Puts zeros and empty rows under the nulls, so that leftovers there cannot fail a check. */
  def blank(node: Nullable): Nullable =
    if (node.nulls == 0) node else Nullable(spread(present(node), node.valid), node.valid)

  /** Puts the rows at the true places of `where`, with zeros or empty rows between. */
  def spread(node: Node, where: Bytes): Node = {
    var row = -1L
    def next(): Long = {
      row += 1
      row
    }
    node match {
      case Nullable(inner, valid) =>
        val flags = Bytes.tabulate(where.size, 1) { i =>
          if (where.byte(i) == 0) 1 else valid.byte(next()).toLong
        }
        Nullable(spread(inner, where), flags)
      case dense: Dense =>
        val rowBytes = dense.size(0, 1)
        val out = new BytesBuilder(where.size * rowBytes)
        Bytes.times(where.size) { i =>
          if (where.byte(i) == 0) out.zeros(rowBytes)
          else out.append(dense.data, next() * rowBytes, rowBytes)
        }
        Dense(dense.dtype, dense.shape.updated(0, where.size), out.result())
      case runs: Runs =>
        def length(i: Long): Long = if (where.byte(i) == 0) 0 else runs.length(next())
        runs.withOffsets(Runs.ofLengths(where.size)(length(_)))
      case struct: Struct => struct.mapChildren(spread(_, where)).copy(rows = where.size)
      case _: Dict | _: Sequence | _: Reshaped => unsupported(s"a ${node.kind} cannot hold nulls")
    }
  }
}
