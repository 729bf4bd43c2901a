package ndbridge

import ndbridge.internal.arrays.DType

/** The type of an array's elements.
  * {{{
  * val narrow = data.cast(ElementType.Float32)
  * }}}
  *
  * @param name what `NdData.dtype` returns, such as "float32"
  */
final class ElementType private (val name: String) {

  /** The name. */
  override def toString: String = name

  /** That of the name. */
  override def hashCode: Int = name.hashCode

  /** Whether the other is a type of the same name. */
  override def equals(that: Any): Boolean = that.isInstanceOf[ElementType] && that.toString == name
}

/** The element types. */
object ElementType {

  /** True or false. */
  val Bool: ElementType = of("bool")

  /** Signed integers of 8 bits. */
  val Int8: ElementType = of("int8")

  /** Signed integers of 16 bits. */
  val Int16: ElementType = of("int16")

  /** Signed integers of 32 bits. */
  val Int32: ElementType = of("int32")

  /** Signed integers of 64 bits. */
  val Int64: ElementType = of("int64")

  /** Unsigned integers of 8 bits. */
  val UInt8: ElementType = of("uint8")

  /** Unsigned integers of 16 bits. */
  val UInt16: ElementType = of("uint16")

  /** Unsigned integers of 32 bits. */
  val UInt32: ElementType = of("uint32")

  /** Unsigned integers of 64 bits. */
  val UInt64: ElementType = of("uint64")

  /** IEEE floats of 16 bits. */
  val Float16: ElementType = of("float16")

  /** Floats of 16 bits with the range of float32. */
  val BFloat16: ElementType = of("bfloat16")

  /** IEEE floats of 32 bits. */
  val Float32: ElementType = of("float32")

  /** IEEE floats of 64 bits. */
  val Float64: ElementType = of("float64")

  /** Text in UTF-8. */
  val Text: ElementType = of("text")

  /** Runs of bytes of any length. */
  val Bytes: ElementType = of("bytes")

  /** Exact decimals.
    *
    * @param precision the number of digits, from 1 to 38
    * @param scale how many of them follow the point
    * @throws NdbridgeException if either is out of range
    */
  def decimal(precision: Int, scale: Int): ElementType = of(s"decimal($precision,$scale)")

  /** Any type by its name, including times such as "datetime64[us]" and "timedelta64[s]".
    *
    * @throws NdbridgeException if there is no such type
    */
  def of(name: String): ElementType =
    new ElementType(if (name == "text" || name == "bytes") name else DType.named(name).name)
}
