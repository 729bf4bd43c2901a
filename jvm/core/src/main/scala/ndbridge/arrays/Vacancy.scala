package ndbridge.arrays

/** A column of only nulls, or only empty lists, has no value to show its type. */
private[ndbridge] object Vacancy {

  /** Gives each such column of the table the type that is known for it. */
  def typed(table: Struct, known: ColumnType): Struct = table.mapFields { (name, node) =>
    if (known.names.contains(name)) column(node, known(name), isItem = false) else node
  }

  private def column(node: Node, known: ColumnType, isItem: Boolean): Node = node match {
    case _ if isItem && node.rows == 0 => known.empty
    case masked: Nullable if masked.rows > 0 && masked.nulls == masked.rows =>
      Nullable(Nulls.spread(known.empty, masked.valid), masked.valid)
    case masked: Nullable => Nulls.masked(column(masked.inner, known, isItem), masked.valid)
    case Lists(offsets, item) if known.item.nonEmpty =>
      Lists(offsets, column(item, known.item.get, isItem = true))
    case struct: Struct => typed(struct, known)
    case _ => node
  }
}
