package ndbridge.internal.arrays

import ndbridge.internal.Errors._

/** Puts columns side by side in one matrix, a block of rows at a time, which stays in the cache. */
object SideBySide {
  private val BlockElements = 1 << 13

  /** Numbers or vectors that have the matrix's type, or for which `Cast.hasLoop`. Where `valid` is
    * false, the matrix gets the bits `filler`.
    */
  final case class Part(
      name: String,
      values: Dense,
      valid: Option[Bytes] = None,
      filler: Long = 0
  ) {
    val width: Int = values.shape.tail.product.toInt
  }

  def apply(parts: Vector[Part], dtype: DType): Dense = {
    val (rows, width) = (parts.head.values.rows, parts.map(_.width).sum)
    val step = math.min(math.max(1, BlockElements / width).toLong, rows).toInt
    val out = new BytesBuilder(rows * width * dtype.size)
    val (block, flags) = (new Array[Long](step * width), new Array[Long](step))
    val own = new Array[Long](step * parts.map(_.width).max)
    var first = 0L
    while (first < rows) {
      val count = math.min(step.toLong, rows - first).toInt
      var place = 0
      for (part <- parts) {
        val (from, each) = (part.values.dtype, part.width)
        part.values.data.load(first * each, count * each, from.size, own, 0)
        for (valid <- part.valid) {
          valid.load(first, count, 1, flags, 0)
          replace(own, flags, count, 0) // so that no leftover under a null fails the cast
        }
        if (from != dtype)
          about(s"its member ${quoted(part.name)}")(Cast.toFloat32(from, own, count))
        if (part.valid.nonEmpty) replace(own, flags, count, part.filler)
        scatter(own, count, each, block, place, width)
        place += each
      }
      out.integers(block, count * width, dtype.size)
      first += count
    }
    Dense(dtype, Vector(rows, width.toLong), out.result())
  }

  private def replace(values: Array[Long], flags: Array[Long], count: Int, filler: Long): Unit = {
    var i = 0
    while (i < count) { // with no branch to mispredict
      values(i) = filler ^ (values(i) ^ filler) & (flags(i) | -flags(i)) >> 63
      i += 1
    }
  }

  private def scatter(
      own: Array[Long],
      rows: Int,
      each: Int,
      block: Array[Long],
      place: Int,
      width: Int
  ): Unit = {
    var row = 0
    if (each == 1) while (row < rows) { block(row * width + place) = own(row); row += 1 }
    else
      while (row < rows) {
        System.arraycopy(own, row * each, block, row * width + place, each)
        row += 1
      }
  }
}
