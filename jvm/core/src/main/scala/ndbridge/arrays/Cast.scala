package ndbridge.arrays

import java.lang.{Double => JDouble}
import java.math.{BigDecimal, RoundingMode}

import ndbridge.NdbridgeException.{invalid, unsupported}

/** Changes element types. A cast may round a float; it never overflows or drops a fraction. */
private[ndbridge] object Cast {
  private val nanoseconds = Map("ns" -> 1L, "us" -> 1000L, "ms" -> 1000000L) ++
    Map("s" -> 1L, "m" -> 60L, "h" -> 3600L, "D" -> 86400L, "W" -> 604800L).map {
      case (unit, seconds) => unit -> seconds * 1000000000L
    }

  /** Casts every element in the array, however deep. */
  def apply(node: Node, to: DType): Node = node match {
    case dense: Dense => elements(dense, to)
    case sparse: Sparse if to.isNumeric => sparse.copy(values = elements(sparse.values, to))
    case Reshaped(sparse: Sparse, shape) => Reshaped(apply(sparse, to).asInstanceOf[Sparse], shape)
    case nullable: Nullable => Nulls.blank(nullable).mapChildren(apply(_, to))
    case _: Lists | _: Struct => node.mapChildren(apply(_, to))
    case other => unsupported(s"cannot cast ${other.kind} to $to")
  }

  /** For casts that nobody asked for: even rounding is an error. */
  def exactly(node: Dense, to: DType): Dense = {
    val (from, result) = (node.dtype, elements(node, to))
    if (to.isFloat && from != to && to.size <= from.size) {
      val back = elements(result, from)
      Bytes.times(node.count) { i =>
        val nan = from.isFloat && JDouble.isNaN(Floats.decode(from.long(node.data, i), from))
        if (!nan && from.big(node.data, i) != from.big(back.data, i))
          invalid(s"a value of $from would be rounded in $to")
      }
    }
    result
  }

  def elements(node: Dense, to: DType): Dense = {
    val from = node.dtype
    def each(convert: Long => Long) =
      Bytes.tabulate(node.count, to.size)(i => convert(from.long(node.data, i)))
    val data =
      if (from == to) node.data
      else if (from.isTime || to.isTime) {
        if (from == DType.Int64 || to == DType.Int64) node.data else each(timeUnits(from, to))
      } else if (from.isDecimal || to.isDecimal) decimals(node, to)
      else if (from.isFloat && to.isFloat) each(bits => toFloat(Floats.decode(bits, from), to))
      else if (from.isFloat) each(bits => floatToInteger(Floats.decode(bits, from), to))
      else if (to.isFloat) each(integerToFloat(_, from.isUnsigned, to))
      else each(toInteger(_, from.isUnsigned, to))
    Dense(to, node.shape, data)
  }

  private def tooLarge(value: Any, to: DType) = invalid(s"the value $value does not fit in $to")

  private def toFloat(value: Double, to: DType): Long = {
    val bits = Floats.encode(value, to)
    if (JDouble.isInfinite(Floats.decode(bits, to)) && !JDouble.isInfinite(value))
      tooLarge(value, to)
    bits
  }

  private def integerToFloat(value: Long, unsigned: Boolean, to: DType): Long = {
    val huge = unsigned && value < 0
    val fitted = if (huge) (value >>> 1) | (value & 1) else value // the low bit still breaks ties
    val rounded = if (to eq DType.Float32) fitted.toFloat.toDouble else fitted.toDouble
    toFloat(if (huge) 2 * rounded else rounded, to)
  }

  private def toInteger(value: Long, unsigned: Boolean, to: DType): Long = {
    val bits = if (to eq DType.Bool) 1 else 8 * to.size
    val fits =
      if (value < 0 && unsigned) to eq DType.UInt64
      else if (to.isUnsigned) value >= 0 && (bits == 64 || value >> bits == 0)
      else value >> bits - 1 == value >> 63
    if (fits) value
    else tooLarge(if (unsigned) java.lang.Long.toUnsignedString(value) else value, to)
  }

  private def floatToInteger(value: Double, to: DType): Long = {
    val half = -Long.MinValue.toDouble
    if (JDouble.isInfinite(value) || value != Math.rint(value))
      invalid(s"the value $value is no whole $to")
    else if (value < -half || value >= 2 * half) tooLarge(value, to)
    else if (value >= half) toInteger((value - half).toLong + Long.MinValue, unsigned = true, to)
    else toInteger(value.toLong, unsigned = false, to)
  }

  private def timeUnits(from: DType, to: DType): Long => Long = {
    def unit(dtype: DType) = nanoseconds
      .get(dtype.name.dropWhile(_ != '[').drop(1).dropRight(1))
      .filter(_ => from.name.take(8) == to.name.take(8))
      .getOrElse(unsupported(s"cannot cast $from to $to; times cast to int64 and back"))
    val (source, target) = (unit(from), unit(to))
    val factor = math.max(source, target) / math.min(source, target)
    value =>
      if (value == Long.MinValue) value
      else if (source < target && value % factor == 0) value / factor
      else if (source >= target && math.abs(value) <= Long.MaxValue / factor) value * factor
      else invalid(s"the value $value of $from cannot be held exactly in $to")
  }

  private def decimals(node: Dense, to: DType): Bytes = {
    val (from, out) = (node.dtype, new BytesBuilder(node.count * to.size))
    Bytes.times(node.count) { i =>
      if (from.isFloat) {
        val value = Floats.decode(from.long(node.data, i), from)
        if (!JDouble.isFinite(value)) tooLarge(value, to)
        putDecimal(new BigDecimal(value).setScale(to.scale, RoundingMode.HALF_EVEN), to, out)
      } else {
        val value = new BigDecimal(from.big(node.data, i), from.scale)
        if (to.isFloat) out.integer(toFloat(value.doubleValue, to), to.size)
        else putDecimal(value, to, out)
      }
    }
    out.result()
  }

  /** Stores a number as a decimal or an integer. */
  def putDecimal(value: BigDecimal, to: DType, out: BytesBuilder): Unit = {
    if (value.stripTrailingZeros.scale > to.scale)
      invalid(s"the value $value would lose digits in $to")
    val scaled = value.setScale(to.scale)
    val whole = scaled.unscaledValue
    if (to.isDecimal && scaled.precision <= to.precision) to.putBig(whole, out)
    else if (to.isDecimal || whole.bitLength > (if (whole.signum < 0) 63 else 64))
      tooLarge(value, to)
    else out.integer(toInteger(whole.longValue, whole.signum > 0, to), to.size)
  }
}
