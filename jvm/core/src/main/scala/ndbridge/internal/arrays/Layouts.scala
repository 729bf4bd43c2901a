package ndbridge.internal.arrays

import ndbridge.Layout
import ndbridge.internal.Errors._

/** Moves a column between the dense, sparse and ragged layouts. */
object Layouts {
  private val KeepSparse = "keep it sparse, read fewer rows"
  private lazy val denseLimit = sys.env.get("NDBRIDGE_MAX_DENSE_BYTES").fold(4L << 30) { text =>
    if (text.matches("[0-9]{1,18}")) text.toLong
    else invalid(s"NDBRIDGE_MAX_DENSE_BYTES must be a number of bytes, found ${quoted(text)}")
  }

  def shown(shape: Seq[Long]): String = shape.mkString("[", ", ", "]")

  def checkDenseSize(shape: Seq[Long], dtype: DType, advice: String = KeepSparse): Unit = {
    val size = shape.map(BigInt(_)).product * dtype.size
    if (size > denseLimit)
      invalid(
        s"a dense array of shape ${shown(shape)} would take $size bytes, over the limit of " +
          s"$denseLimit; $advice, or raise NDBRIDGE_MAX_DENSE_BYTES"
      )
  }

  def densify(node: Sparse): Dense = {
    val (dtype, width) = (node.values.dtype, node.width.getOrElse(0L))
    val (shape, count) = (Vector(node.rows, width), BigInt(node.rows) * width)
    if (count == BigInt(node.values.count)) Dense(dtype, shape, node.values.data)
    else {
      if (count > 2 * node.values.count) checkDenseSize(shape, dtype)
      val out = new BytesBuilder(count.toLong * dtype.size)
      Bytes.times(node.rows) { row =>
        var entry = node.offsets.long(row)
        while (entry < node.offsets.long(row + 1)) {
          out.zeros((row * width + node.index(entry)) * dtype.size - out.size)
          out.integer(dtype.long(node.values.data, entry), dtype.size)
          entry += 1
        }
      }
      out.zeros(count.toLong * dtype.size - out.size)
      Dense(dtype, shape, out.result())
    }
  }

  /** A vector column as sparse rows. Dense rows store every entry. */
  def asSparse(node: Node): Sparse = node match {
    case sparse: Sparse => sparse
    case Dense(dtype, Seq(rows, width), data) if dtype.isNumeric =>
      val index = DType.ofIndices(width)
      val indices = Dense.flat(index, Bytes.tabulate(rows * width, index.size)(_ % width))
      Sparse(Runs.even(rows, width), indices, Dense.flat(dtype, data), Some(width), allDense = true)
    case _ => unsupported("only numeric rows of one dimension can be sparse")
  }

  /** Applies the layout and shape options to one column. */
  def arrange(node: Node, layout: Option[Layout], shape: Option[Vector[Long]]): Node =
    if (layout.isEmpty && shape.isEmpty) node
    else {
      val inner = Nulls.inner(node)
      val arranged =
        if (layout.contains(Layout.RAGGED)) toLists(inner)
        else {
          val flat = inner match {
            case _: Lists => listsToDense(node, shape)
            case _: Dense | _: Sparse => inner
            case _ =>
              unsupported("only numbers, vectors and lists of them have a layout or a shape")
          }
          (layout, shape.fold(flat)(reshape(flat, _))) match {
            case (Some(Layout.DENSE), sparse: Sparse) if sparse.width.nonEmpty => densify(sparse)
            case (Some(Layout.SPARSE), shaped) => sparsify(asSparse(shaped))
            case (_, shaped) => shaped
          }
        }
      node match {
        case Nullable(_, valid) => Nullable(arranged, valid)
        case _ => arranged
      }
    }

  private def reshape(node: Node, shape: Vector[Long]): Node = {
    def check(found: Seq[Long]): Unit = if (found.product != shape.product)
      invalid(s"expected rows of shape ${shown(shape)}, found ${shown(found)}")
    node match {
      case sparse: Sparse =>
        sparse.width.foreach(width => check(Seq(width)))
        val sized = sparse.copy(width = Some(shape.product))
        if (shape.size == 1) sized else densify(sized).copy(shape = node.rows +: shape)
      case _ =>
        val dense = stack(node)
        check(dense.shape.tail)
        dense.copy(shape = node.rows +: shape)
    }
  }

  /** Drops +0.0 from the rows that store every entry; other rows keep their stored zeros. */
  private def sparsify(node: Sparse): Sparse = {
    val (indices, values) = (new BytesBuilder, new BytesBuilder)
    val (dtype, width) = (node.values.dtype, node.width.getOrElse(-1L))
    val offsets = Runs.ofLengths(node.rows) { row =>
      val before = values.size
      val first = node.offsets.long(row)
      val length = node.length(row)
      Bytes.times(length) { i =>
        val bits = dtype.long(node.values.data, first + i)
        if (bits != 0 || length != width) {
          indices.integer(node.index(first + i), node.indices.dtype.size)
          values.integer(bits, dtype.size)
        }
      }
      (values.size - before) / dtype.size
    }
    val kept = Dense.flat(node.indices.dtype, indices.result())
    Sparse(offsets, kept, Dense.flat(dtype, values.result()), node.width)
  }

  def toLists(node: Node): Lists = node match {
    case lists: Lists => lists
    case sparse: Sparse => toLists(densify(sparse))
    case Dense(dtype, rows +: length +: rest, data) =>
      Lists(Runs.even(rows, length), Dense(dtype, (rows * length) +: rest, data))
    case _ => unsupported("only vectors, arrays and lists can be ragged")
  }

  private def listsToDense(node: Node, shape: Option[Vector[Long]]): Node = {
    val stacked = stack(Nulls.present(node), "; keep the column ragged")
    val known = stacked.rows > 0 || shape.nonEmpty
    val dense =
      if (stacked.rows > 0) stacked else shape.fold(stacked)(s => stacked.copy(shape = 0L +: s))
    if (!known && dense.isVector) Sparse.blank(node.rows, dense.dtype, None)
    else if (!known && node.rows > 0)
      invalid("these rows are all null, so their shape is unknown; give the column a shape")
    else if (dense.rows == node.rows) dense
    else {
      checkDenseSize(dense.shape.updated(0, node.rows), dense.dtype)
      Nulls.spread(dense, Nulls.valid(node))
    }
  }

  /** Makes one dense array of sparse rows or equally long lists. `ifUneven` ends the error. */
  def stack(node: Node, ifUneven: String = ""): Dense = node match {
    case dense: Dense => dense
    case sparse: Sparse => densify(sparse)
    case Reshaped(sparse: Sparse, shape) => densify(sparse).copy(shape = shape)
    case nullable: Nullable if nullable.nulls == 0 => stack(nullable.inner, ifUneven)
    case _: Nullable => invalid("a list with null items cannot be dense; fill them first")
    case lists: Lists =>
      val (length, item) = (commonLength(lists, ifUneven), stack(lists.item, ifUneven))
      item.copy(shape = Vector(lists.rows, length) ++ item.shape.tail)
    case _: Text | _: Named | _: Sequence | _: Reshaped =>
      unsupported(s"expected numbers, found ${node.kind}")
  }

  def commonLength(lists: Lists, ifUneven: String = ""): Long = {
    val length = if (lists.rows == 0) 0 else lists.length(0)
    Bytes.times(lists.rows) { row =>
      def found = s"found lengths $length and ${lists.length(row)}"
      if (lists.length(row) != length)
        invalid(s"rows must be equally long to be dense, $found$ifUneven")
    }
    length
  }
}
