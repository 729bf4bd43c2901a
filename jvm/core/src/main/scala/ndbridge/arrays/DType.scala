package ndbridge.arrays

import java.math.BigInteger

import ndbridge.NdbridgeException.{quoted, unsupported}

/** An element type. `code` names the safetensors type of the tensor that holds it. */
private[ndbridge] final case class DType(name: String, size: Int, code: String) {
  val isFloat: Boolean = name.contains("float")
  val isUnsigned: Boolean = name.startsWith("uint") || name == "bool"
  val isTime: Boolean = name.contains("64[")
  val isDecimal: Boolean = name.startsWith("decimal")
  val isNumeric: Boolean = !isTime && !isDecimal
  val (precision: Int, scale: Int) = name match {
    case DType.DecimalName(precision, scale) => (precision.toInt, scale.toInt)
    case _ => (0, 0)
  }

  /** The raw bits of an element of up to 8 bytes, extended to 64 as its sign asks. */
  def long(data: Bytes, index: Long): Long = {
    val signed = data.integer(index * size, size)
    if (isUnsigned && size < 8) signed & ((1L << 8 * size) - 1) else signed
  }

  /** An integer, or a decimal without its point. */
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

private[ndbridge] object DType {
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

  def named(name: String): DType = find(name.replace(" ", "")).getOrElse(
    unsupported(
      s"${quoted(name)} is not an element type; use one of ${numeric.mkString(", ")}, " +
        "datetime64[unit], timedelta64[unit] or decimal(precision,scale)"
    )
  )

  def ofIndices(width: Long): DType = if (width > Int.MaxValue) Int64 else Int32

  private def unsigned(bits: Long): BigInteger =
    if (bits >= 0) BigInteger.valueOf(bits) else BigInteger.valueOf(bits & Long.MaxValue).setBit(63)
}
