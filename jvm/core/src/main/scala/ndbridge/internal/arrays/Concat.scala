package ndbridge.internal.arrays

import ndbridge.internal.Errors._

/** Joins columns of one type end to end. Offsets are copied, and elements are not. */
object Concat {
  def tables(tables: Seq[Struct]): Struct =
    if (tables.size == 1) tables.head
    else
      tables.head
        .mapFields((name, _) => apply(tables.map(_(name))))
        .copy(rows = tables.map(_.rows).sum)

  def apply(unlike: Seq[Node]): Node = {
    val nodes = alike(unlike)
    def as[A <: Node] = nodes.map(_.asInstanceOf[A])
    nodes.head match {
      case only if nodes.size == 1 => only
      case _: Nullable =>
        Nullable(apply(nodes.map(Nulls.inner)), Bytes.concat(nodes.map(Nulls.valid)))
      case first: Sparse =>
        val all = as[Sparse]
        first.copy(
          concatOffsets(all),
          concatDense(all.map(_.indices)),
          concatDense(all.map(_.values))
        )
      case _: Dense => concatDense(as[Dense])
      case text: Text =>
        Text(text.content, concatOffsets(as[Text]), Bytes.concat(as[Text].map(_.data)))
      case _: Lists => Lists(concatOffsets(as[Lists]), apply(as[Lists].map(_.item)))
      case _: Struct => tables(as[Struct])
      case _: Dict | _: Sequence | _: Reshaped =>
        unsupported(s"cannot join arrays of the kind ${nodes.head.kind}")
    }
  }

  /** Makes all parts nullable if one is, or else all sparse if one is. */
  def alike(nodes: Seq[Node]): Seq[Node] =
    if (nodes.size == 1) nodes
    else if (nodes.exists(_.isInstanceOf[Nullable]))
      nodes.map(node => Nullable(Nulls.inner(node), Nulls.valid(node)))
    else if (nodes.exists(_.isInstanceOf[Sparse])) {
      val all = nodes.map(Layouts.asSparse)
      val width = all.flatMap(_.width).headOption
      val telling = all.filter(n => n.rows > 0 && n.width.nonEmpty)
      val allDense = (if (telling.isEmpty) all else telling).forall(_.allDense)
      val index = DType.ofIndices(width.getOrElse(0L))
      all.map(n => Sparse(n.offsets, Cast.elements(n.indices, index), n.values, width, allDense))
    } else nodes

  private def concatDense(nodes: Seq[Dense]): Dense = {
    val shape = nodes.head.shape.updated(0, nodes.map(_.rows).sum)
    Dense(nodes.head.dtype, shape, Bytes.concat(nodes.map(_.data)))
  }

  private def concatOffsets(nodes: Seq[Runs]): Bytes = {
    val out = new BytesBuilder(8 * (nodes.map(_.rows).sum + 1))
    out.long(0)
    nodes.foldLeft(0L) { (before, node) =>
      Bytes.times(node.rows)(row => out.long(before + node.offsets.long(row + 1)))
      before + node.offsets.long(node.rows)
    }
    out.result()
  }
}
