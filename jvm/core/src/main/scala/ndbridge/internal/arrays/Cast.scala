package ndbridge.internal.arrays

import java.lang.{Double => JDouble}
import java.lang.Float.floatToRawIntBits
import java.math.{BigDecimal, RoundingMode}
import java.time.LocalDate

import ndbridge.internal.Errors._

/** Changes element types. A cast may round a float; it never overflows or drops a fraction. */
object Cast {
  private val NotATime = Long.MinValue

  /** Y and M in months, and the fixed units in attoseconds. */
  val months: Map[String, BigInt] = Map("Y" -> BigInt(12), "M" -> BigInt(1))
  val attoseconds: Map[String, BigInt] = {
    val parts = Seq("as", "fs", "ps", "ns", "us", "ms").zipWithIndex.map { case (unit, power) =>
      unit -> BigInt(1000).pow(power)
    }
    val seconds = Seq("s" -> 1, "m" -> 60, "h" -> 3600, "D" -> 86400, "W" -> 604800)
    (parts ++ seconds.map { case (unit, count) => unit -> BigInt(10).pow(18) * count }).toMap
  }

  /** The Gregorian calendar repeats after 400 years, which are this many of each unit. */
  private val perEra = Map("Y" -> 400L, "M" -> 4800L, "W" -> 20871L, "D" -> 146097L)
  private val Epoch = LocalDate.of(1970, 1, 1)

  /** Casts every element in the array, however deep. */
  def apply(node: Node, to: DType): Node = node match {
    case dense: Dense => elements(dense, to)
    case sparse: Sparse if to.isNumeric => sparse.copy(values = elements(sparse.values, to))
    case Reshaped(sparse: Sparse, shape) => Reshaped(apply(sparse, to).asInstanceOf[Sparse], shape)
    case nullable: Nullable => Nulls.blank(nullable).mapChildren(apply(_, to))
    case _: Lists | _: Struct => node.mapChildren(apply(_, to))
    case _: Sparse | _: Text | _: Dict | _: Sequence | _: Reshaped =>
      unsupported(s"cannot cast ${node.kind} to $to")
  }

  /** Casts to the type with this name. "text" and "bytes" only confirm what is there. */
  def named(node: Node, to: String): Node = node match {
    case Dict(fields) =>
      Dict(fields.map(field => field._1 -> inColumn(field._1)(named(field._2, to))))
    case Sequence(_, Seq(alike)) if alike.isColumn => named(alike, to)
    case _ if TextKind.find(to).isEmpty => apply(node, DType.named(to))
    case text: Text if text.content.name == to => text
    case _: Lists | _: Struct | _: Nullable => node.mapChildren(named(_, to))
    case _ => unsupported(s"cannot cast ${node.kind} to $to")
  }

