package ndbridge.internal.arrays

/** Copies rows from many tables as from one. With `mayWait`, wide mapped rows copy on use. */
final class Gather(tables: Vector[Struct], mayWait: Boolean) {
  import Gather._

  private val starts = tables.scanLeft(0L)(_ + _.rows).toArray
  private val columns = tables.head.names.map(name => name -> taker(tables.map(_(name)), mayWait))

  // The table of every 2^shift-th row. Those are so close that few tables start between two.
  private val shift = 64 - java.lang.Long.numberOfLeadingZeros(starts.last / (32L * tables.size))
  private val nearest = new Array[Int]((starts.last >> shift).toInt + 1)
  for (i <- nearest.indices) nearest(i) = Bytes.floor(starts, i.toLong << shift)

  /** About what a row takes once it is copied. */
  lazy val rowBytes: Long = {
    def bytes(node: Node): Long = node match {
      case _: SharedText => 8 * node.rows
      case Nullable(inner, valid) => valid.size + bytes(inner)
      case Lists(offsets, item) => offsets.size + bytes(item)
      case struct: Struct => struct.fields.map(field => bytes(field._2)).sum
      case _ => node.size(0, node.rows)
    }
    1 + tables.map(bytes).sum / math.max(starts.last, 1)
  }

  /** A table for each array of rows. All get one column before the next, while it is in the cache. */
  def apply(batches: Vector[Array[Long]]): Vector[Struct] = {
    val isLarge = batches.map(_.length.toLong).sum * rowBytes >= BytesForThreads
    val found = Parallel.map(batches, isLarge)(locateRows)
    val nodes = new Array[Node](columns.size * found.size)
    Parallel.times(nodes.length, isLarge) { i =>
      val (parts, rows) = found(i % found.size)
      nodes(i) = columns(i / found.size)._2(parts, rows)
    }
    Vector.tabulate(found.size) { batch =>
      val fields =
        Vector.tabulate(columns.size)(i => columns(i)._1 -> nodes(i * found.size + batch))
      Struct(fields, batches(batch).length.toLong)
    }
  }

  /** Each row's table, and its number there. */
  private def locateRows(rows: Array[Long]): (Array[Int], Selection) = {
    val (parts, within) = (new Array[Int](rows.length), new Array[Long](rows.length))
    var i = 0
    while (i < rows.length) {
      var part = nearest((rows(i) >> shift).toInt)
      while (rows(i) >= starts(part + 1)) part += 1
      parts(i) = part
      within(i) = rows(i) - starts(part)
      i += 1
    }
    (parts, Selection.of(within))
  }
}

object Gather {
  private val BytesForThreads = 1L << 20

  /** Takes each run of a selection from the part that the array names. */
  private type Take[+A] = (Array[Int], Selection) => A

  /** Makes the function that copies selected rows out of these parts of one column. */
  private def taker(unlike: Seq[Node], mayWait: Boolean): Take[Node] = {
    val nodes = Concat.alike(unlike)
    def as[A <: Node] = nodes.map(_.asInstanceOf[A])
    def under(build: (Bytes, Array[Int], Selection) => Node): Take[Node] = {
      val offsets = as[Runs].map(_.offsets).toArray
      (parts, rows) => {
        val (taken, items) = rows.through(offsets, parts)
        build(taken, parts, items)
      }
    }
    nodes.head match {
      case _: Dense => denseTaker(as[Dense], mayWait)
      case first: Sparse =>
        val (indices, values) =
          (denseTaker(as[Sparse].map(_.indices)), denseTaker(as[Sparse].map(_.values)))
        under((at, parts, runs) => first.copy(at, indices(parts, runs), values(parts, runs)))
      case first: Text =>
        val texts = as[Text].toArray
        val shared = new SharedText.Taker(texts)
        lazy val plain = {
          val bytes = new Elements(as[Text].map(_.data), 1, 1)
          under((at, parts, runs) => Text(first.content, at, bytes(parts, runs)))
        }
        val isShared = texts.map(t => if (t.isInstanceOf[SharedText]) t.rows else -t.rows).sum > 0
        (parts, rows) =>
          if (isShared && rows.rows <= SharedText.MaxRows) shared(parts, rows)
          else plain(parts, rows)
      case _: Lists =>
        val items = taker(as[Lists].map(_.item), mayWait = false)
        under((at, parts, runs) => Lists(at, items(parts, runs)))
      case _: Nullable =>
        val (inner, valid) =
          (taker(nodes.map(Nulls.inner), mayWait = false), nodes.map(Nulls.valid))
        val flags = new Elements(valid, 1, 1)
        (parts, rows) => Nullable(inner(parts, rows), flags(parts, rows))
      case first: Struct =>
        val fields =
          first.names.map(name => name -> taker(as[Struct].map(_(name)), mayWait = false))
        (parts, rows) => Struct(fields.map(f => f._1 -> f._2(parts, rows)), rows.rows)
      case _: Dict | _: Sequence | _: Reshaped => nodes.head.notColumn
    }
  }

  private def denseTaker(nodes: Seq[Dense], mayWait: Boolean = false): Take[Dense] = {
    val (first, data) = (nodes.head, nodes.map(_.data).toArray)
    val (size, rowBytes) = (math.min(first.dtype.size, 8), first.size(0, 1))
    val elements = new Elements(data.toVector, size, rowBytes / size)
    // What was decoded or fetched is bounded, so a batch must not keep it alive.
    val waits = mayWait && rowBytes >= MappedRows.LeastRowBytes && data.forall(_.isMapped)
    (parts, rows) => {
      val taken =
        if (!waits || parts.isEmpty || rowBytes > (1 << 30) / parts.length) elements(parts, rows)
        else MappedRows(data, parts, rows.starts, rowBytes.toInt)
      Dense(first.dtype, first.shape.updated(0, rows.rows), taken)
    }
  }
}
