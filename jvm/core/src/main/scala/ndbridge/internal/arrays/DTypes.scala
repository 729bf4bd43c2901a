package ndbridge.internal.arrays

import java.lang.{Double => JDouble, Float => JFloat}
import java.math.BigInteger

import ndbridge.internal.Errors._

/** An element type. `code` names the safetensors type of the tensor that holds it. */
final case class DType(name: String, size: Int, code: String) {
  val isFloat: Boolean = name.contains("float")
  val isUnsigned: Boolean = name.startsWith("uint") || name == "bool"
  val isTime: Boolean = name.contains("64[")
  val isDecimal: Boolean = name.startsWith("decimal")
  val isNumeric: Boolean = !isTime && !isDecimal
  val (precision: Int, scale: Int) = name match {
    case DType.DecimalName(precision, scale) => (precision.toInt, scale.toInt)
    case _ => (0, 0)
  }

  /** Whether both types are datetimes, or both are timedeltas. */
  def isTimeLike(other: DType): Boolean = isTime && name.take(8) == other.name.take(8)

  /** The raw bits of an element of up to 8 bytes, extended to 64 as its sign asks. */
  def long(data: Bytes, index: Long): Long = {
    val signed = data.integer(index * size, size)
    if (isUnsigned && size < 8) signed & ((1L << 8 * size) - 1) else signed
  }

  /** Reads an integer element, or a decimal one without its point. */
  def big(data: Bytes, index: Long): BigInteger =
    if (size == 16)
      BigInteger
        .valueOf(data.long(2 * index + 1))
        .shiftLeft(64)
        .add(DType.unsigned(data.long(2 * index)))
    else if (isUnsigned) DType.unsigned(long(data, index))
    else BigInteger.valueOf(long(data, index))

  def putBig(value: BigInteger, out: BytesBuilder): Unit = {
    out.integer(value.longValue, math.min(size, 8))
    if (size == 16) out.long(value.shiftRight(64).longValue)
  }

  override def toString: String = name
}

object DType {
  private val TimeName = """(?:datetime|timedelta)64\[(?:Y|M|W|D|h|m|s|ms|us|ns|ps|fs|as)\]""".r
  private val DecimalName = """decimal\(([1-9][0-9]?),(0|[1-9][0-9]?)\)""".r

  val Bool: DType = DType("bool", 1, "BOOL")
  val Int8: DType = DType("int8", 1, "I8")
  val Int16: DType = DType("int16", 2, "I16")
  val Int32: DType = DType("int32", 4, "I32")
  val Int64: DType = DType("int64", 8, "I64")
  val UInt8: DType = DType("uint8", 1, "U8")
  val UInt16: DType = DType("uint16", 2, "U16")
  val UInt32: DType = DType("uint32", 4, "U32")
  val UInt64: DType = DType("uint64", 8, "U64")
  val Float16: DType = DType("float16", 2, "F16")
  val BFloat16: DType = DType("bfloat16", 2, "BF16")
  val Float32: DType = DType("float32", 4, "F32")
  val Float64: DType = DType("float64", 8, "F64")

  val numeric: Seq[DType] = Seq(Bool, Int8, Int16, Int32, Int64, UInt8, UInt16, UInt32, UInt64) ++
    Seq(Float16, BFloat16, Float32, Float64)

  def find(name: String): Option[DType] = name match {
    case TimeName() => Some(DType(name, 8, "I64"))
    case DecimalName(precision, scale) if scale.toInt <= precision.toInt && precision.toInt <= 38 =>
      Some(DType(name, if (precision.toInt > 18) 16 else 8, "I64"))
    case _ => numeric.find(_.name == name)
  }

  def named(name: String): DType = find(name.replace(" ", "")).getOrElse {
    val all = numeric.mkString(", ")
    val others = "datetime64[unit], timedelta64[unit] or decimal(precision,scale)"
    unsupported(s"${quoted(name)} is not an element type; use one of $all, $others")
  }

  def ofIndices(width: Long): DType = if (width > Int.MaxValue) Int64 else Int32

  private def unsigned(bits: Long): BigInteger =
    if (bits >= 0) BigInteger.valueOf(bits) else BigInteger.valueOf(bits & Long.MaxValue).setBit(63)
}

/** The bits of the four float types. ndarray's own bfloat16 truncates, where this rounds. */
object Floats {
  def decode(bits: Long, dtype: DType): Double =
    if (dtype.size == 8) JDouble.longBitsToDouble(bits)
    else if (dtype.size == 4) JFloat.intBitsToFloat(bits.toInt).toDouble
    else decodeHalf(bits.toInt, dtype).toDouble

  def decodeHalf(bits: Int, dtype: DType): Float =
    if (dtype eq DType.BFloat16) JFloat.intBitsToFloat(bits << 16)
    else {
      val exponent = (bits >> 10) & 0x1f
      val fraction = bits & 0x3ff
      val magnitude =
        if (exponent == 0) JFloat.floatToRawIntBits(Math.scalb(fraction.toFloat, -24))
        else ((if (exponent == 0x1f) 0xff else exponent + 112) << 23) | (fraction << 13)
      JFloat.intBitsToFloat(((bits & 0x8000) << 16) | magnitude)
    }

  /** The bits of the value in this float type, rounded to nearest even. */
  def encode(value: Double, dtype: DType): Long =
    if (dtype.size == 8) JDouble.doubleToRawLongBits(value)
    else if (dtype.size == 4) JFloat.floatToRawIntBits(value.toFloat).toLong
    else if (dtype eq DType.Float16) encodeHalf(value, 10, 15)
    else encodeHalf(value, 7, 127)

  private def encodeHalf(value: Double, fractionBits: Int, bias: Int): Long = {
    val sign = (JDouble.doubleToRawLongBits(value) >>> 63) << 15
    val infinity = (2L * bias + 1) << fractionBits
    val exponent = math.max(Math.getExponent(value), 1 - bias)
    if (JDouble.isNaN(value)) sign | infinity | (1L << fractionBits - 1)
    else if (exponent > bias) sign | infinity
    else {
      val significand = Math.rint(Math.scalb(math.abs(value), fractionBits - exponent)).toLong
      sign | (((exponent + bias - 1).toLong << fractionBits) + significand) // a carry is right too
    }
  }
}
