package ndbridge.internal.arrays

import ndbridge.Truncate
import ndbridge.internal.Errors._

/** Makes the rows of a list column equally long, so that the dense and sparse accessors take it. */
object Padding {
  private val IfLarge = "pad fewer rows, or to a shorter length"

  def apply(node: Node, length: Option[Long], value: Dense): Node = {
    val lists = listsOf(node)
    val longest = lists.longest
    val size = length.getOrElse(longest)
    if (size < longest)
      invalid(s"a row of $longest items does not fit the length $size; give a Truncate to cut it")
    val item = padInnerLists(lists.item, value)
    val filler = fillerRow(item, value)
    Layouts.checkDenseSize(Seq(lists.rows, size, filler.size(0, 1)), DType.UInt8, IfLarge)
    // Each row is its own run of items, and then a run of fillers from behind the last item.
    val starts, lengths = new Array[Long](2 * Math.toIntExact(lists.rows))
    Bytes.times(lists.rows) { row =>
      starts(2 * row.toInt) = lists.offsets.long(row)
      lengths(2 * row.toInt) = lists.length(row)
      starts(2 * row.toInt + 1) = item.rows
      lengths(2 * row.toInt + 1) = size - lists.length(row)
    }
    val source = Concat(Seq(item, repeated(filler, size)))
    Lists(Runs.even(lists.rows, size), source.take(new Selection(starts, lengths)))
  }

  def filler(value: Long): Dense = Dense.flat(DType.Int64, Bytes.tabulate(1, 8)(_ => value))
  def filler(value: Double): Dense =
    filler(java.lang.Double.doubleToRawLongBits(value)).copy(dtype = DType.Float64)

  /** True where a row that is padded or cut to this length has an item of its own. */
  def mask(node: Node, length: Option[Long]): Dense = {
    val lists = listsOf(node)
    val size = length.getOrElse(lists.longest)
    checkRange("the length", size, 0)
    Layouts.checkDenseSize(Seq(lists.rows, size), DType.Bool, IfLarge)
    val flags =
      Bytes.tabulate(lists.rows * size, 1)(i => if (i % size < lists.length(i / size)) 1 else 0)
    Dense(DType.Bool, Vector(lists.rows, size), flags)
  }

  /** Cuts the rows of a list column to at most `length` items. */
  def truncated(node: Node, length: Long, side: Truncate): Node = {
    val lists = listsOf(node)
    checkRange("the length", length, 0)
    val starts, lengths = new Array[Long](Math.toIntExact(lists.rows))
    Bytes.times(lists.rows) { row =>
      val kept = math.min(lists.length(row), length)
      val skipped = side match {
        case Truncate.LEFT => lists.length(row) - kept
        case Truncate.RIGHT => 0L
      }
      starts(row.toInt) = lists.offsets.long(row) + skipped
      lengths(row.toInt) = kept
    }
    val offsets = Runs.ofLengths(lists.rows)(row => lengths(row.toInt))
    Lists(offsets, lists.item.take(new Selection(starts, lengths)))
  }

  private def listsOf(node: Node): Lists = ToNdArray.withoutNulls(node) match {
    case lists: Lists => lists
    case other => unsupported(s"only lists can be padded, found ${other.kind}")
  }

  private def padInnerLists(item: Node, value: Dense): Node = item match {
    case _: Lists => apply(item, None, value)
    case nullable: Nullable if nullable.nulls == 0 => padInnerLists(nullable.inner, value)
    case _: Nullable => invalid("a list with null items cannot be padded; see OpenOptions.fill")
    case _ => item.mapChildren(padInnerLists(_, value))
  }

  private def repeated(row: Node, times: Long): Node =
    row.take(Selection.of(new Array[Long](Math.toIntExact(times))))

  private def fillerRow(item: Node, value: Dense): Node = item match {
    case Dense(dtype, shape, _) =>
      val element = Cast.elements(value, if (dtype.isTime) DType.Int64 else dtype)
      Dense(dtype, shape.updated(0, 1L), Layouts.stack(repeated(element, shape.tail.product)).data)
    case _: Sparse if Cast.elements(value, DType.Float64).data.long(0) << 1 != 0 =>
      invalid("sparse rows can only be padded with zero")
    case lists: Lists =>
      val length = Layouts.commonLength(lists)
      Lists(Runs.even(1, length), repeated(fillerRow(lists.item, value), length))
    case struct: Struct => struct.mapChildren(fillerRow(_, value)).copy(rows = 1)
    case _: Sparse | _: Text | _: Nullable | _: Dict | _: Sequence | _: Reshaped =>
      Nulls.spread(item.slice(0, 0), Bytes.wrap(Array[Byte](0)))
  }
}