  /** Casts, and throws even for rounding. It serves casts that the user did not ask for. */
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
        if (from == DType.Int64 || to == DType.Int64) node.data else each(timeConverter(from, to))
      } else if (from.isDecimal || to.isDecimal) castDecimals(node, to)
      else if (from == DType.Int32 && to == DType.Int64)
        Bytes.mapSlabs(node.data, 4, 8)((_, _, _) => ())
      else if (hasLoop(from, to))
        Bytes.mapSlabs(node.data, from.size, 4)((slab, _, count) => toFloat32(from, slab, count))
      else if (from.isFloat && to.isFloat) each(bits => floatBits(Floats.decode(bits, from), to))
      else if (from.isFloat) each(bits => floatToInteger(Floats.decode(bits, from), to))
      else if (to.isFloat) each(integerToFloat(_, from.isUnsigned, to))
      else each(checkedInteger(_, from.isUnsigned, to))
    Dense(to, node.shape, data)
  }

  /** Whether this is a trainer's commonest cast, which `toFloat32` makes in loops of its own. */
  def hasLoop(from: DType, to: DType): Boolean =
    to == DType.Float32 && (from == DType.Float64 || from == DType.Int64 || from == DType.Int32)

  /** Turns the bits of the first `count` elements into those of float32. */
  def toFloat32(from: DType, slab: Array[Long], count: Int): Unit = {
    var i = 0
    if (from.isFloat) while (i < count) {
      val value = JDouble.longBitsToDouble(slab(i))
      slab(i) =
        if (math.abs(value) <= Float.MaxValue) floatToRawIntBits(value.toFloat).toLong
        else floatBits(value, DType.Float32)
      i += 1
    }
    else if (from.size == 4)
      while (i < count) { slab(i) = floatToRawIntBits(slab(i).toInt.toFloat).toLong; i += 1 }
    else while (i < count) { slab(i) = floatToRawIntBits(slab(i).toFloat).toLong; i += 1 }
  }

  private def tooLarge(value: Any, to: DType) = invalid(s"the value $value does not fit in $to")

  private def floatBits(value: Double, to: DType): Long = {
    val bits = Floats.encode(value, to)
    if (JDouble.isInfinite(Floats.decode(bits, to)) && !JDouble.isInfinite(value))
      tooLarge(value, to)
    bits
  }

  private def integerToFloat(value: Long, unsigned: Boolean, to: DType): Long = {
    val huge = unsigned && value < 0
    val fitted = if (huge) (value >>> 1) | (value & 1) else value // the low bit still breaks ties
    val rounded = if (to eq DType.Float32) fitted.toFloat.toDouble else fitted.toDouble
    floatBits(if (huge) 2 * rounded else rounded, to)
  }

  private def checkedInteger(value: Long, unsigned: Boolean, to: DType): Long = {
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
    else if (value >= half)
      checkedInteger((value - half).toLong + Long.MinValue, unsigned = true, to)
    else checkedInteger(value.toLong, unsigned = false, to)
  }

  def unitOf(time: DType): String = time.name.dropWhile(_ != '[').drop(1).dropRight(1)

  private def timeConverter(from: DType, to: DType): Long => Long = {
    def family(dtype: DType) = dtype.name.takeWhile(_ != '[')
    if (family(from) != family(to))
      unsupported(s"cannot cast $from to $to; times cast to int64 and back")
    val (source, target) = (unitOf(from), unitOf(to))
    val convert: Long => Long =
      if (months.contains(source) == months.contains(target)) unitConverter(source, target)
      else if (family(from) == "timedelta64")
        unsupported(s"cannot cast $from to $to; years and months have no fixed length")
      else if (!perEra.contains(source)) chain(unitConverter(source, "D"), byCalendar("D", target))
      else if (!perEra.contains(target)) chain(byCalendar(source, "D"), unitConverter("D", target))
      else byCalendar(source, target)
    (value: Long) =>
      if (value == NotATime) value
      else {
        val result = convert(value)
        if (result == NotATime) invalid(s"the value $value of $from cannot be held exactly in $to")
        result
      }
  }

  // The steps below are never given NaT, and answer NaT for a value that they cannot convert.

  private def chain(first: Long => Long, second: Long => Long): Long => Long = (value: Long) => {
    val between = first(value)
    if (between == NotATime) between else second(between)
  }

  private def unitConverter(source: String, target: String): Long => Long = {
    val sizes = if (months.contains(source)) months else attoseconds
    val ratio = sizes(source).max(sizes(target)) / sizes(source).min(sizes(target))
    val factor = ratio.toLong
    if (!ratio.isValidLong) { (value: Long) => if (value == 0) 0L else NotATime }
    else if (sizes(source) < sizes(target)) { (value: Long) =>
      if (value % factor == 0) value / factor else NotATime
    } else { (value: Long) =>
      if (math.abs(value) <= Long.MaxValue / factor) value * factor else NotATime
    }
  }

  /** Converts between Y or M, and W or D. Eras are set aside, so only a result can overflow. */
  private def byCalendar(source: String, target: String): Long => Long = {
    val sourceEra: Long = perEra(source)
    val targetEra: Long = perEra(target)
    val withinEra: Long => Long =
      if (months.contains(source))
        chain(chain(unitConverter(source, "M"), monthsToDays(_)), unitConverter("D", target))
      else chain(chain(unitConverter(source, "D"), daysToMonths(_)), unitConverter("M", target))
    (value: Long) => {
      val eras = value / sourceEra
      val rest = withinEra(value % sourceEra)
      if (rest == NotATime || math.abs(eras) > (Long.MaxValue - math.abs(rest)) / targetEra)
        NotATime
      else eras * targetEra + rest
    }
  }

  private def monthsToDays(count: Long): Long = Epoch.plusMonths(count).toEpochDay

  private def daysToMonths(count: Long): Long = {
    val date = LocalDate.ofEpochDay(count)
    if (date.getDayOfMonth == 1) 12L * (date.getYear - 1970) + date.getMonthValue - 1 else NotATime
  }

  private def castDecimals(node: Dense, to: DType): Bytes = {
    val (from, out) = (node.dtype, new BytesBuilder(node.count * to.size))
    Bytes.times(node.count) { i =>
      if (from.isFloat) {
        val value = Floats.decode(from.long(node.data, i), from)
        if (!JDouble.isFinite(value)) tooLarge(value, to)
        putDecimal(new BigDecimal(value).setScale(to.scale, RoundingMode.HALF_EVEN), to, out)
      } else {
        val value = new BigDecimal(from.big(node.data, i), from.scale)
        if (to.isFloat) out.integer(floatBits(value.doubleValue, to), to.size)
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
    else out.integer(checkedInteger(whole.longValue, whole.signum > 0, to), to.size)
  }
}
