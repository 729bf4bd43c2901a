package ndbridge.arrays

import java.lang.{Double => JDouble, Float => JFloat}

/** The bits of the four float types. ndarray's own bfloat16 truncates, where this rounds. */
private[ndbridge] object Floats {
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

  /** Rounds to nearest even. */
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
