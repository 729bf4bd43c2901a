package ndbridge.internal.arrays

import scala.collection.mutable

import ndbridge.internal.Errors._

/** Puts nodes together into dicts, tables and sequences, and takes rows out of them. */
object Trees {
  def dict(fields: Vector[(String, Node)]): Dict = {
    val seen = mutable.Set.empty[String]
    for ((name, _) <- fields) {
      Text.utf8(name) // refuses a lone surrogate
      if (!seen.add(name)) invalid(s"the name ${quoted(name)} is used twice; rename one")
    }
    Dict(fields)
  }

  /** The node as a column. `rows` is the length that a dict with no fields gets. */
  def column(node: Node, rows: Long = 0): Node = node match {
    case named: Dict => table(named, rows)
    case Reshaped(text: Text, shape) if shape.nonEmpty =>
      (1 until shape.size).foldRight(text: Node) { (axis, item) =>
        Lists(Runs.even(shape.take(axis).product, shape(axis)), item)
      }
    case Sequence(_, Seq(alike)) if alike.isColumn => alike
    case _: Dense | _: Runs | _: Struct | _: Nullable | _: Sequence | _: Reshaped =>
      if (node.isColumn) node else node.notColumn
  }

  def table(node: Node, rows: Long = 0): Struct = node match {
    case struct: Struct => struct
    case Dict(fields) =>
      val columns = Struct(fields, rows).mapChildren(column(_))
      columns.copy(rows = commonLength(columns.fields.map(f => f._1 -> f._2.rows), rows))
    case _ =>
      unsupported(
        s"""expected named columns, found one ${node.kind} array; name it, as in Map("features" -> array)"""
      )
  }

  def commonLength(lengths: Seq[(String, Long)], ifNone: Long): Long = {
    def found = lengths.map { case (name, n) => s"${quoted(name)}: $n" }.mkString(", ")
    if (lengths.map(_._2).distinct.size > 1) invalid(s"columns must be equally long, found $found")
    lengths.headOption.fold(ifNone)(_._2)
  }

  /** Makes a sequence of the items, in which dense or sparse ones that are alike share a part. */
  def sequence(items: Vector[Node]): Sequence = {
    val groups = mutable.LinkedHashMap.empty[Any, (Int, mutable.Buffer[Node])]
    val which = items.map { item =>
      val likeness = item match {
        case Dense(dtype, shape, _) => (dtype, shape.size, shape.drop(1))
        case sparse: Sparse => (sparse.values.dtype, sparse.width)
        case _ => new Object
      }
      val (number, members) = groups.getOrElseUpdate(likeness, (groups.size, mutable.Buffer.empty))
      members += item
      number
    }
    Sequence(which.toArray, groups.values.map(group => sequencePart(group._2.toVector)).toVector)
  }

  private def sequencePart(members: Vector[Node]): Node = members.head match {
    case Dense(_, Seq(), _) => Concat(members.map(_.asInstanceOf[Dense].copy(shape = Vector(1L))))
    case first if !first.isColumn => first
    case _ =>
      Lists(Runs.ofLengths(members.size.toLong)(i => members(i.toInt).rows), Concat(members))
  }

  /** One row, with one axis less than the column. */
  def item(node: Node, row: Long): Node = node match {
    case dense: Dense => dense.slice(row, row + 1).copy(shape = dense.shape.tail)
    case sparse: Sparse => Reshaped(sparse.slice(row, row + 1), Vector(sparse.width.getOrElse(0L)))
    case text: Text => Reshaped(text.slice(row, row + 1), Vector.empty)
    case Lists(offsets, items) => items.slice(offsets.long(row), offsets.long(row + 1))
    case struct: Struct => Dict(struct.mapChildren(item(_, row)).fields)
    case Nullable(inner, valid) if valid.byte(row) != 0 => item(inner, row)
    case sequence: Sequence =>
      val part = sequence.parts(sequence.which(row.toInt))
      if (part.isColumn) item(part, sequence.positions(row.toInt).toLong) else part
    case _: Nullable => invalid(s"row $row is null")
    case _: Dict | _: Reshaped => node.notColumn
  }
}
