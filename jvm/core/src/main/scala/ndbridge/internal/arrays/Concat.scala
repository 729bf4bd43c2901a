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

  def apply(nodes: Seq[Node]): Node = {
    def as[A <: Node] = nodes.map(_.asInstanceOf[A])
    // One nullable part makes the whole nullable, and one sparse part makes it sparse.
    val widest = nodes.find(_.isInstanceOf[Nullable]).orElse(nodes.find(_.isInstanceOf[Sparse]))
    widest.getOrElse(nodes.head) match {
      case only if nodes.size == 1 => only
      case _: Nullable =>
        Nullable(apply(nodes.map(Nulls.inner)), Bytes.concat(nodes.map(Nulls.valid)))
      case _: Sparse => sparse(nodes.map(Layouts.asSparse))
      case _: Dense => dense(as[Dense])
      case text: Text => Text(text.content, offsets(as[Text]), Bytes.concat(as[Text].map(_.data)))
      case _: Lists => Lists(offsets(as[Lists]), apply(as[Lists].map(_.item)))
      case _: Struct => tables(as[Struct])
      case _: Dict | _: Sequence | _: Reshaped =>
        unsupported(s"cannot join arrays of the kind ${nodes.head.kind}")
    }
  }

  private def dense(nodes: Seq[Dense]): Dense = {
    val shape = nodes.head.shape.updated(0, nodes.map(_.rows).sum)
    Dense(nodes.head.dtype, shape, Bytes.concat(nodes.map(_.data)))
  }

  private def sparse(nodes: Seq[Sparse]): Sparse = {
    val width = nodes.flatMap(_.width).headOption
    val indices =
      nodes.map(node => Cast.elements(node.indices, DType.ofIndices(width.getOrElse(0L))))
    val values = dense(nodes.map(_.values))
    Sparse(offsets(nodes), dense(indices), values, width, nodes.exists(_.hadDense))
  }

  private def offsets(nodes: Seq[Runs]): Bytes = {
    val out = new BytesBuilder(8 * (nodes.map(_.rows).sum + 1))
    out.long(0)
    nodes.foldLeft(0L) { (before, node) =>
      Bytes.times(node.rows)(row => out.long(before + node.offsets.long(row + 1)))
      before + node.offsets.long(node.rows)
    }
    out.result()
  }
}
